"""Commands that replay a recording: `ask` and `canvas`."""

import dataclasses
import math
from collections.abc import Callable, Iterator
from enum import Enum
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    MethodName,
    MethodOption,
    Model,
    Sets,
    load_config,
    print_json,
)
from onecanvas_ros.cli.sources import At, Source, check_source, given_pose, replayed

if TYPE_CHECKING:
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.core.records import Answer, Origin, Query

_DEPTH_NOTES = {
    "sensor": "",
    "estimated": " [estimated depth]",
    "mixed": " [partly estimated depth]",
}


class OriginName(str, Enum):
    robot = "robot"
    camera = "camera"
    centroid = "centroid"


OriginOption = Annotated[
    OriginName | None, typer.Option("--origin", help="The canvas's centre. Default: robot.")
]
Pose = Annotated[
    tuple[float, float, float, float] | None,
    typer.Option(
        "--pose",
        metavar="X Y Z HEADING",
        help="The exact origin in the fixed frame: metres, and radians from +x towards +y.",
    ),
]


def ask(
    source: Source,
    questions: Annotated[list[str], typer.Argument(metavar="QUESTION...")],
    at: At = None,
    origin: OriginOption = None,
    pose: Pose = None,
    method: MethodOption = MethodName.canvas,
    max_new_tokens: Annotated[
        int | None, typer.Option(min=1, help="Default: 128, or 2048 for three-view.")
    ] = None,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Replay a recording, then answer each question."""
    from onecanvas_ros.core.records import Query, numbered

    # Whatever can be refused is refused before the weights are fetched.
    fixed_origin = given_origin(origin, pose)
    settings = load_config(config, sets, model, method)
    queries = numbered(partial(Query, max_new_tokens=max_new_tokens or 0), questions)
    check_source(source)
    if method is MethodName.canvas:
        answers = _by_canvas(source, settings, at, fixed_origin, queries)
    elif pose or origin is OriginName.centroid:
        raise typer.BadParameter("--method three-view looks from the camera")
    else:
        answers = map(_by_views(source, settings, at), queries)
    results = []
    for answer in answers:
        results.append(_as_json(answer))
        if not as_json:
            cut = " [cut at the token limit]" if answer.truncated else ""
            depth = _DEPTH_NOTES.get(answer.depth_source, "")
            lines = f"Q: {answer.question}", answer.views, answer.reasoning
            print(*filter(None, lines), f"A: {answer.text}{cut}{depth}", sep="\n", flush=True)
    if as_json:
        print_json(results)


def _by_canvas(
    source: Path,
    settings: "Config",
    at_s: float | None,
    origin: "Origin | None",
    queries: list["Query"],
) -> Iterator["Answer"]:
    from onecanvas_ros.memory import Memory
    from onecanvas_ros.model.checkpoint import read_checkpoint

    checkpoint = read_checkpoint(settings.model)
    if checkpoint.phrasebook:
        for query in queries:
            checkpoint.phrasebook.normalize(query.question)
    memory = Memory(settings, checkpoint.layout)
    selection = replayed(source, memory, at_s, origin)

    from onecanvas_ros.core.records import Request
    from onecanvas_ros.inference.engine import Engine
    from onecanvas_ros.model.loading import load_model

    engine = Engine(settings, load_model(checkpoint, settings.model), memory)
    return engine.answer_many([Request(each, selection) for each in queries])


def _by_views(
    source: Path, settings: "Config", at_s: float | None
) -> Callable[["Query"], "Answer"]:
    from onecanvas_ros.core.records import Origin, Query, TokenLayout
    from onecanvas_ros.inference.three_view import Reasoner
    from onecanvas_ros.ingest import video
    from onecanvas_ros.memory import Memory

    reasoner = Reasoner(settings)
    _ = reasoner.checkpoint  # a wrong one is refused before the replay
    if video.is_footage(source) and not settings.views.measured:  # it needs no geometry
        return partial(reasoner.ask, video.read(source, 1, at_s)[-1].rgb)
    memory = Memory(settings, TokenLayout())
    replayed(source, memory, at_s, Origin.camera())
    return partial(reasoner.answer, selection=memory.select(Query("?", method="three_view")))


def canvas(
    source: Source,
    out: Annotated[
        Path,
        typer.Option(
            metavar="FILE",
            help=".png: panorama and top view. .ply: coloured points. .npz: points, position ids "
            "and stamps.",
        ),
    ],
    at: At = None,
    origin: OriginOption = None,
    pose: Pose = None,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Write what the model would be shown. Needs no weights."""
    from onecanvas_ros.core.records import depth_source
    from onecanvas_ros.memory import Memory
    from onecanvas_ros.memory.canvas.export import WRITERS, write_canvas
    from onecanvas_ros.memory.canvas.placement import build_canvas
    from onecanvas_ros.model.checkpoint import read_layout

    if out.suffix.lower() not in WRITERS:
        raise typer.BadParameter(f"it must end in {', '.join(WRITERS)}", param_hint="--out")
    fixed_origin = given_origin(origin, pose)
    settings = load_config(config, sets, model)
    memory = Memory(settings, read_layout(settings.model))
    selection = replayed(source, memory, at, fixed_origin)
    budget = settings.memory.max_tokens
    built = build_canvas(selection.keyframes, selection.origin, memory.layout, budget)
    write_canvas(built, out)
    frames, tokens = len(built.keyframes), len(built)
    depth = depth_source(built.keyframes)
    if as_json:
        print_json(
            {
                "frames": frames,
                "tokens": tokens,
                "origin": origin_json(built.origin),
                "depth_source": depth,
            }
        )
    else:
        print(f"Wrote {out}: {tokens} tokens from {frames} frames.{_DEPTH_NOTES[depth]}")


def given_origin(name: OriginName | None, pose: tuple[float, ...] | None) -> "Origin | None":
    """None stands for the robot, whose pose only the recording knows."""
    from onecanvas_ros.core.records import Origin

    if pose and name:
        raise typer.BadParameter("give --pose or --origin, not both")
    if pose:
        return given_pose(pose)
    return {OriginName.camera: Origin.camera(), OriginName.centroid: Origin.centroid()}.get(
        name or OriginName.robot
    )


def origin_json(origin: "Origin") -> dict[str, Any]:
    return {"position": origin.position_m, "heading": origin.yaw_rad}


def _as_json(answer: "Answer") -> dict[str, Any]:
    return {
        "question": answer.question,
        "answer": answer.text,
        "value": answer.value if math.isfinite(answer.value) else None,
        "unit": answer.unit,
        "origin": origin_json(answer.origin),
        "frames": answer.frames_used,
        "tokens": answer.canvas_tokens,
        "generated_tokens": answer.generated_tokens,
        "newest_frame_age_s": answer.newest_frame_age_s,
        "depth_source": answer.depth_source,
        "timings": dataclasses.asdict(answer.timings),
        "cache_hit": answer.cache_hit,
        "truncated": answer.truncated,
        "model": answer.model,
        "views": answer.views,
        "reasoning": answer.reasoning,
    }
