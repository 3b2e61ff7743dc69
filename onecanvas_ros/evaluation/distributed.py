"""The processes of one run: this one alone, or those that `accelerate launch` started."""

import atexit
import os
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from datetime import timedelta
from typing import Any, TypeVar

from onecanvas_ros.core.errors import OneCanvasError, RunError

_T = TypeVar("_T")
_TIMEOUT = timedelta(days=7)  # one process may finish long before another


class ProcessGroup:
    def __init__(self, alone: bool = False) -> None:
        self.rank, self.size, self._state = 0, 1, None
        if not alone and os.environ.get("WORLD_SIZE", "1") not in ("", "1"):
            from accelerate import PartialState

            # Only small objects are exchanged, so a CPU backend is enough.
            with _communication_errors():
                self._state = PartialState(cpu=True, timeout=_TIMEOUT)
            # A thread of the group that outlives the interpreter aborts the process.
            atexit.register(self._state.destroy_process_group)
            self.rank, self.size = self._state.process_index, self._state.num_processes

    def device(self, configured: str) -> str:
        """A GPU of its own for each process on a machine, unless one is named."""
        if self._state is None or configured not in ("auto", "cuda"):
            return configured
        from accelerate.utils import is_cuda_available

        return f"cuda:{self._state.local_process_index}" if is_cuda_available() else configured

    def gather(self, value: _T) -> list[_T]:
        """All-gather: every process's value. Blocks until all have called it."""
        if self._state is None:
            return [value]
        from accelerate.utils import gather_object

        with _communication_errors():
            return list(gather_object([value]))

    def on_main(self, work: Callable[[], _T]) -> _T:
        """Run `work` on rank 0, and broadcast its result or its error."""
        outcome: Any = None
        try:
            outcome = work() if self.rank == 0 else None
        except OneCanvasError as error:
            outcome = error
        outcome = self.gather(outcome)[0]
        if isinstance(outcome, OneCanvasError):
            raise outcome
        return outcome

    def share(self, sizes: list[int]) -> list[int]:
        """This process's contiguous shard of the batches, balanced by their sizes."""
        mine, before, total = [], 0, sum(sizes)
        for index, size in enumerate(sizes):
            if (2 * before + size) * self.size // (2 * total) == self.rank:
                mine.append(index)
            before += size
        return mine


@contextmanager
def _communication_errors() -> Iterator[None]:
    try:
        yield
    except (RuntimeError, ValueError) as error:
        raise RunError(
            f"The run's other processes cannot be reached ({str(error).splitlines()[0][:200]}).",
            "See their output, then start them all again with 'accelerate launch' to resume.",
        ) from error
