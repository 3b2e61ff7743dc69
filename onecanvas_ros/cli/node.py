"""Commands that run, ask or feed the node: `node`, `chat`, `rviz`, `demo` and `play`."""

import io
import logging
import os
import shlex
import shutil
import sys
import tempfile
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    MethodOption,
    Model,
    NodeName,
    Sets,
    given_settings,
    method_of,
    print_json,
    progress,
    require_ros,
)
from onecanvas_ros.core import limits
from onecanvas_ros.core.errors import OneCanvasError, OutOfMemoryError

if TYPE_CHECKING:
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.datasets.questions import Question

_log = logging.getLogger(__name__)
_QUESTIONS = "What is on my left?", "What is in front of me?", "How far away is the nearest table?"


def node(
    context: typer.Context, model: Model = None, config: ConfigFile = None, sets: Sets = None
) -> None:
    """Run the node without 'ros2 launch'. Any --ros-args come last."""
    settings = given_settings(config, sets, model)
    require_ros()
    from onecanvas_ros.ros.main import run_node

    raise typer.Exit(run_node(settings, context.obj))


def chat(
    context: typer.Context,
    node: NodeName = "/onecanvas",
    max_new_tokens: Annotated[
        int | None, typer.Option(min=1, max=limits.NEW_TOKENS, help="Default: the node's.")
    ] = None,
    method: MethodOption = None,
) -> None:
    """Talk to the running node: ask, locate and point. Questions may also be piped in."""
    require_ros()
    from onecanvas_ros.ros.client import Client
    from onecanvas_ros.ros.tools.chat import Chat

    if sys.stdin.isatty():
        with suppress(ImportError):
            import readline  # noqa: F401 - gives input() its editing and history
    if isinstance(sys.stdin, io.TextIOWrapper):  # so that bad bytes fail one line, not the chat
        sys.stdin.reconfigure(errors="surrogateescape")
    with Client(node, ros_arguments=context.obj) as client:
        sound = Chat(client, max_new_tokens or 0, method_of(method)).run()
    raise typer.Exit(0 if sound else 1)


def rviz(context: typer.Context, config: ConfigFile = None, sets: Sets = None) -> None:
    """Open RViz on the node's topics, with the fixed frame and the clock of its settings."""
    from onecanvas_ros.core.config import Config

    settings = given_settings(config, sets, None)
    fixed = Config.from_settings(settings).frames.fixed or "odom"
    if not (program := shutil.which("rviz2")):
        raise OneCanvasError(
            "RViz is not installed.", "Run: sudo apt install ros-$ROS_DISTRO-rviz2"
        )
    require_ros()
    from ament_index_python import get_package_share_directory

    layout = Path(get_package_share_directory("onecanvas_ros"), "config", "onecanvas.rviz")
    arguments = ["-d", str(layout), "-f", fixed, *context.obj]
    if "use_sim_time" in settings:
        arguments += ["--ros-args", "-p", f"use_sim_time:={settings['use_sim_time']}".lower()]
    os.execv(program, [program, *arguments])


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
    """Start the node, play a drive to it over DDS, and call its service.

    On the simulated drive, the default model is 'demo', which ships with the package.
    """
    from onecanvas_ros.core.config import Config

    # The small checkpoint knows the simulator alone, so a recording gets the usual default.
    default = {} if bag else {"model.name": "demo"}
    given = {**default, **given_settings(config, sets, model)}
    settings = Config.from_settings(given)
    require_ros()
    if "model.name" not in given and (reason := _why_not_the_released_model(settings)):
        _log.warning("%s So the answers are measured, as with MODEL=none.", reason)
        settings = Config.from_settings({**given, "model.name": "none"})
    from onecanvas_ros.model.checkpoint import read_layout
    from onecanvas_ros.objects.formatting import printable, trust
    from onecanvas_ros.ros.conversions import METHODS
    from onecanvas_ros.ros.tools.demo import Question, run_demo

    read_layout(settings.model)  # so that a bad model fails before the drive is simulated
    results: list[dict[str, Any]] = []
    with tempfile.TemporaryDirectory(prefix="onecanvas-") as folder:
        source = bag or _simulated(seed, Path(folder))
        questions = _demo_questions(source, texts)
        asked = [Question(each.text, each.at_s, each.origin) for each in questions]
        answers = run_demo(source, settings, asked, rate)
        for answer, question in zip(answers, questions, strict=True):
            text, truth = question.text, " or ".join(question.answers) or None
            frames, tokens = answer.frames_used, answer.canvas_tokens
            method, refused = METHODS[answer.method], answer.error_msg
            results.append(
                {
                    "question": text,
                    "answer": None if refused else answer.text,
                    "truth": truth,
                    "frames": frames,
                    "tokens": tokens,
                }
                | (
                    {"error": refused}
                    if refused
                    else {"method": method, "confidence": answer.confidence}
                )
            )
            if as_json:
                continue
            print(f"\nQ: {printable(text)}")
            if refused:
                print(f"No answer. {printable(refused)}", flush=True)
                continue
            took_s = answer.canvas_s + answer.prefill_s + answer.decode_s
            known = "" if truth is None else f"true answer: {truth}; "
            cached = ", cached canvas" if answer.cache_hit else ""
            note = trust(method, answer)
            print(f"A: {answer.text}\n   ({known}{note}; {took_s:.2f} s{cached})", flush=True)
    if as_json:
        print_json(results)
    else:
        print(f"\n{_closing(questions, [each['answer'] for each in results], bag)}")
    raise typer.Exit(0 if any(each["answer"] is not None for each in results) else 1)


