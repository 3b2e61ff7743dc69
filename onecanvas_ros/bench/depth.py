"""Times the node while it estimates depth, and scores the refinement of that depth's scale."""

import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from onecanvas_ros.bench.depth_scale import drives, score_refinement
from onecanvas_ros.bench.ingest import time_ingest
from onecanvas_ros.core.config import Config
from onecanvas_ros.depth.random_init import save_v2_small


def time_depth(
    config: Config, width: int, height: int, seconds: float, seeds: Sequence[int]
) -> dict[str, Any]:
    """Unless `depth.model` is set, the estimator is V2 Small with random weights."""
    scenes = drives(width, height)
    results: dict[str, Any] = {
        "refinement": {name: score_refinement(each, seeds) for name, each in scenes.items()}
    }
    with tempfile.TemporaryDirectory(prefix="onecanvas-") as folder:
        if config.depth.model == "auto":
            results["estimator_parameters"] = save_v2_small(Path(folder))
            config = Config.from_settings({**config.settings(), "depth.model": folder})
        results["ingest"] = time_ingest(config, width, height, seconds, depth=False)
    return results
