"""What treebanks put between their trees: comments, SGML tags and tree numbers."""

import re
from collections import Counter

import attrs

from ctpr_plugins.brackets import is_comment

SGML_TAGS = "SGML tags"
TAGS = re.compile(r"(?:<[^<>]+>\s*)+")

# CorpusSearch's two kinds of comment that run over several lines.
_COMMENT_ENDS = {"/*": "*/", "/~*": "*~/"}
_TAG_LINE = re.compile(r"<[^(]*>\s*")
# A number, or any id that a tab sets apart, directly before a tree.
_TREE_ID = re.compile(r"(?:\d[\d.:_-]*+|[^\s()]++\t)\s*+(?=\()")


@attrs.define
class BetweenTrees:
    """Reads the starts of the lines at which no tree is open, in one file."""

    counts: Counter[str]
    comment_end: str = ""
    """What will close the comment that is open, if one is."""
    comment_line: int = 0

    def fills(self, text: str) -> bool:
        """Whether the line holds no part of a tree. Asking changes nothing."""
        rest, _, _ = _cut(text, self.comment_end)
        return not rest

    def skip(self, text: str, number: int) -> str:
        """Count any comment, tag or number at the start of the line, and return what follows it."""
        if not self.comment_end:
            self.comment_line = number
        rest, kind, self.comment_end = _cut(text, self.comment_end)
        if kind:
            self.counts[kind] += 1
        return rest


def _cut(text: str, comment_end: str) -> tuple[str, str, str]:
    """The text after a comment, tag or number; which it was; and an open comment's end."""
    content = text.lstrip()
    if not comment_end:
        if content.startswith("("):
            return text, "", ""
        for start, end in _COMMENT_ENDS.items():
            if content.startswith(start):
                content, comment_end = content.removeprefix(start), end
                break
    if comment_end:
        _, closed, rest = content.partition(comment_end)
        return rest.strip(), "comments", "" if closed else comment_end
    if is_comment(content):
        return "", "comments", ""
    if match := _TAG_LINE.fullmatch(content) or TAGS.match(content):
        return content[match.end() :], SGML_TAGS, ""
    if match := _TREE_ID.match(content):
        return content[match.end() :], "tree numbers and ids", ""
    return text, "", ""
