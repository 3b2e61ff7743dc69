"""Depth Anything V2 with a metric head, through transformers. It ignores intrinsics."""

from collections.abc import Sequence

import numpy as np
import torch
from PIL import Image
from transformers import AutoImageProcessor, DepthAnythingForDepthEstimation

from onecanvas_ros.core.records import Frame
from onecanvas_ros.depth.autocast import inference
from onecanvas_ros.depth.checkpoints import DepthCheckpoint
from onecanvas_ros.depth.estimator import at_size
from onecanvas_ros.model.loading import refuse_mismatched_keys


class V2Metric:
    views = 1

    def __init__(self, checkpoint: DepthCheckpoint, device: torch.device) -> None:
        source = checkpoint.source
        self.label = source.label
        self._processor = AutoImageProcessor.from_pretrained(source.folder, trust_remote_code=False)
        network, report = DepthAnythingForDepthEstimation.from_pretrained(
            source.folder, dtype=torch.float32, use_safetensors=True, output_loading_info=True
        )
        refuse_mismatched_keys(source, "lacks", report["missing_keys"])
        self._network = network.to(device).eval()

    def estimate(self, views: Sequence[Frame]) -> np.ndarray:
        rgb, device = views[-1].rgb, self._network.device
        pixels = self._processor(images=Image.fromarray(rgb), return_tensors="pt").pixel_values
        # The head outputs a fraction of 20 m, which bfloat16 would round to centimetre steps.
        with inference(device, reduced=False):
            depth_m = self._network(pixel_values=pixels.to(device)).predicted_depth[0]
        return at_size(depth_m.cpu().numpy(), rgb.shape)
