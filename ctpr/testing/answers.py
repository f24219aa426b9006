"""Puts questions to a component. It is also run as a script, to ask them in another process."""

import pickle
import sys
from collections.abc import Callable, Iterable, Iterator
from typing import Any

Question = Callable[[Any], Any]


def answers(component: Any, questions: Iterable[Question]) -> Iterator[Any]:
    """What each question gives, or the name of the error that it raises."""
    for question in questions:
        try:
            answer = question(component)
            yield list(answer) if isinstance(answer, Iterator) else answer
        except Exception as error:
            yield type(error).__name__


if __name__ == "__main__":
    output, sys.stdout = sys.stdout.buffer, sys.stderr  # a plugin may print
    sys.path[:] = pickle.load(sys.stdin.buffer)
    pickle.dump(list(answers(*pickle.load(sys.stdin.buffer))), output)
