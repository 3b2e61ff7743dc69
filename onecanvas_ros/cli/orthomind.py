"""The `orthomind` command."""

import os
import re
from pathlib import Path
from typing import Annotated

import typer

from onecanvas_ros.cli.options import Json, print_json, progress

_SAMPLES_FOR_A_WORKER = 500  # fewer are not worth starting a process for


def orthomind(
    out: Annotated[Path, typer.Option(metavar="DIR", help="Written in the authors' layout.")],
    count: Annotated[int, typer.Option(help="Total samples, split evenly by task.")] = 600,
    split: Annotated[str, typer.Option(metavar="train|test")] = "test",
    seed: Annotated[int, typer.Option(min=0, help="Splits never overlap, for any seed.")] = 0,
    task: Annotated[
        list[str] | None, typer.Option(help="Such as block_count; repeat it. Default: all six.")
    ] = None,
    max_grid: Annotated[int, typer.Option(min=2, max=5, help="Largest side of a stack.")] = 5,
    size: Annotated[str, typer.Option(metavar="WIDTHxHEIGHT")] = "400x300",
    workers: Annotated[
        int | None, typer.Option(min=1, max=256, help="Default: one for each core.")
    ] = None,
    as_json: Json = False,
) -> None:
    """Generate OrthoMind-3D: pictures of blocks and solids, with views, traces and answers."""
    from onecanvas_ros.datasets.orthomind import TASKS, DatasetSpec, generate_folder

    if not (sides := re.fullmatch(r"([0-9]{1,9})x([0-9]{1,9})", size.lower())):
        raise typer.BadParameter("expected WIDTHxHEIGHT, such as 400x300", param_hint="--size")
    request = DatasetSpec(
        count, seed, split, task or TASKS, max_grid, (int(sides[1]), int(sides[2]))
    )
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count()
    workers = workers or min(cores or 1, 1 + count // _SAMPLES_FOR_A_WORKER)
    with progress("Generating") as show:
        generate_folder(request, out, workers, show)
    if as_json:
        print_json({"folder": str(out), "split": split, "count": count})
    else:
        print(f"Wrote {count:,} {split} samples to {out}.")
