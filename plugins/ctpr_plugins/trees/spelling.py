"""How a line of brackets divides into tokens, where spaces and backslashes make that hard.

An unusual space, such as U+00A0 or U+3000, is text inside a word, as in `(CD 10 000)`, and as
the whole of a tagged word. Anywhere else it is layout, since some treebanks indent with them.
"""

import re

ESCAPE = re.compile(r"\\([()\\])")
NEEDS_ESCAPE = re.compile(r"[()]|\\(?=[()\\]|\Z)")

# Parsers write a bracket that is a word bare under its tag. While a line is split, it is hidden
# behind a NUL, which no text that is read or written may hold.
RAW_WORDS = {("-LRB-", "("): "\0L", ("-RRB-", ")"): "\0R"}
# Under other tags, these are also how a gap and an empty constituent are written.
BARE_OPENING, BARE_CLOSING = re.compile(r"\([^\s()]+ \(\)"), re.compile(r"\([^\s()]+ \)\)")

_UNUSUAL = r"[^\S\0-\x7f]"
_UNUSUAL_SPACE = re.compile(_UNUSUAL)


def _token_pattern(letter: str) -> re.Pattern[str]:
    word = rf"{letter}+(?:{_UNUSUAL}+{letter}+)*|{_UNUSUAL}+(?=[ \t]*\))"
    return re.compile(rf"[()]|(?<=[ \t])(?:{word})|{letter}+")


_PLAIN_TOKEN = _token_pattern(r"[^\s()]")
_ESCAPED_TOKEN = _token_pattern(r"(?:\\[()\\]|[^\s()])")


def hide_raw_words(text: str) -> str:
    return text.replace("(-LRB- ()", "(-LRB- \0L)").replace("(-RRB- ))", "(-RRB- \0R)")


def show_raw_words(text: str) -> str:
    return text.replace("\0L", "(").replace("\0R", ")")


def may_hold_raw_words(text: str) -> bool:
    """Whether it balances either with a pair of brackets as words, or with empty constituents."""
    return "()" in text and bool(BARE_OPENING.search(text) and BARE_CLOSING.search(text))


def tokens_of(text: str, escapes: bool, after_bracket: bool = False) -> tuple[list[str], int]:
    """The line's tokens, and how many unusual spaces among them were taken for layout.

    `after_bracket` says that the token before this line was `(`.
    """
    if text.isascii() or not _UNUSUAL_SPACE.search(text):
        if escapes:
            return _ESCAPED_TOKEN.findall(text), 0
        return text.replace("(", " ( ").replace(")", " ) ").split(), 0
    tokens = ["(" if after_bracket else ")"]  # stands for the line before
    for token in (_ESCAPED_TOKEN if escapes else _PLAIN_TOKEN).findall(text):
        if tokens[-1] == "(":
            tokens += token.split()  # a label holds no space
        elif not token.isspace() or (tokens[-2:-1] == ["("] and tokens[-1] != ")"):
            tokens.append(token)
    kept = len(_UNUSUAL_SPACE.findall("".join(tokens)))
    return tokens[1:], max(0, len(_UNUSUAL_SPACE.findall(text.strip())) - kept)


def is_one_token(text: str, escapes: bool, before: str) -> bool:
    """Whether the text reads back as itself, between `before` and a closing bracket."""
    expected = [*tokens_of(before, escapes)[0], text, ")"]
    return text not in ("(", ")") and tokens_of(f"{before}{text})", escapes)[0] == expected
