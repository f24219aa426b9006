"""Where tasks run. A task is a generator function of a codec and one more argument."""

import logging
import traceback
import warnings
from collections import deque
from collections.abc import Callable, Iterable, Iterator
from contextlib import ExitStack, contextmanager
from typing import Any, TypeVar

import attrs

from ctpr._util import require
from ctpr.codec import Codec
from ctpr.errors import CtprError
from ctpr.plugin.bugs import is_plugins_bug

T = TypeVar("T")
Task = Callable[[Codec, Any], Iterable[T]]

_PATIENCE_SECONDS = 30
_FRAMES_SHOWN = 40  # the innermost of a worker's traceback


class WorkerError(Exception):
    """A task crashed on a worker. The message is its traceback there."""


class InProcess:
    def shares(self) -> int:
        """How many pieces to cut a job into."""
        return 1

    def run(self, task: Task[T], codec: Codec, arguments: Iterable[Any]) -> Iterator[T]:
        """All that the task yields for each argument, in order."""
        for argument in arguments:
            yield from task(codec, argument)


@attrs.frozen
class _Sealed:
    """Keeps Dask from looking inside an argument for keys and tasks of its own."""

    content: Any

    def opened(self) -> Any:
        return self.content


def _collect(codec: Codec, sealed: _Sealed) -> _Sealed:
    task, argument = sealed.content
    try:
        return _Sealed(list(task(codec, argument)))
    except Exception as error:
        if isinstance(error, CtprError | OSError | MemoryError) and not is_plugins_bug(error):
            raise
        report = traceback.format_exc(limit=-_FRAMES_SHOWN)
    # As text, and unchained: Dask cannot send every exception, or a very long traceback, and its
    # client would wait for ever.
    raise WorkerError(f"a task crashed on a worker:\n{report}")


@attrs.frozen
class OnCluster:
    """Tasks must be safe to repeat, since Dask runs those of a lost worker again."""

    client: Any

    def shares(self) -> int:
        return 4 * max(1, sum(self.client.nthreads().values()))

    def run(self, task: Task[T], codec: Codec, arguments: Iterable[Any]) -> Iterator[T]:
        # Computed, not scattered, so that it outlives any worker, and each builds its tables once.
        shared = self.client.submit(_Sealed.opened, _Sealed(codec), pure=False)
        pending: deque[Any] = deque()
        window = self.shares()
        try:
            for argument in arguments:
                sealed = _Sealed((task, argument))
                pending.append(self.client.submit(_collect, shared, sealed, pure=False))
                if len(pending) > window:
                    yield from _result(pending.popleft())
            while pending:
                yield from _result(pending.popleft())
        finally:
            pending.clear()  # Dask cancels what nothing refers to


Runner = InProcess | OnCluster


def _result(future: Any) -> list[Any]:
    try:
        return future.result().content
    except (CtprError, OSError, MemoryError, WorkerError):
        raise
    except Exception as error:
        raise CtprError(
            f"the cluster failed ({type(error).__name__}: {error}). Its workers need the same "
            "ctpr and plugins, and must see the same files"
        ) from error


@contextmanager
def open_runner(workers: int | None = None, scheduler: str | None = None) -> Iterator[Runner]:
    """Run here, on a local cluster that lasts as long as the block, or on a given one."""
    if workers is None and scheduler is None:
        yield InProcess()
        return
    if workers is not None and scheduler is not None:
        raise CtprError("give --workers or --scheduler, not both")
    distributed = require("distributed", "dask")
    with ExitStack() as stack:
        stack.enter_context(warnings.catch_warnings())
        warnings.filterwarnings("ignore", "Sending large graph")  # the vocabulary, sent once
        stack.enter_context(distributed.utils.silence_logging_cmgr(logging.CRITICAL))
        try:
            target = scheduler or stack.enter_context(_local_cluster(distributed, workers))
            client = distributed.Client(target, timeout=_PATIENCE_SECONDS, set_as_default=False)
            stack.enter_context(client).wait_for_workers(workers or 1, timeout=_PATIENCE_SECONDS)
        except (OSError, ValueError, RuntimeError) as error:
            place = f"the scheduler at {scheduler}" if scheduler else "a local cluster"
            raise CtprError(f"cannot use {place}: {error}") from error
        yield OnCluster(client)


def _local_cluster(distributed: Any, workers: int | None) -> Any:
    return distributed.LocalCluster(
        n_workers=workers,
        threads_per_worker=1,
        host="127.0.0.1",
        dashboard_address="127.0.0.1:0",
        scheduler_kwargs={"dashboard": False},
        memory_limit=0,
        silence_logs=logging.CRITICAL,
    )
