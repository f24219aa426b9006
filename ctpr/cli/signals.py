"""Stops a command on SIGTERM or SIGINT by an exception, so that a half-written store is cleared."""

import signal
import sys
import threading

_RESEND_SECONDS = 0.01  # long enough to leave a finaliser; if not, the signal is sent once more


class _Terminated(SystemExit):
    """What SIGTERM raises."""


def stop_on_signals() -> None:
    """Make both signals end the process, even if they land in a finaliser."""
    signal.signal(signal.SIGTERM, _terminate)
    sys.unraisablehook = _resend_if_dropped


def _terminate(number: int, _: object) -> None:
    raise _Terminated(128 + number)


def _resend_if_dropped(dropped: "sys.UnraisableHookArgs") -> None:
    # Python drops an exception that is raised in a finaliser or a weak reference's callback.
    number = {KeyboardInterrupt: signal.SIGINT, _Terminated: signal.SIGTERM}.get(dropped.exc_type)
    if number is None:
        sys.__unraisablehook__(dropped)
        return
    timer = threading.Timer(_RESEND_SECONDS, signal.raise_signal, [number])
    timer.daemon = True
    timer.start()
