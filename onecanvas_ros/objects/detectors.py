"""Object detectors from transformers. Each loads its weights when it is first shown a frame."""

import weakref
from collections.abc import Sequence
from typing import Any

import numpy as np
import torch
import transformers
from scipy.special import expit
from transformers.image_transforms import center_to_corners_format

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import CheckpointError
from onecanvas_ros.core.records import Keyframe, KeyframeImages
from onecanvas_ros.memory.keyframes import full_image
from onecanvas_ros.model import hub
from onecanvas_ros.model.loading import choose_device
from onecanvas_ros.objects.networks import Network, TwoTowers, read_config
from onecanvas_ros.objects.records import Detection, Detector

_DEFAULTS = {"cuda": "google/owlv2-base-patch16-ensemble", "cpu": "google/owlvit-base-patch32"}
_OWL_BOXES = 576  # those with the highest objectness
# Numbers that COCO reserved and never labelled. Some checkpoints name them all the same.
_COCO_UNUSED = 12, 26, 29, 30, 45, 66, 68, 69, 71, 83


def detector_name(config: Config) -> str:
    name = config.locate.model
    return _DEFAULTS[choose_device(config.model.device).type] if name == "auto" else name


def open_detector(config: Config) -> Detector:
    """The configured detector, of which only the small files are fetched here."""
    source, hf_config = read_config(detector_name(config), "locate.model, or --detector")
    if hf_config.model_type in ("owlv2", "owlvit"):
        return _Owl(source, hf_config, config, 0.1 if hf_config.model_type == "owlv2" else 0.05)
    if hf_config.model_type.endswith("grounding-dino"):
        return _GroundingDino(source, hf_config, config, 0.35)
    if type(hf_config) in transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING:
        return _Prompted(source, hf_config, config, 0.3)
    if type(hf_config) in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING:
        return _ClosedSet(source, hf_config, config, 0.5)
    raise CheckpointError(
        f"{source.name} is a {hf_config.model_type!r} model, which is not an object detector.",
        "Set locate.model to one such as google/owlvit-base-patch32 or facebook/detr-resnet-50.",
    )


