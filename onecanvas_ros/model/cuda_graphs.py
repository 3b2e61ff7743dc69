"""Cuts kernel launch overhead with `torch.compile` and CUDA graphs."""

import logging
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from onecanvas_ros.model.gpu import is_out_of_memory

_log = logging.getLogger(__name__)


class Compiled:
    """A pure function under `torch.compile`, for any number of rows in its tensor arguments.

    If compilation fails, as without Triton or a C compiler, it falls back to eager mode.
    """

    def __init__(self, function: Callable[..., Any]) -> None:
        self._eager = function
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
            except Exception as error:  # real bugs raise again in eager mode
                if is_out_of_memory(error):
                    raise
                self._compiled = None
                cause = str(error).strip().partition("\n")[0]
                _log.warning("Answers will be slower, as torch.compile failed: %s", cause)
        return self._eager(module, *tensors)


class CudaGraphCache:
    """Runs a function of CUDA tensors as a CUDA graph, captured once per input shape.

    The function must be idempotent. Its output is valid only until the next call.
    """

    def __init__(self, device: torch.device) -> None:
        self._device = device
        self._stream = torch.cuda.Stream(device)
        self.clear()

    def clear(self) -> None:
        """Drop the graphs. Call this after reallocating a tensor that the function uses."""
        self._graphs: dict[torch.Size, tuple[Any, list[Tensor], Tensor]] = {}
        self._pool = torch.cuda.graph_pool_handle()

    def run(self, function: Callable[..., Tensor], *tensors: Tensor) -> Tensor:
        with torch.cuda.device(self._device):
            if (shape := tensors[0].shape) not in self._graphs:
                self._graphs[shape] = self._capture(function, [each.clone() for each in tensors])
            graph, inputs, output = self._graphs[shape]
            for static, each in zip(inputs, tensors, strict=True):
                static.copy_(each)
            graph.replay()
        return output

    def _capture(
        self, function: Callable[..., Tensor], inputs: list[Tensor]
    ) -> tuple[Any, list[Tensor], Tensor]:
        graph = torch.cuda.CUDAGraph()
        self._stream.wait_stream(torch.cuda.current_stream())
        with torch.cuda.stream(self._stream):
            function(*inputs)  # warm-up, so that lazy initialization is not captured
        # Thread-local capture, since depth and detection threads keep using the GPU.
        with torch.cuda.graph(graph, self._pool, self._stream, capture_error_mode="thread_local"):
            output = function(*inputs)
        return graph, inputs, output


def paced(check: Callable[[], None], device: torch.device) -> Callable[[], None]:
    """Wrap `check` to keep the GPU at most one call behind, so that cancellation is prompt."""
    if device.type != "cuda":
        return check
    events: list[Any] = []

    def wait_and_check() -> None:
        events.append(torch.cuda.current_stream(device).record_event())
        if len(events) > 1:
            events.pop(0).synchronize()
        check()

    return wait_and_check
