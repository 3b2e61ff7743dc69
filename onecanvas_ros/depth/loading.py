"""Loads the configured depth models. PyTorch is imported only after the download."""

import logging
from contextlib import suppress

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.depth.checkpoints import (
    DA3_MULTI_VIEW,
    INSTALL_DA3,
    DepthCheckpoint,
    chosen,
    has_da3,
    is_hub_offline,
    read_depth_checkpoint,
)
from onecanvas_ros.depth.estimator import Estimator, MultiView
from onecanvas_ros.depth.multiview import PoseConditioned
from onecanvas_ros.model.hub import fetching, is_folder

_log = logging.getLogger(__name__)
_METRIC = "depth.metric_model"


def load_estimator(config: Config) -> Estimator:
    """The depth estimator for frames with known poses and intrinsics."""
    metric, multi_view = _load(read_depth_checkpoint(config.depth.model), "depth.model", config)
    if not multi_view:
        assert metric
        return metric
    try:
        metric = metric or _load_metric(config)
    except CheckpointError as error:
        if config.depth.metric_model != "auto":
            raise
        _log.warning("Only the robot's motion will give depth its scale. %s", error)
    return PoseConditioned(multi_view, metric, config.depth.views)


def fetch_estimator(config: Config) -> None:
    """Check the settings of `load_estimator`'s models and get their weights, but load nothing."""
    checkpoint = read_depth_checkpoint(config.depth.model)
    _fetch(checkpoint, "depth.model")
    if checkpoint.kind == "multi_view":
        try:
            _fetch(_metric_checkpoint(config), _METRIC)
        except CheckpointError:
            if config.depth.metric_model != "auto":
                raise


def release_estimators() -> None:
    from onecanvas_ros.depth.networks import release_networks

    release_networks()


def check_poses_can_be_predicted() -> None:
    if not has_da3():
        raise CheckpointError(
            "Images without poses need Depth Anything 3, which is not installed.", INSTALL_DA3
        )


def reconstruction_models(config: Config) -> list[str]:
    """The models that `load_reconstructor` may need. Downloads nothing."""
    depth, first = config.depth, chosen(config.depth.model)
    for_poses = DA3_MULTI_VIEW if depth.pose_model == "auto" else depth.pose_model
    names = [first, for_poses, chosen(depth.metric_model)]
    if depth.model == "auto":
        del names[2]
    elif is_folder(first) or is_hub_offline():
        with suppress(CheckpointError):  # reported later, when the model is loaded
            checkpoint = read_depth_checkpoint(first)
            if checkpoint.kind == "nested":
                return [first]
            del names[2 if checkpoint.is_monocular else 1]
    return list(dict.fromkeys(names))


def load_reconstructor(config: Config) -> tuple[MultiView, Estimator]:
    """The multi-view and metric models for unposed images. `depth.model` is one or both."""
    check_poses_can_be_predicted()
    metric, multi_view = _load(read_depth_checkpoint(config.depth.model), "depth.model", config)
    if not multi_view:
        key, name = "depth.pose_model", config.depth.pose_model
        checkpoint = read_depth_checkpoint(DA3_MULTI_VIEW if name == "auto" else name, key)
        if checkpoint.is_monocular:
            raise CheckpointError(f"{name} gives no poses.", f"Set {key} to {DA3_MULTI_VIEW}.")
        multi_view = _load(checkpoint, key, config)[1]
        assert multi_view
    return multi_view, metric or _load_metric(config)


def _metric_checkpoint(config: Config) -> DepthCheckpoint:
    checkpoint = read_depth_checkpoint(name := config.depth.metric_model, _METRIC)
    if not checkpoint.is_monocular:
        raise CheckpointError(
            f"{name} is not a single-image metric model.", f"Set {_METRIC} to auto."
        )
    return checkpoint


def _load_metric(config: Config) -> Estimator:
    metric = _load(_metric_checkpoint(config), _METRIC, config)[0]
    assert metric
    return metric


def _fetch(checkpoint: DepthCheckpoint, key: str) -> None:
    if checkpoint.non_commercial:
        _log.warning("%s is licensed for non-commercial use only.", checkpoint.source.name)
    with fetching(key):
        checkpoint.source.fetch_weights()


def _load(
    checkpoint: DepthCheckpoint, key: str, config: Config
) -> tuple[Estimator | None, MultiView | None]:
    _fetch(checkpoint, key)
    from onecanvas_ros.depth.networks import load_networks

    _log.info("Loading the depth model %s", checkpoint.source.label)
    return load_networks(checkpoint, config.model.device)