class _Detector(Network):
    _auto, _setting = "AutoModelForZeroShotObjectDetection", "locate.model"

    def __init__(
        self, source: hub.Source, hf_config: Any, config: Config, usual_score: float
    ) -> None:
        super().__init__(source, config)
        self.vocabulary: Sequence[str] | None = None
        self.usual_score = usual_score
        self._hf_config = hf_config
        self._settings = config.locate

    @property
    def min_score(self) -> float:
        return self._settings.min_score or self.usual_score

    def detect(self, keyframe: Keyframe, names: tuple[str, ...]) -> list[Detection]:
        with self._running():
            scores, indices, boxes = self._run(keyframe.photo, names)
        labels = dict(enumerate(names)) or self._hf_config.id2label
        found = [
            Detection(labels[index], score, tuple(box))
            for score, index, box in zip(
                scores.tolist(), indices.tolist(), boxes.clamp(0, 1).tolist(), strict=True
            )
            if score > self.min_score and index in labels
        ]
        return sorted(found, key=lambda each: -each.score)[: limits.LOCATE_BOXES]

    def _run(self, photo: KeyframeImages, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
        """(N,) scores, (N,) indices of labels, and (N, 4) boxes as shares of the image."""
        raise NotImplementedError

    def _pixels(self, photo: KeyframeImages) -> Any:
        images = getattr(self._processor, "image_processor", self._processor)
        size, options = dict(images.size), {}
        # Upscaling a small frame to the default 800 px would take three times as long.
        if size.get("shortest_edge") and size.get("longest_edge"):
            least_px = self._settings.min_side_px
            side_px = max(min(*photo.source_hw, size["shortest_edge"]), least_px)
            longest_px = max(size["longest_edge"], 2 * least_px)
            options["size"] = {"shortest_edge": side_px, "longest_edge": longest_px}
        return images(images=[_rgb(photo)], return_tensors="pt", **options).to(self._device)


class _ClosedSet(_Detector):
    """DETR and any other detector with a fixed list of labels."""

    _auto = "AutoModelForObjectDetection"

    def __init__(
        self, source: hub.Source, hf_config: Any, config: Config, usual_score: float
    ) -> None:
        super().__init__(source, hf_config, config, usual_score)
        labels = hf_config.id2label
        unused = _COCO_UNUSED if (labels.get(1), labels.get(90)) == ("person", "toothbrush") else ()
        self.vocabulary = [
            each for at, each in labels.items() if at not in unused and each != "N/A"
        ]

    def _run(self, photo: KeyframeImages, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
        (found,) = self._processor.post_process_object_detection(
            self._network(**self._pixels(photo)), threshold=self.min_score, target_sizes=[(1, 1)]
        )
        return found["scores"], found["labels"], found["boxes"]


class _Owl(_Detector, TwoTowers):
    """OWL's image tower never sees the text, so a new name costs only the text tower."""

    def __init__(
        self, source: hub.Source, hf_config: Any, config: Config, usual_score: float
    ) -> None:
        super().__init__(source, hf_config, config, usual_score)
        self._cache: weakref.WeakKeyDictionary[KeyframeImages, tuple[np.ndarray, np.ndarray]] = (
            weakref.WeakKeyDictionary()
        )

    def proposals(self, photo: KeyframeImages) -> tuple[np.ndarray, np.ndarray]:
        if photo not in self._cache:
            embeddings, boxes = self._recall(photo, "", lambda: self._encode(photo))
            self._cache[photo] = embeddings, boxes
        return self._cache[photo]

    def detect(self, keyframe: Keyframe, names: tuple[str, ...]) -> list[Detection]:
        texts = self.embed(names)
        embeddings, boxes = self.proposals(keyframe.photo)
        scores = expit(embeddings @ texts.T)
        best = scores.max(axis=1)
        return [
            Detection(
                names[scores[at].argmax()],
                float(best[at]),
                tuple(boxes[at].tolist()),
                embeddings[at],
            )
            for at in np.argsort(-best)[: limits.LOCATE_BOXES]
            if best[at] > self.min_score
        ]

    def _text_features(self, names: list[str]) -> Any:
        tokens = self._tokens(
            [f"a photo of a {each}" for each in names],
            self._hf_config.text_config.max_position_embeddings,
            "Use fewer words.",
        )
        return (
            getattr(self._network, self._hf_config.model_type)
            .get_text_features(**tokens)
            .pooler_output
        )

    def _encode(self, photo: KeyframeImages) -> tuple[np.ndarray, np.ndarray]:
        """Each box's embedding, with the class head's scale and shift folded in, and the boxes."""
        network, head = self._network, self._network.class_head
        with self._running():
            with self._autocast():
                grid = network.image_embedder(self._pixels(photo).pixel_values)[0].float()
            features = grid.flatten(1, 2)
            boxes = center_to_corners_format(network.box_predictor(features, grid)[0])
            kept: Any = slice(None)
            if self._hf_config.model_type == "owlv2":
                kept = network.objectness_predictor(features)[0].argsort()[-_OWL_BOXES:]
                height, width = photo.source_hw  # it is padded to a square, below and to the right
                boxes *= max(height, width) / boxes.new_tensor([width, height, width, height])
            own = features[0, kept]
            unit = torch.nn.functional.normalize(head.dense0(own), dim=1)
            scale = head.elu(head.logit_scale(own)) + 1
            embeddings = torch.cat([unit, head.logit_shift(own)], dim=1) * scale
        return embeddings.cpu().numpy(), boxes[kept].clamp(0, 1).cpu().numpy()


class _GroundingDino(_Detector):
    """Scores names from token logits, since the processor merges words of different names."""

    def _run(self, photo: KeyframeImages, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
        phrases = [f"{each}. " for each in names]
        tokens = self._tokens(
            ["".join(phrases)],
            self._hf_config.max_text_len,
            "Name fewer objects at a time.",
            return_offsets_mapping=True,
        )
        starts, ends = tokens.pop("offset_mapping")[0].T
        output = self._network(**tokens, **self._pixels(photo))
        by_token, by_name, at = output.logits[0, :, : len(starts)].sigmoid(), [], 0
        for name, phrase in zip(names, phrases, strict=True):
            own = (starts >= at) & (ends > starts) & (ends <= at + len(name))
            by_name.append((by_token * own).amax(dim=1))
            at += len(phrase)
        return *torch.stack(by_name).max(dim=0), center_to_corners_format(output.pred_boxes[0])


class _Prompted(_Detector):
    """Any other detector that takes names, such as OmDet-Turbo, through its own processor."""

    def _run(self, photo: KeyframeImages, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
        inputs = self._processor(images=[_rgb(photo)], text=[list(names)], return_tensors="pt")
        (found,) = self._processor.post_process_grounded_object_detection(
            self._network(**inputs.to(self._device)),
            threshold=self.min_score,
            target_sizes=[photo.source_hw],
        )
        height, width = photo.source_hw
        boxes = found["boxes"] / found["boxes"].new_tensor([width, height, width, height])
        return found["scores"], found["labels"], boxes


def _rgb(photo: KeyframeImages) -> Any:
    """(3, H, W) uint8, at the camera's own size."""
    return torch.from_numpy(full_image(photo)).permute(2, 0, 1)
