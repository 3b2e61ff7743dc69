"""The `sim` command."""

import math
import time
from pathlib import Path
from typing import Annotated

import typer

from onecanvas_ros.cli.options import Json, print_json, progress, require_ros


def _finite(value: float) -> float:
    if math.isnan(value):
        raise typer.BadParameter("it must be a number")
    return value


FurnitureScale = Annotated[
    float,
    typer.Option(
        min=0.5, max=1, callback=_finite, help="Shrinks simulated furniture; a nursery has 0.6."
    ),
]


def sim(
    context: typer.Context,
    seed: Annotated[int, typer.Option(min=0, help="The same seed gives the same drive.")] = 0,
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Write DIR/bag and DIR/questions.jsonl.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Publish in real time instead.")] = False,
    seconds: Annotated[float, typer.Option(min=12, max=86400)] = 60.0,
    rooms: Annotated[int, typer.Option(min=1, max=100)] = 3,
    depth_noise: Annotated[
        float,
        typer.Option(min=0, max=0.05, help="Metres at 1 m, quadratic in range; try 0.002."),
    ] = 0.0,
    drift: Annotated[
        float, typer.Option(min=0, max=0.2, help="Relative odometry error; try 0.01.")
    ] = 0.0,
    loop_closures: Annotated[
        bool, typer.Option("--loop-closures", help="Publish a map, corrected after each lap.")
    ] = False,
    moves: Annotated[int, typer.Option(min=0, max=100, help="Number of objects that move.")] = 0,
    rest: Annotated[float, typer.Option(min=0, help="Seconds parked after each lap.")] = 0.0,
    stack: Annotated[
        bool, typer.Option("--stack", help="Circle a stack of boxes in one room instead.")
    ] = False,
    furniture_scale: FurnitureScale = 1.0,
    as_json: Json = False,
) -> None:
    """Simulate a robot's drive through furnished rooms, with questions and true answers."""
    from onecanvas_ros.sim.drive import TYPES, Drive, Scenario
    from onecanvas_ros.sim.writer import write_drive

    if bool(out) == live:
        raise typer.BadParameter("give either --out or --live")
    if not (seconds + depth_noise + drift + rest) >= 0:
        raise typer.BadParameter("every number must be finite")
    heights: tuple[tuple[int, ...], ...] = ()
    if stack:
        from onecanvas_ros.datasets.orthomind.samples import draw_stack

        heights = tuple(map(tuple, draw_stack(seed, "test", seed).tolist()))
    scenario = Scenario(
        seed,
        seconds,
        rooms,
        depth_noise,
        drift,
        loop_closures,
        moves,
        rest,
        stack=heights,
        furniture_scale=furniture_scale,
    )
    if out:
        with progress("Simulating") as show:
            count = write_drive(scenario, out, show)
        if as_json:
            print_json({"bag": str(out / "bag"), "seconds": seconds, "questions": count})
        else:
            print(f"Wrote {out / 'bag'} ({seconds:g} s) and {count} questions.")
        return
    require_ros()
    from onecanvas_ros.ros.main import ros_context
    from onecanvas_ros.ros.tools.player import Player

    drive = Drive(scenario)
    with ros_context(context.obj):
        player = Player("onecanvas_sim")
        player.offer(TYPES)
        player.play(drive.packets(time.time_ns()))
        player.node.destroy_node()
    if as_json:
        print_json({"seconds": seconds})
