"""Fills a memory from a command's SOURCE: a recording, a saved memory, a video or photos."""

import logging
import math
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from onecanvas_ros.cli.options import progress

if TYPE_CHECKING:
    from onecanvas_ros.core.records import Method, Origin, Selection
    from onecanvas_ros.memory import Memory

_log = logging.getLogger(__name__)

Source = Annotated[
    Path,
    typer.Argument(
        metavar="SOURCE",
        help="A ROS 2 bag folder, a .mcap, .db3 or .bag file, a saved memory, a video or a folder "
        "of photos.",
    ),
]
At = Annotated[
    float | None,
    typer.Option("--at", metavar="SECONDS", min=0, help="From the start. Default: the end."),
]


DEPTH_NOTES = {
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


def given_pose(pose: tuple[float, ...] | None) -> "Origin | None":
    from onecanvas_ros.core.records import Origin

    if pose and not math.isfinite(sum(pose)):
        raise typer.BadParameter("every number must be finite", param_hint="--pose")
    if pose and abs(pose[3]) > 1.01 * math.tau:
        raise typer.BadParameter(
            f"the heading is in radians; {pose[3]:g}° is {math.radians(pose[3]):.4f}",
            param_hint="--pose",
        )
    return Origin.at(pose[:3], pose[3]) if pose else None


def refuse_replay_options(
    at: float | None, model: str | None, config: Path | None, sets: list[str] | None
) -> None:
    """For a command that was given no SOURCE, and so speaks to the running node."""
    if at is not None or model or config or sets:
        raise typer.BadParameter("--at, --model, --config and --set need a SOURCE")


def check_source(source: Path) -> None:
    """Refuse what is plainly no source, before anything is downloaded."""
    from onecanvas_ros.ingest.sources import source_files

    source_files(source)


def check_out(out: Path | None, source: Path) -> None:
    """Refuse to write over the source, under any of its names, or over a saved memory."""
    from onecanvas_ros.ingest.sources import source_files
    from onecanvas_ros.memory.archive import is_saved_memory

    if out and (out := out.expanduser()).exists():
        if any(out.samefile(each) for each in (*source_files(source), source)):
            raise typer.BadParameter("it is the SOURCE, or a part of it", param_hint="--out")
        if is_saved_memory(out):
            raise typer.BadParameter("it is a saved memory", param_hint="--out")


def replayed(
    source: Path,
    memory: "Memory",
    at_s: float | None,
    origin: "Origin | None",
    method: "Method" = "canvas",
) -> "Selection":
    """What a query from `origin`, by default the robot, is shown."""
    from onecanvas_ros.ingest.replay import Replay
    from onecanvas_ros.ingest.sources import default_origin, is_recording, take_whole

    if not is_recording(source):
        with progress("Reconstructing") as show:
            take_whole(source, memory, at_s, show)
        return memory.select_from(origin or default_origin(source, memory), method)
    with Replay(source, memory) as replay, progress("Replaying") as show:
        span_s = max(at_s or replay.recording.duration_s, 1e-9)
        replay.play(at_s, lambda elapsed_s: show(elapsed_s / span_s))
        selection = replay.select(origin, method)
        for doubt in replay.geometry_doubts():
            _log.warning("%s", doubt)
        return selection
