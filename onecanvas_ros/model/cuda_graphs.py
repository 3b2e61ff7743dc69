"""Ways to keep a GPU from waiting for Python: fused kernels, and recorded launches."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

_log = logging.getLogger(__name__)


class Compiled:
    """A pure function under `torch.compile`, for any number of rows in its tensor arguments.

    Where that cannot work, as without Triton or a C compiler, it is the function as it is.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._plain = function
        # One thread, or a pool of compiler processes would stay in a robot's memory.
        self._compiled: Any = torch.compile(
            function, dynamic=False, fullgraph=True, options={"compile_threads": 1}
        )

    def __call__(self, module: torch.nn.Module, *tensors: Tensor) -> Any:
        if self._compiled is not None:
            for each in tensors:
                torch._dynamo.maybe_mark_dynamic(each, 0)
            try:
                # The limit counts every model that the process has ever run.
                with torch._dynamo.config.patch(recompile_limit=64):
                    return self._compiled(module, *tensors)
            except torch.OutOfMemoryError:
                raise
            except Exception as error:  # noqa: BLE001 - a fault of the function's own comes again
                self._compiled = None
                cause = str(error).strip().partition("\n")[0]
                _log.warning("Answers will be slower, as torch.compile failed: %s", cause)
        return self._plain(module, *tensors)


class CudaGraphCache:
    """Runs a function of CUDA tensors by replaying its launches, recorded once for each shape.

    The function must give the same result when run twice. A result lasts until the next call.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self.clear()

    def clear(self) -> None:
        """Call when memory that the function uses has moved."""
        self._graphs: dict[torch.Size, tuple[Any, list[Tensor], Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        with torch.cuda.device(self._device):
            if (shape := tensors[0].shape) not in self._graphs:
                self._graphs[shape] = self._record(function, [each.clone() for each in tensors])
            graph, inputs, output = self._graphs[shape]
            for fixed, each in zip(inputs, tensors, strict=True):
                fixed.copy_(each)
            graph.replay()
        return output

    def _record(
        self, function: Callable[..., Tensor], inputs: list[Tensor]
    ) -> tuple[Any, list[Tensor], Tensor]:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            function(*inputs)  # whatever is set up on first use must not be recorded
        # Other threads go on using the GPU, for depth and detection.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            output = function(*inputs)
        return graph, inputs, output


def paced(check: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """`check`, made to wait until the GPU is at most one call behind, so that a stop is prompt."""
    if device.type != "cuda":
        return check
    behind: list[Any] = []

    def wait_and_check() -> None:
        behind.append(torch.cuda.current_stream(device).record_event())
        if len(behind) > 1:
            behind.pop(0).synchronize()
        check()

    return wait_and_check
