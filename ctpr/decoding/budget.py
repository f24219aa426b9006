"""Work is counted in multiplications, not seconds, so that results do not depend on load."""

import attrs

FULL_BUDGET = 6e11
"""Up to half a minute of one core: enough for the largest values that a tensor can hold."""

STEP_WORK = 3e6
"""What Python's part of a step costs, in multiplications that would take as long."""


@attrs.define
class Budget:
    """An allowance of work, which is true until it is spent."""

    _allowance: float
    _whole: "Budget | None" = None
    """The budget that this one is a part of, and that pays for all that it spends."""

    @property
    def left(self) -> float:
        """The multiplications that may still be spent."""
        return self._allowance if self._whole is None else min(self._allowance, self._whole.left)

    def spend(self, work: float) -> None:
        """Count some multiplications as done."""
        self._allowance -= work
        if self._whole is not None:
            self._whole.spend(work)

    def __bool__(self) -> bool:
        return bool(self.left > 0)