def _closing(questions: list["Question"], texts: list[str | None], bag: Path | None) -> str:
    """The score, as `eval` gives it, and the next step. A text of None is a refusal."""
    from onecanvas_ros.evaluation.metrics import score_question

    scores = [
        0.0 if text is None else score_question(text, question)
        for question, text in zip(questions, texts, strict=True)
        if question.answers
    ]
    if scores:
        counted = f"{len(scores)} question{'s' * (len(scores) > 1)}"
        score = f"Score: {100 * sum(scores) / len(scores):.1f} out of 100, on {counted}."
    else:
        score = "There is no score, since no questions.jsonl gave the true answers."
    if not bag:
        step = "try your own RGB-D recording: make demo BAG=path/to/bag"
    elif all(text is None for text in texts):
        step = f"check the recording: onecanvas doctor {shlex.quote(str(bag))}"
    else:
        step = "run it on your robot, as the README shows under 'On a robot'."
    return f"{score}\nNext, {step}"


def _why_not_the_released_model(settings: "Config") -> str:
    from onecanvas_ros.model.checkpoint import read_checkpoint
    from onecanvas_ros.model.loading import check_fits, choose_device

    if choose_device(settings.model.device).type == "cpu":
        return "The released model needs a GPU with 23 GB free, and none is in use."
    try:
        check_fits(read_checkpoint(settings.model).base, settings.model, settings)
    except OutOfMemoryError as error:
        return error.cause
    return ""


def play(
    context: typer.Context,
    source: Annotated[Path, typer.Argument(metavar="SOURCE", help="A recording.")],
    rate: Annotated[float, typer.Option(min=0.01, max=100, help="Playback speed.")] = 1.0,
) -> None:
    """Publish a recording's cameras, TF and clock, once the node listens."""
    if not rate > 0:
        raise typer.BadParameter("it must be a number", param_hint="--rate")
    require_ros()
    from onecanvas_ros.ros.tools.playback import play_to_node

    with suppress(KeyboardInterrupt), progress("Playing") as show:
        play_to_node(source, rate, context.obj, show)


def _simulated(seed: int, folder: Path) -> Path:
    from onecanvas_ros.sim.drive import Scenario
    from onecanvas_ros.sim.writer import write_drive

    _log.info("Simulating a drive through three rooms")
    with progress("Simulating") as show:
        write_drive(Scenario(seed), folder, show)
    return folder / "bag"


def _demo_questions(bag: Path, texts: list[str] | None) -> list["Question"]:
    """Those given, else those beside the bag in order of time, else the demo's own."""
    from onecanvas_ros.datasets.moments import in_order_of_time
    from onecanvas_ros.datasets.questions import Question, questions_beside, read_questions

    if not texts and (path := questions_beside(bag)):
        return in_order_of_time(read_questions(path, need_answers=False))
    return [Question(id="", text=each, answers=()) for each in texts or _QUESTIONS]
