"""Verifies a detection by classifying its crop with SigLIP."""

import weakref
from typing import Any

import numpy as np
import torch

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import KeyframeImages
from onecanvas_ros.objects.crops import square_crop
from onecanvas_ros.objects.networks import TwoTowers, read_config
from onecanvas_ros.objects.records import Box


class CropClassifier(TwoTowers):
    _auto, _setting = "AutoModel", "locate.classifier"

    def __init__(self, config: Config) -> None:
        source, hf_config = read_config(config.locate.classifier, self._setting, "siglip")
        super().__init__(source, config)
        self._length = hf_config.text_config.max_position_embeddings
        self._cache: weakref.WeakKeyDictionary[KeyframeImages, dict[Box, np.ndarray]] = (
            weakref.WeakKeyDictionary()
        )

    def embed_crop(self, photo: KeyframeImages, box: Box) -> np.ndarray:
        """The crop's embedding. Its dot product with a name's embedding is that name's logit."""
        seen = self._cache.setdefault(photo, {})
        if box not in seen:
            (seen[box],) = self._recall(photo, box, lambda: (self._encode(photo, box),))
        return seen[box]

    def _encode(self, photo: KeyframeImages, box: Box) -> np.ndarray:
        network, rgb = self._network, torch.from_numpy(square_crop(photo, box)).permute(2, 0, 1)
        with self._running():
            inputs = self._processor.image_processor(images=[rgb], return_tensors="pt")
            with self._autocast():
                seen = network.vision_model(inputs.pixel_values.to(self._device)).pooler_output
            unit = torch.nn.functional.normalize(seen[0].float(), dim=0)
            return torch.cat([unit * network.logit_scale.exp(), network.logit_bias]).cpu().numpy()

    def _text_features(self, names: list[str]) -> Any:
        # SigLIP reads its last position, so it needs the padding that it was trained with.
        tokens = self._tokens(
            [f"a photo of a {each}." for each in names],
            self._length,
            "Use fewer words.",
            padding="max_length",
            max_length=self._length,
        )
        return self._network.text_model(tokens.input_ids).pooler_output
