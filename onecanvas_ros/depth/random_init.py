"""A depth checkpoint of the real size with random weights, for timing."""

import json
from pathlib import Path

from transformers import DepthAnythingConfig, DepthAnythingForDepthEstimation
from transformers.utils import logging as transformers_logging


def save_v2_small(folder: Path) -> int:
    """Depth Anything V2 Small, transformers' default shape. Returns its parameter count."""
    config = DepthAnythingConfig(depth_estimation_type="metric", max_depth=20)
    network = DepthAnythingForDepthEstimation(config)
    transformers_logging.disable_progress_bar()
    network.save_pretrained(folder)
    save_v2_processor(folder)
    return int(network.num_parameters())


def save_v2_processor(folder: Path, side_px: int = 518) -> None:
    settings = {
        "image_processor_type": "DPTImageProcessor",
        "size": {"height": side_px, "width": side_px},
        "keep_aspect_ratio": True,
        "ensure_multiple_of": 14,
        "resample": 3,
        "image_mean": [0.485, 0.456, 0.406],
        "image_std": [0.229, 0.224, 0.225],
    }
    (folder / "preprocessor_config.json").write_text(json.dumps(settings))
