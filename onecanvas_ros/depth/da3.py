"""Depth Anything 3, using upstream's network without its API wrapper.

Upstream's `api` module imports two GPL packages, and its pose alignment fails for a robot that
drives straight or turns on the spot. So the preprocessing is reimplemented here.
"""

import math
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import torch
from depth_anything_3.cfg import create_object, load_config
from depth_anything_3.registry import MODEL_REGISTRY
from depth_anything_3.utils.logger import LOG_LEVELS, logger
from safetensors import safe_open
from safetensors.torch import load_model

from onecanvas_ros.core.geometry import Pinhole, invert
from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.autocast import inference
from onecanvas_ros.depth.checkpoints import DepthCheckpoint
from onecanvas_ros.depth.estimator import Reconstruction, at_size
from onecanvas_ros.model.loading import refuse_mismatched_keys

_SIDE_PX, _PATCH_PX = 504, 14
_MEAN, _STD = np.array([[0.485, 0.456, 0.406], [0.229, 0.224, 0.225]], np.float32)
_CANONICAL_FOCAL_PX = 300.0  # at which the metric network's output is metres
_SKY = 0.3
_SMALL_BACKBONES = {384: "vits", 768: "vitb"}  # by width; both have twelve layers


def load_network(checkpoint: DepthCheckpoint, device: torch.device) -> Any:
    logger.level = LOG_LEVELS["ERROR"]  # it prints to standard output, where JSON may be expected
    file = checkpoint.source.folder / "model.safetensors"
    # Only the bundled configurations are read, since one can import modules and evaluate code.
    config = load_config(MODEL_REGISTRY[checkpoint.preset])
    if checkpoint.kind == "metric":
        _fit_to_weights(config, file)
    for branch in (config, config.get("anyview", {})):
        for splatting in ("gs_head", "gs_adapter"):  # unused here, and they import a GPL package
            branch.pop(splatting, None)
    holder = torch.nn.ModuleDict({"model": create_object(config)})
    missing, _ = load_model(holder, file, strict=False)
    refuse_mismatched_keys(checkpoint.source, "lacks", missing)
    return holder["model"].to(device).eval()


def _fit_to_weights(config: Any, file: Path) -> None:
    """Upstream configures only the large metric network. Infer smaller ones from the weights."""
    with safe_open(file, "pt") as weights:

        def shape(name: str) -> list[int]:
            return weights.get_slice(f"model.{name}").get_shape()

        width = shape("backbone.pretrained.cls_token")[-1]
        if width in _SMALL_BACKBONES:
            config.net.name, config.net.out_layers = _SMALL_BACKBONES[width], [2, 5, 8, 11]
            config.head.dim_in = width
            config.head.features = shape("head.scratch.layer1_rn.weight")[0]
            config.head.out_channels = [shape(f"head.projects.{n}.weight")[0] for n in range(4)]


def _resized(rgb: np.ndarray, width: int, height: int) -> np.ndarray:
    enlarging = width > rgb.shape[1] or height > rgb.shape[0]
    return cv2.resize(
        rgb, (width, height), interpolation=cv2.INTER_CUBIC if enlarging else cv2.INTER_AREA
    )


def _preprocess(rgb: np.ndarray) -> np.ndarray:
    """(3, H, W) input: the longer side resized to 504, then both rounded to whole patches."""
    sides = [max(round(side * _SIDE_PX / max(rgb.shape[:2])), 1) for side in rgb.shape[1::-1]]
    whole = [max(math.floor(side / _PATCH_PX + 0.5), 1) * _PATCH_PX for side in sides]
    pixels = _resized(_resized(rgb, *sides), *whole) / np.float32(255)
    return ((pixels - _MEAN) / _STD).transpose(2, 0, 1)


def _run(network: Any, *inputs: np.ndarray) -> dict[str, np.ndarray]:
    """Run one batch of views. Inputs and outputs have no batch dimension."""
    device = next(network.parameters()).device
    with inference(device):
        output = network(*(torch.from_numpy(each)[None].float().to(device) for each in inputs))
    return {
        name: each[0].float().cpu().numpy()
        for name, each in output.items()
        if torch.is_tensor(each)
    }


class Da3Metric:
    views = 1

    def __init__(self, network: Any, label: str) -> None:
        self.label = label
        self._network = network

    def estimate(self, views: Sequence[Frame]) -> np.ndarray:
        frame = views[-1]
        pixels = _preprocess(frame.rgb)
        output = _run(self._network, pixels[None])
        # The focal length must be that of the image which the network saw.
        down, across = np.divide(pixels.shape[1:], frame.rgb.shape[:2])
        lens = frame.intrinsics.scaled(across, down)
        depth_m = output["depth"][0] * ((lens.fx + lens.fy) / 2 / _CANONICAL_FOCAL_PX)
        return at_size(np.where(output["sky"][0] >= _SKY, np.nan, depth_m), frame.rgb.shape)


class Da3MultiView:
    def __init__(self, network: Any, label: str) -> None:
        self.label = label
        self._network = network

    def reconstruct(
        self, images: Sequence[np.ndarray], posed: Sequence[Frame] = ()
    ) -> Reconstruction:
        inputs = [np.stack([_preprocess(each) for each in images])]
        down, across = np.divide(inputs[0].shape[2:], images[0].shape[:2])
        if posed:
            inputs.append(_normalized([each.fixed_from_camera for each in posed]))
            inputs.append(np.stack([each.intrinsics.scaled(across, down).matrix for each in posed]))
        output = _run(self._network, *inputs)
        return Reconstruction(
            output["depth"],
            output["depth_conf"],
            np.stack([invert(each) for each in output["extrinsics"]]),
            [
                Pinhole.from_matrix(each).scaled(1 / across, 1 / down)
                for each in output["intrinsics"]
            ],
        )


def _normalized(fixed_from_cameras: Sequence[np.ndarray]) -> np.ndarray:
    """(N, 4, 4) camera_from_first, in units of the cameras' median distance from the first."""
    poses = np.stack([invert(each) @ fixed_from_cameras[0] for each in fixed_from_cameras])
    # The lower of two middle values, to match upstream's torch.median.
    median_m = np.quantile(np.linalg.norm(poses[:, :3, 3], axis=1), 0.5, method="lower")
    poses[:, :3, 3] /= max(float(median_m), 0.1)
    return poses
