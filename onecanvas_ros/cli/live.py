"""Commands that use ROS: `node` and `demo`."""

import json
from pathlib import Path
from typing import Annotated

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

_QUESTIONS = (
    "What is on my left?",
    "What is in front of me?",
    "How far away is the nearest table?",
)


def node(
    context: typer.Context, model: Model = None, config: ConfigFile = None, sets: Sets = None
) -> None:
    """Run the node without 'ros2 launch'. Any --ros-args come last."""
    settings = given_settings(config, sets, model)
    require_ros()
    from onecanvas_ros.ros.process import run_node

    raise typer.Exit(run_node(settings, context.obj))


def demo(
    bag: Annotated[Path, typer.Option(metavar="SOURCE", help="A recording with RGB-D and TF.")],
    questions: Annotated[
        list[str] | None,
        typer.Option(
            "--question",
            help="Default: a questions.jsonl in or beside the bag, else three of ours.",
        ),
    ] = None,
    rate: Annotated[float, typer.Option(min=0.1, max=20, help="Playback speed.")] = 4.0,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Start the node, play a recording to it over DDS, and call its service."""
    settings = load_config(config, sets, model)
    truths = dict.fromkeys(questions) if questions else _questions_beside(bag)
    require_ros()
    from onecanvas_ros.ros.demo import run_demo

    results = []
    with progress("Playing") as show:
        for answer in run_demo(bag, settings, list(truths), rate, show):
            truth = truths[answer.question]
            results.append(
                {
                    "question": answer.question,
                    "answer": answer.text,
                    "truth": truth,
                    "frames": answer.frames_used,
                    "tokens": answer.canvas_tokens,
                }
            )
            if not as_json:
                took_s = answer.canvas_s + answer.prefill_s + answer.decode_s
                print(f"\nQ: {answer.question}\nA: {answer.text}")
                print(
                    f"   ({'' if truth is None else f'true answer: {truth}; '}{answer.frames_used} "
                    f"frames, {answer.canvas_tokens} tokens, {took_s:.2f} s"
                    f"{', cached canvas' if answer.cache_hit else ''})",
                    flush=True,
                )
    if as_json:
        print_json(results)


def _questions_beside(bag: Path) -> dict[str, str | None]:
    """Each question, with its true answer if that is known."""
    for path in (bag / "questions.jsonl", bag.resolve().parent / "questions.jsonl"):
        if path.is_file():
            try:
                lines = path.read_text(encoding="utf-8-sig").splitlines()
                rows = [json.loads(line) for line in lines if line.strip()]
                return {str(row["question"]): row.get("answer") for row in rows}
            except (OSError, KeyError, TypeError, ValueError) as error:
                raise OneCanvasError(
                    f"Cannot read questions from {path} ({error!r}).",
                    'Write one {"question": ...} on each line, in UTF-8, or give --question.',
                ) from error
    return dict.fromkeys(_QUESTIONS)
