"""Detections, and the interfaces of detectors."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Protocol, runtime_checkable

import numpy as np

from onecanvas_ros.core.records import Keyframe, KeyframeImages

Box = tuple[float, float, float, float]  # left, top, right and bottom, as shares of the image


@dataclass(frozen=True)
class Detection:
    """`embedding`, if set, gives a name's logit as its dot product with the name's embedding."""

    label: str
    score: float
    box: Box
    embedding: np.ndarray | None = field(default=None, compare=False, repr=False)


class Detector(Protocol):
    """Attributes:
    vocabulary: every label that it can give; None if it takes any words.
    """

    vocabulary: Sequence[str] | None

    @property
    def min_score(self) -> float:
        """Below which it reports nothing."""

    def detect(self, keyframe: Keyframe, names: tuple[str, ...]) -> Sequence[Detection]:
        """With a vocabulary, `names` is empty and every label is wanted, for the vote."""


class Embedder(Protocol):
    """A model that puts images and names in one space, so that any name can be scored later."""

    def embed(self, names: Sequence[str]) -> np.ndarray:
        """(N, D), a row for each name."""


@runtime_checkable
class EmbeddingDetector(Detector, Embedder, Protocol):
    """`usual_score` is the default `min_score`, which sets the scale of its scores."""

    usual_score: float

    def proposals(self, photo: KeyframeImages) -> tuple[np.ndarray, np.ndarray]:
        """Every box's (B, D) embedding, and the (B, 4) boxes."""
