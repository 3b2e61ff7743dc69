"""Commands that run the node: `node` and `demo`."""

import json
import logging
import math
import tempfile
from pathlib import Path
from typing import Annotated, NamedTuple

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    Model,
    Sets,
    given_settings,
    load_config,
    print_json,
    progress,
    require_ros,
)
from onecanvas_ros.errors import OneCanvasError

_log = logging.getLogger(__name__)
_QUESTIONS = "What is on my left?", "What is in front of me?", "How far away is the nearest table?"


class _Question(NamedTuple):
    text: str
    truth: str | None = None
    at_s: float = math.inf


def node(
    context: typer.Context, model: Model = None, config: ConfigFile = None, sets: Sets = None
) -> None:
    """Run the node without 'ros2 launch'. Any --ros-args come last."""
    settings = given_settings(config, sets, model)
    require_ros()
    from onecanvas_ros.ros.process import run_node

    raise typer.Exit(run_node(settings, context.obj))


def demo(
    bag: Annotated[
        Path | None,
        typer.Option(
            metavar="SOURCE", help="A recording with RGB-D and TF. Default: a simulated drive."
        ),
    ] = None,
    texts: Annotated[
        list[str] | None,
        typer.Option(
            "--question", help="Default: those of a questions.jsonl in or beside the bag."
        ),
    ] = None,
    seed: Annotated[int, typer.Option(min=0, help="Of the simulated drive.")] = 0,
    rate: Annotated[float, typer.Option(min=0.1, max=20, help="Playback speed.")] = 4.0,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Start the node, play a drive to it over DDS, and call its service."""
    settings = load_config(config, sets, model)
    require_ros()
    from onecanvas_ros.model.checkpoint import read_checkpoint
    from onecanvas_ros.ros.demo import run_demo

    read_checkpoint(settings.model)  # so that a bad model fails before the drive is simulated
    results = []
    with tempfile.TemporaryDirectory(prefix="onecanvas-") as folder:
        bag = bag or _simulated(seed, Path(folder))
        questions = [_Question(each) for each in texts] if texts else _questions_beside(bag)
        answers = run_demo(bag, settings, [(each.at_s, each.text) for each in questions], rate)
        for answer, (text, truth, _) in zip(answers, questions, strict=True):
            frames, tokens = answer.frames_used, answer.canvas_tokens
            results.append(
                {
                    "question": text,
                    "answer": answer.text,
                    "truth": truth,
                    "frames": frames,
                    "tokens": tokens,
                }
            )
            if not as_json:
                took_s = answer.canvas_s + answer.prefill_s + answer.decode_s
                known = "" if truth is None else f"true answer: {truth}; "
                cached = ", cached canvas" if answer.cache_hit else ""
                print(f"\nQ: {text}\nA: {answer.text}")
                print(
                    f"   ({known}{frames} frames, {tokens} tokens, {took_s:.2f} s{cached})",
                    flush=True,
                )
    if as_json:
        print_json(results)


def _simulated(seed: int, folder: Path) -> Path:
    from onecanvas_ros.sim.drive import Scenario
    from onecanvas_ros.sim.output import write_drive

    _log.info("Simulating a drive through three rooms")
    with progress("Simulating") as show:
        write_drive(Scenario(seed), folder, show)
    return folder / "bag"


def _questions_beside(bag: Path) -> list[_Question]:
    """In order of time."""
    for path in (bag / "questions.jsonl", bag.resolve().parent / "questions.jsonl"):
        if path.is_file():
            try:
                lines = path.read_text(encoding="utf-8-sig").splitlines()
                questions = [
                    _Question(
                        str(row["question"]), row.get("answer"), float(row.get("at", math.inf))
                    )
                    for row in (json.loads(line) for line in lines if line.strip())
                ]
            except (OSError, KeyError, TypeError, ValueError) as error:
                raise OneCanvasError(
                    f"Cannot read questions from {path} ({error!r}).",
                    'Write one {"question": ...} on each line, in UTF-8, or give --question.',
                ) from error
            return sorted(questions, key=lambda each: each.at_s)
    return [_Question(each) for each in _QUESTIONS]
