"""The `locate` and `changes` commands."""

import math
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    Sets,
    load_config,
    print_json,
    progress,
    with_cache,
)
from onecanvas_ros.cli.sources import At, Source, check_out, check_source, replayed

if TYPE_CHECKING:
    from onecanvas_ros.objects import LocatedObject, Locator

Detector = Annotated[str | None, typer.Option(metavar="NAME_OR_FOLDER", help="Sets locate.model.")]
Layout = Annotated[
    str | None,
    typer.Option(
        metavar="NAME_OR_FOLDER", help="Sets the keyframe size. Its weights are not loaded."
    ),
]


def locate(
    source: Source,
    text: Annotated[str, typer.Argument(metavar="TEXT", help="Names, separated by commas.")],
    at: At = None,
    min_confidence: Annotated[
        float, typer.Option(help="Report objects from this confidence up.")
    ] = 0.0,
    robot_radius: Annotated[
        float, typer.Option(metavar="METRES", help="For the goals. Default: locate.robot_radius_m.")
    ] = 0.0,
    gone: Annotated[
        bool, typer.Option("--gone", help="List only the things that have gone.")
    ] = False,
    detector: Detector = None,
    model: Layout = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Find objects in 3D, each with a navigation goal. Needs no language model."""
    from onecanvas_ros.objects import formatting
    from onecanvas_ros.objects.findings import Options

    options, locator = (
        Options(min_confidence, robot_radius),
        _locator(source, detector, model, config, sets),
    )
    names = locator.names(text)  # validate before replaying or downloading weights
    selection = replayed(source, locator.memory, at, None)
    with progress("Searching") as show:
        found = locator.search(text, selection.origin, None, show, options)
    if as_json:
        print_json([formatting.as_json(each) for each in (found.gone if gone else found.objects)])
        return
    listed, frames = found.gone if gone else found.objects + found.gone, locator.memory.keyframes
    for name in names:
        own = [_as_text(each, selection.stamp_ns) for each in listed if each.label == name]
        print(
            "\n".join(own)
            or f"{name}: {'none gone' if gone else 'not found'} in {len(frames)} frames"
        )


def changes(
    source: Source,
    since: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="From the start of a recording.")
    ] = None,
    last: Annotated[
        float | None, typer.Option(metavar="SECONDS", min=0, help="Before its end, or before --at.")
    ] = None,
    at: At = None,
    out: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A .png with each place before and after.")
    ] = None,
    detector: Detector = None,
    model: Layout = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """List the places where something appeared or went. Needs no language model."""
    from onecanvas_ros.core.atomic_io import replace_file
    from onecanvas_ros.ingest.bag import Recording
    from onecanvas_ros.ingest.sources import is_recording
    from onecanvas_ros.objects.formatting import change_json, describe_change
    from onecanvas_ros.objects.render import changes_png

    if since is not None and last is not None:
        raise typer.BadParameter("give --since or --last, not both")
    if since is not None and not is_recording(source):
        raise typer.BadParameter("only a recording has a start; use --last", param_hint="--since")
    if not math.isfinite((since or 0) + (last or 0)):
        raise typer.BadParameter("--since and --last must be finite")
    if out and out.suffix.lower() != ".png":
        raise typer.BadParameter("it must end in .png", param_hint="--out")
    check_out(out, source)
    locator = _locator(source, detector, model, config, sets)
    if since is not None:
        with Recording(source) as recording:
            last = (recording.duration_s if at is None else at) - since
        if last < 0:
            raise typer.BadParameter("it is after the end, or after --at", param_hint="--since")
    selection = replayed(source, locator.memory, at, None)
    since_ns = 0 if last is None else selection.stamp_ns - round(last * 1e9)
    with progress("Labelling") as show:
        places = locator.changes(since_ns, selection.origin, None, show)
    if out:
        replace_file(out.expanduser(), [changes_png(places)])
    if as_json:
        print_json([change_json(each) for each in places])
        return
    for each in places:
        ago = (_ago(stamp_ns, selection.stamp_ns) for stamp_ns in (each.before_ns, each.noticed_ns))
        print(f"{describe_change(each)}; between {' and '.join(ago)}")
    if not places:
        print("No change was seen.")


def _locator(
    source: Path, detector: str | None, model: str | None, file: Path | None, sets: list[str] | None
) -> "Locator":
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.memory import Memory
    from onecanvas_ros.model.checkpoint import read_layout
    from onecanvas_ros.objects import Locator

    settings = with_cache(load_config(file, sets, model))
    if detector is not None:
        settings = Config.from_settings({**settings.settings(), "locate.model": detector})
    check_source(source)
    return Locator(Memory(settings, read_layout(settings.model)))


def _ago(stamp_ns: int, now_ns: int) -> str:
    return f"{(now_ns - stamp_ns) / 1e9:.0f} s ago" if stamp_ns <= now_ns else "an earlier run"


def _as_text(found: "LocatedObject", now_ns: int) -> str:
    from onecanvas_ros.objects.formatting import coordinates, describe

    where = describe(
        found.label, found.confidence, found.distance_m, found.bearing_rad, found.position_m
    )
    if found.gone_ns is not None:
        return f"{where}\n  gone; last seen there {_ago(found.last_seen_ns, now_ns)}"
    size = " x ".join(f"{each:.2f}" for each in found.size_m)
    depth = ", by estimated depth" if found.depth_estimated else ""
    goal = f"no goal. {found.no_goal_reason}"
    if found.goal:
        goal = f"goal {coordinates(found.goal.position_m)}, heading {found.goal.yaw_rad:.2f} rad"
    return f"{where}\n  {size} m{depth}; {goal}"
