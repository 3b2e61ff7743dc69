"""The `canvas` command."""

from pathlib import Path
from typing import Annotated

import typer

from onecanvas_ros.cli.options import ConfigFile, Json, Model, Sets, load_config, print_json
from onecanvas_ros.cli.sources import (
    DEPTH_NOTES,
    At,
    OriginOption,
    Pose,
    Source,
    check_out,
    given_origin,
    replayed,
)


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
    check_out(out, source)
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
                "origin": built.origin.as_json(),
                "depth_source": depth,
            }
        )
    else:
        print(f"Wrote {out}: {tokens} tokens from {frames} frames.{DEPTH_NOTES[depth]}")
