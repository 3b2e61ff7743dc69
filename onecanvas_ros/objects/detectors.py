"""Object detectors from transformers. Each loads its weights when it is first shown a frame."""

import logging
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import torch
import transformers
from transformers.image_transforms import center_to_corners_format

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import CheckpointError, InvalidQueryError, OutOfMemoryError
from onecanvas_ros.core.records import Keyframe, KeyframeImages
from onecanvas_ros.memory.keyframes import full_image
from onecanvas_ros.model import hub
from onecanvas_ros.model.canvas_model import plain_memory_errors
from onecanvas_ros.model.loading import choose_device, load_context, refuse_misfit
from onecanvas_ros.objects.records import Detection, Detector

_log = logging.getLogger(__name__)
_OWL_BOXES = 576  # all of OWL-ViT's; of OWLv2's 3,600, those most like objects
# Numbers that COCO reserved and never labelled. Some checkpoints name them all the same.
_COCO_UNUSED = 12, 26, 29, 30, 45, 66, 68, 69, 71, 83


def open_detector(config: Config) -> Detector:
    """The configured detector, of which only the small files are fetched here."""
    with hub.fetching("locate.model, or --detector"):
        source = hub.locate(config.locate.model)
    with load_context(source.folder):
        shape = transformers.AutoConfig.from_pretrained(source.folder, trust_remote_code=False)
    if shape.model_type in ("owlv2", "owlvit"):
        return _Owl(source, shape, config, 0.2 if shape.model_type == "owlv2" else 0.1)
    if shape.model_type.endswith("grounding-dino"):
        return _GroundingDino(source, shape, config, 0.35)
    if type(shape) in transformers.MODEL_FOR_ZERO_SHOT_OBJECT_DETECTION_MAPPING:
        return _Prompted(source, shape, config, 0.3)
    if type(shape) in transformers.MODEL_FOR_OBJECT_DETECTION_MAPPING:
        return _Closed(source, shape, config, 0.5)
    raise CheckpointError(
        f"{source.name} is a {shape.model_type!r} model, which is not an object detector.",
        "Set locate.model to one such as google/owlvit-base-patch32 or facebook/detr-resnet-50.",
    )


class _Network:
    _auto = "AutoModelForZeroShotObjectDetection"

    def __init__(self, source: hub.Source, shape: Any, config: Config, usual_score: float) -> None:
        self.vocabulary: Sequence[str] | None = None
        self.min_score = config.locate.min_score or usual_score
        self._source = source
        self._shape = shape
        self._min_side_px = config.locate.min_side_px
        self._device = choose_device(config.model.device)
        with load_context(source.folder):
            self._processor = transformers.AutoProcessor.from_pretrained(
                source.folder, trust_remote_code=False
            )

    @cached_property
    def _network(self) -> Any:
        self._source.fetch_weights()
        _log.info("Loading the detector %s on %s", self._source.label, self._device)
        with load_context(self._source.folder), _quietly():
            network, report = getattr(transformers, self._auto).from_pretrained(
                self._source.folder,
                dtype=torch.float32,
                use_safetensors=True,
                trust_remote_code=False,
                output_loading_info=True,
            )
            refuse_misfit(self._source, "lacks", report["missing_keys"])
            return network.to(self._device).eval().requires_grad_(False)

    def detect(self, keyframe: Keyframe, names: tuple[str, ...]) -> list[Detection]:
        try:
            with plain_memory_errors(), torch.no_grad():
                scores, indices, boxes = self._run(keyframe.photo, names)
        except MemoryError as error:
            raise OutOfMemoryError(
                f"Memory ran out in the detector: {error}",
                "Free memory on the device, or set locate.model to a smaller one.",
            ) from None
        except (AttributeError, KeyError, RuntimeError, TypeError, ValueError) as error:
            raise CheckpointError(
                f"The detector {self._source.name} failed on a frame ({repr(error)[:300]}).",
                "Check that its files belong together, or set locate.model to another.",
            ) from error
        labels = dict(enumerate(names)) or self._shape.id2label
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
        # The usual 800 px would take three times as long, over a small frame's enlarged pixels.
        if size.get("shortest_edge") and size.get("longest_edge"):
            side_px = max(min(*photo.source_hw, size["shortest_edge"]), self._min_side_px)
            longest_px = max(size["longest_edge"], 2 * self._min_side_px)
            options["size"] = {"shortest_edge": side_px, "longest_edge": longest_px}
        return images(images=[_rgb(photo)], return_tensors="pt", **options).to(self._device)

    def _tokens(self, texts: list[str], most: int, remedy: str, **options: Any) -> Any:
        tokens = self._processor.tokenizer(texts, split_special_tokens=True, verbose=False)
        for text, ids in zip(texts, tokens.input_ids, strict=True):
            if len(ids) > most:
                raise InvalidQueryError(
                    f"{text!r} takes {len(ids)} tokens, and this detector reads {most}.", remedy
                )
        return self._processor.tokenizer(
            texts, split_special_tokens=True, padding=True, return_tensors="pt", **options
        ).to(self._device)


