"""The model under test, of any method, and what is recorded of its answers."""

import dataclasses
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import TYPE_CHECKING, Any

import numpy as np

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.records import Answer, Method, Query, Selection, TokenLayout
from onecanvas_ros.datasets.questions import Question
from onecanvas_ros.evaluation import fingerprints
from onecanvas_ros.evaluation.results import Evidence, Pose
from onecanvas_ros.evaluation.thumbnails import Pictures
from onecanvas_ros.inference.three_view import Reasoner
from onecanvas_ros.memory import Memory
from onecanvas_ros.model.checkpoint import read_checkpoint, read_layout, read_views_checkpoint
from onecanvas_ros.objects import formatting
from onecanvas_ros.objects.render import crop_image

if TYPE_CHECKING:
    from onecanvas_ros.model.canvas_model import CanvasModel

# Gives the fields of a `Result`. What is shown is a memory's selection, or one picture.
Asker = Callable[[Question, Selection | np.ndarray], dict[str, Any]]


@dataclass(frozen=True)
class ModelUnderTest:
    """`start` loads the weights, and is called only when there is a question to answer."""

    label: str
    fingerprint: str
    layout: TokenLayout
    start: Callable[[Config, Memory, Pictures], Asker]

    @classmethod
    def configured(cls, config: Config, method: Method = "canvas") -> "ModelUnderTest":
        method = config.method(method)
        if method == "measured":
            start = partial(_asker, lambda config: None, method)
            return cls("measured", _of_measuring(config), read_layout(config.model), start)
        checkpoint = read_checkpoint(config.model)

        def load(config: Config) -> "CanvasModel":
            from onecanvas_ros.model.loading import load_model

            return load_model(checkpoint, config.model)

        label = checkpoint.label
        fingerprint = fingerprints.of_sources([checkpoint.base, *checkpoint.adapters])
        if method == "auto":
            label = f"measured, or else {label}"
            fingerprint += f" {_of_measuring(config)} {config.query.min_confidence}"
        return cls(label, fingerprint, checkpoint.layout, partial(_asker, load, method))

    @classmethod
    def of_canvas(
        cls,
        label: str,
        fingerprint: str,
        layout: TokenLayout,
        load: Callable[[Config], "CanvasModel"],
    ) -> "ModelUnderTest":
        return cls(label, fingerprint, layout, partial(_asker, load, "canvas"))

    @classmethod
    def three_view(cls, config: Config) -> "ModelUnderTest":
        source, _ = read_views_checkpoint(config.views.model)
        return cls(
            source.label, f"{fingerprints.of_sources([source])} views", TokenLayout(), _views_asker
        )


def _of_measuring(config: Config) -> str:
    models = config.locate.model_dump_json(
        include={"model", "classifier", "segmenter", "min_score", "min_side_px"}
    )
    return fingerprints.digest(models.encode())


def _asker(
    load: Callable[[Config], "CanvasModel | None"],
    method: Method,
    config: Config,
    memory: Memory,
    pictures: Pictures,
) -> Asker:
    from onecanvas_ros.inference.engine import Engine  # PyTorch takes seconds to import

    engine = Engine(config, load(config), memory)
    if method == "measured":
        engine.measurer.load()
    else:
        engine.warm_up()

    def ask(question: Question, shown: Selection | np.ndarray) -> dict[str, Any]:
        assert isinstance(shown, Selection)
        answer = engine.answer(Query(question.text, method=method), shown)
        origin = Pose(position=answer.origin.position_m, heading=answer.origin.yaw_rad)
        if answer.method == "measured":
            return {
                **_fields(answer),
                "origin": origin,
                "top_view": pictures.evidence(shown.remembered, answer),
                "evidence": [
                    Evidence.model_validate(
                        formatting.as_json(each) | {"crop": pictures.picture(crop_image(each.crop))}
                    )
                    for each in answer.evidence
                ],
            }
        assert engine.model.canvas is not None
        stamps = [each.stamp_ns / 1e9 for each in shown.keyframes]
        return {
            **_fields(answer),
            "origin": origin,
            "top_view": pictures.top_view(engine.model.canvas),
            "thumbnails": [pictures.thumbnail(each) for each in shown.keyframes],
            "stamps": [] if hasattr(question, "scene") else stamps,  # a scan's frames are numbered
        }

    return ask


def _views_asker(config: Config, memory: Memory, pictures: Pictures) -> Asker:
    reasoner = Reasoner(config)
    _ = reasoner.model

    def ask(question: Question, shown: Selection | np.ndarray) -> dict[str, Any]:
        if isinstance(shown, Selection):
            answer = reasoner.answer(Query(question.text), shown)
            shown = shown.keyframes[-1].photo.image
        else:
            answer = reasoner.ask(shown, question.text)
        return {
            **_fields(answer),
            "views": answer.views,
            "reasoning": answer.reasoning,
            "top_view": pictures.picture(shown),
        }

    return ask


def _fields(answer: Answer) -> dict[str, Any]:
    return {
        "prediction": answer.text,
        "method": answer.method.replace("_", "-"),
        "confidence": answer.confidence,
        "seen_share": answer.seen_share,
        "geometry_checked": answer.geometry_checked,
        "frames": answer.frames_used,
        "tokens": answer.canvas_tokens,
        "depth_source": answer.depth_source,
        "timings": dataclasses.asdict(answer.timings),
        "cache_hit": answer.cache_hit,
        "truncated": answer.truncated,
    }
