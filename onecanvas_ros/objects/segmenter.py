"""Which pixels of a detection's box are the object, from SAM 2."""

import weakref
from typing import Any

import cv2
import numpy as np
import torch
import transformers

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import KeyframeImages
from onecanvas_ros.memory.keyframes import full_image
from onecanvas_ros.objects.networks import Network, read_config
from onecanvas_ros.objects.records import Box

_SIDE_PX = 512  # half the training size: six times as fast, and as fine as the depth
_KEPT_FRAMES = 64  # whose features, of 2 MB each, stay cached


class Segmenter(Network):
    _auto, _setting = "Sam2Model", "locate.segmenter"
    _auto_processor = "AutoImageProcessor"

    def __init__(self, config: Config) -> None:
        source, _ = read_config(config.locate.segmenter, self._setting, "sam2", "sam2_video")
        super().__init__(source, config)
        self._cache: weakref.WeakKeyDictionary[KeyframeImages, list[Any]] = (
            weakref.WeakKeyDictionary()
        )

    def _options(self) -> dict[str, Any]:
        hf_config = transformers.Sam2Config.from_pretrained(self.source.folder)
        hf_config.prompt_encoder_config.image_size = _SIDE_PX
        hf_config.vision_config.backbone_config.image_size = [_SIDE_PX] * 2
        hf_config.vision_config.backbone_feature_sizes = [[_SIDE_PX // by] * 2 for by in (4, 8, 16)]
        return {"config": hf_config}

    def mask(self, photo: KeyframeImages, box: Box) -> np.ndarray:
        """Booleans, of the size of the photo's depth."""
        return self._recall(photo, box, lambda: (self._mask(photo, box),))[0]

    def _mask(self, photo: KeyframeImages, box: Box) -> np.ndarray:
        network = self._network
        with self._running(), self._autocast():
            self._cache[photo] = self._cache.pop(photo, []) or self._encode(photo)
            if len(self._cache) > _KEPT_FRAMES:
                del self._cache[next(iter(self._cache))]
            logits = network(
                image_embeddings=[
                    each.to(self._device, self._dtype) for each in self._cache[photo]
                ],
                input_boxes=torch.tensor([[box]], device=self._device) * _SIDE_PX,
                multimask_output=False,
            ).pred_masks[0, 0, 0]
        return cv2.resize(logits.float().cpu().numpy(), photo.depth_mm.shape[::-1]) > 0

    def _encode(self, photo: KeyframeImages) -> list[Any]:
        rgb = torch.from_numpy(full_image(photo)).permute(2, 0, 1)
        size = {"height": _SIDE_PX, "width": _SIDE_PX}
        inputs = self._processor(images=[rgb], size=size, return_tensors="pt")
        features = self._network.get_image_embeddings(inputs.pixel_values.to(self._device))
        return [each.to("cpu", torch.float16) for each in features]
