"""Loads a depth checkpoint's weights. Importing this imports PyTorch."""

import gc
import warnings

from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.depth.checkpoints import DepthCheckpoint
from onecanvas_ros.depth.da_v2 import V2Metric
from onecanvas_ros.depth.estimator import Estimator, MultiView
from onecanvas_ros.model.canvas_model import release_device_memory
from onecanvas_ros.model.loading import choose_device, load_context
from onecanvas_ros.model.memory_check import place_depth_model


def load_networks(
    checkpoint: DepthCheckpoint, device_name: str
) -> tuple[Estimator | None, MultiView | None]:
    """Its metric and its multi-view network; only a nested checkpoint has both."""
    source = checkpoint.source
    with load_context(source.folder):
        device = place_depth_model(source, choose_device(device_name))
    if checkpoint.kind == "v2":
        with load_context(source.folder):
            return V2Metric(checkpoint, device), None
    try:
        with warnings.catch_warnings():
            warnings.simplefilter("ignore")  # its own deprecation warnings
            from onecanvas_ros.depth import da3
    except ImportError as error:
        raise CheckpointError(
            f"Depth Anything 3 cannot be imported: {error}.",
            "Install the version that requirements-da3.txt names.",
        ) from error
    with load_context(source.folder):
        network = da3.load_network(checkpoint, device)
    if checkpoint.kind == "metric":
        return da3.Da3Metric(network, source.label), None
    if checkpoint.kind == "multi_view":
        return None, da3.Da3MultiView(network, source.label)
    # Run the branches separately: the nested model hides the sky mask and ignores intrinsics.
    return (
        da3.Da3Metric(network.da3_metric, "its metric branch"),
        da3.Da3MultiView(network.da3, source.label),
    )


def release_networks() -> None:
    """Hand back the memory of networks that nothing refers to any more."""
    gc.collect()
    release_device_memory()
