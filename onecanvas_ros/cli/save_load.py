"""The `save` and `load` commands."""

from pathlib import Path
from typing import Annotated

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    Model,
    NodeName,
    Sets,
    load_config,
    print_json,
    require_ros,
)
from onecanvas_ros.cli.sources import At, given_pose, refuse_replay_options, replayed


def save(
    context: typer.Context,
    out: Annotated[Path, typer.Option(metavar="FILE")],
    source: Annotated[
        Path | None,
        typer.Argument(metavar="[SOURCE]", help="A recording. Default: the running node's memory."),
    ] = None,
    at: At = None,
    node: NodeName = "/onecanvas",
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Save a memory to one file, which any model can load. Needs no weights."""
    if source and source.resolve() == out.resolve():
        raise typer.BadParameter("it is the SOURCE itself", param_hint="--out")
    if source:
        from onecanvas_ros.core.records import Origin
        from onecanvas_ros.memory import Memory, archive
        from onecanvas_ros.model.checkpoint import read_layout

        settings = load_config(config, sets, model)
        memory = Memory(settings, read_layout(settings.model))
        replayed(source, memory, at, Origin.centroid())
        frames = archive.save(memory.keyframes, out, memory.place)
    else:
        refuse_replay_options(at, model, config, sets)
        require_ros()
        from onecanvas_ros.ros.tools.save_load_client import save_live

        frames = save_live(node, out.absolute(), context.obj).frames
    _report(f"Saved {frames} frames to {out}.", frames, as_json)


def load(
    context: typer.Context,
    file: Annotated[Path, typer.Argument(metavar="FILE")],
    pose: Annotated[
        tuple[float, float, float, float] | None,
        typer.Option(
            metavar="X Y Z HEADING",
            help="Of the saved fixed frame in the present one. Default: as the map has it.",
        ),
    ] = None,
    node: NodeName = "/onecanvas",
    as_json: Json = False,
) -> None:
    """Add a saved memory to the running node's."""
    placed = given_pose(pose)
    require_ros()
    from onecanvas_ros.ros.tools.save_load_client import load_live

    response = load_live(node, file.absolute(), placed, context.obj)
    _report(response.message, response.frames, as_json)


def _report(message: str, frames: int, as_json: bool) -> None:
    if as_json:
        print_json({"frames": frames})
    else:
        print(message)
