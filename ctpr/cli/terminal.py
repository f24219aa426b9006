"""Messages, progress, tables, signals and exit codes."""

import _thread
import functools
import logging
import os
import signal
import sys
import traceback
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager, suppress
from typing import Any, ParamSpec

import typer

from ctpr.errors import CtprError
from ctpr.io.display import printable
from ctpr.plugin.bugs import is_plugins_bug

P = ParamSpec("P")

UNVERIFIED, BAD_INPUT, CRASHED, INTERRUPTED, PIPE_CLOSED = 1, 2, 3, 130, 141


def tell(message: str) -> None:
    print(printable(message), file=sys.stderr)


class LogHandler(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        tell(f"warning: {record.getMessage()}")


def guarded(command: Callable[P, None]) -> Callable[P, None]:
    """Give every failure an exit status: with one line if it is expected, else a traceback."""

    @functools.wraps(command)
    def run(*args: P.args, **kwargs: P.kwargs) -> None:
        try:
            try:
                command(*args, **kwargs)
            finally:
                sys.stdout.flush()
        except BrokenPipeError:
            _abandon_output()
            raise typer.Exit(PIPE_CLOSED) from None
        except KeyboardInterrupt:
            tell("interrupted")
            raise typer.Exit(INTERRUPTED) from None
        except typer.Exit:
            raise
        except Exception as error:
            if isinstance(error, CtprError | OSError | MemoryError) and not is_plugins_bug(error):
                tell(f"error: {'out of memory' if isinstance(error, MemoryError) else error}")
                if isinstance(error, OSError):
                    _abandon_output()
                raise typer.Exit(BAD_INPUT) from None
            print(printable(traceback.format_exc(), keep="\n"), end="", file=sys.stderr)
            tell("unexpected error: this is a bug in a plugin or in ctpr")
            raise typer.Exit(CRASHED) from None

    return run


def _abandon_output() -> None:
    # Python flushes standard output again as it exits, and would print that failure too.
    with suppress(OSError):
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())


def stop_on_signals() -> None:
    """Make SIGTERM raise, as Ctrl-C does, so that a half-written store is cleared away."""
    signal.signal(signal.SIGTERM, lambda number, _: sys.exit(128 + number))
    sys.unraisablehook = _resend_signal


def _resend_signal(dropped: "sys.UnraisableHookArgs") -> None:
    # Python drops what is raised in a finaliser. A new thread only runs once that is over.
    signals = {KeyboardInterrupt: signal.SIGINT, SystemExit: signal.SIGTERM}
    if dropped.exc_type in signals:
        _thread.start_new_thread(signal.raise_signal, (signals[dropped.exc_type],))
    else:
        sys.__unraisablehook__(dropped)


@contextmanager
def progress(
    description: str, total: int | None, shown: bool = True
) -> Iterator[Callable[[float], Any]]:
    """Yield a function that advances a bar, which is drawn only on a terminal."""
    if not (shown and sys.stderr.isatty()):
        yield lambda _: None
        return
    from rich.console import Console
    from rich.progress import MofNCompleteColumn, Progress

    columns = (*Progress.get_default_columns(), MofNCompleteColumn())
    with Progress(
        *columns, console=Console(stderr=True), transient=True, redirect_stdout=False
    ) as bar:
        yield functools.partial(bar.advance, bar.add_task(description, total=total))


def print_table(
    header: Sequence[str], rows: Iterable[Sequence[Any]], text_columns: int = 1
) -> None:
    """The first columns are text, and the rest numbers."""
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(box=None, pad_edge=False)
    for index, title in enumerate(header):
        table.add_column(title, justify="left" if index < text_columns else "right")
    for row in rows:
        table.add_row(*[Text(_cell(value)) for value in row])
    # Wide enough that no figure is ever cut short.
    with (console := Console(width=1000, highlight=False)).capture() as captured:
        console.print(table)
    print("\n".join(line.rstrip() for line in captured.get().splitlines()))


def _cell(value: Any) -> str:
    if isinstance(value, int):
        return f"{value:,}"
    return f"{value:.4f}" if isinstance(value, float) else printable(str(value))