class _Closed(_Network):
    """DETR and any other detector with a fixed list of labels."""

    _auto = "AutoModelForObjectDetection"

    def __init__(self, source: hub.Source, shape: Any, config: Config, usual_score: float) -> None:
        super().__init__(source, shape, config, usual_score)
        labels = shape.id2label
        unused = _COCO_UNUSED if (labels.get(1), labels.get(90)) == ("person", "toothbrush") else ()
        self.vocabulary = [
            each for at, each in labels.items() if at not in unused and each != "N/A"
        ]

    def _run(self, photo: KeyframeImages, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
        (found,) = self._processor.post_process_object_detection(
            self._network(**self._pixels(photo)), threshold=self.min_score, target_sizes=[(1, 1)]
        )
        return found["scores"], found["labels"], found["boxes"]


class _Owl(_Network):
    """OWL's image tower never sees the text, so new names cost only the text tower and a head."""

    def __init__(self, source: hub.Source, shape: Any, config: Config, usual_score: float) -> None:
        super().__init__(source, shape, config, usual_score)
        self._seen: weakref.WeakKeyDictionary[KeyframeImages, tuple[Any, Any]] = (
            weakref.WeakKeyDictionary()
        )
        self._asked: tuple[tuple[str, ...], Any] = (), None

    def _run(self, photo: KeyframeImages, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
        if self._asked[0] != names:
            tokens = self._tokens(
                [f"a photo of a {each}" for each in names],
                self._shape.text_config.max_position_embeddings,
                "Use fewer words.",
            )
            towers = getattr(self._network, self._shape.model_type)
            self._asked = names, towers.get_text_features(**tokens).pooler_output
        if photo not in self._seen:
            self._seen[photo] = self._look(photo)
        features, boxes = self._seen[photo]
        logits, _ = self._network.class_predictor(
            features.to(self._device, torch.float32)[None], self._asked[1][None]
        )
        return *logits[0].sigmoid().max(dim=1), boxes

    def _look(self, photo: KeyframeImages) -> tuple[Any, Any]:
        grid, *_ = self._network.image_embedder(self._pixels(photo).pixel_values)
        features = grid.flatten(1, 2)
        boxes = center_to_corners_format(self._network.box_predictor(features, grid)[0])
        kept: Any = slice(None)
        if self._shape.model_type == "owlv2":
            kept = self._network.objectness_predictor(features)[0].argsort()[-_OWL_BOXES:]
            height, width = photo.source_hw  # it is padded to a square, below and to the right
            boxes *= max(height, width) / boxes.new_tensor([width, height, width, height])
        return features[0, kept].to("cpu", torch.float16), boxes[kept].cpu()


class _GroundingDino(_Network):
    """It scores each token of one sentence. Its processor would join words of different names."""

    def _run(self, photo: KeyframeImages, names: tuple[str, ...]) -> tuple[Any, Any, Any]:
        phrases = [f"{each}. " for each in names]
        tokens = self._tokens(
            ["".join(phrases)],
            self._shape.max_text_len,
            "Name fewer things at a time.",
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


class _Prompted(_Network):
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


@contextmanager
def _quietly() -> Iterator[None]:
    """Without the loader's table of unused weights, which a sound DETR has too."""
    usual = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()
    try:
        yield
    finally:
        transformers.logging.set_verbosity(usual)


def _rgb(photo: KeyframeImages) -> Any:
    """(3, H, W) uint8, at the camera's own size."""
    return torch.from_numpy(full_image(photo)).permute(2, 0, 1)
