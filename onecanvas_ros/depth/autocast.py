"""The inference context of the depth networks."""

from collections.abc import Iterator
from contextlib import contextmanager

import torch

from onecanvas_ros.core.errors import OutOfMemoryError
from onecanvas_ros.model.canvas_model import plain_memory_errors
from onecanvas_ros.model.loading import choose_dtype


@contextmanager
def inference(device: torch.device, reduced: bool = True) -> Iterator[None]:
    """If `reduced`, in bfloat16 on a GPU that has it; otherwise in float32."""
    reduced = reduced and device.type == "cuda" and choose_dtype("auto", device) == torch.bfloat16
    try:
        with (
            plain_memory_errors(),
            torch.inference_mode(),
            torch.autocast(device.type, torch.bfloat16, enabled=reduced),
        ):
            yield
    except MemoryError as error:
        raise OutOfMemoryError(
            f"Memory ran out while estimating depth: {error}",
            "Use a smaller depth.model, or lower depth.views or, for a video, memory.max_frames.",
        ) from None
