"""Find the positions, solve for their fillers, and look those up. No vocabulary is scanned.

A clean tensor is `T = Fᵀ R`. With fewer positions than role_dim, their roles `R` give the fillers
exactly, `F = (R Rᵀ)⁻¹ R Tᵀ`, and an exact filler is found by its signs. So a walk needs only marks.

Take (S (NP rain) (X fell)), where X is rare. The walk knows S and NP, and follows their marks. At
`rain` and at X it finds energy but no symbol that it knows, so it keeps both and stops. Solving for
these four positions leaves one binding unexplained. A second walk, on that residual, finds it under
X. Now nothing is left, and the five fillers are looked up.

A tensor that is noisy, predicted or too full leaves something to the end, and gets no proposal.
"""

from ctpr.decoding.methods.solve.rounds import solve

__all__ = ["solve"]
