"""The `onecanvas` command. Each command imports what it needs when it runs, to start quickly."""

import atexit
import gc
import io
import logging
import sys

import typer

from onecanvas_ros.cli import (
    ask,
    bench,
    canvas,
    doctor,
    eval,
    fetch,
    locate,
    mcp,
    node,
    orthomind,
    report,
    save_load,
    sim,
    train,
    views,
)
from onecanvas_ros.core.errors import OneCanvasError

app = typer.Typer(
    help="Answers spatial questions from a robot's RGB-D frames, live or from a recording.",
    no_args_is_help=True,
    add_completion=False,
    pretty_exceptions_enable=False,
    rich_markup_mode=None,
)
app.command()(ask.ask)
app.command()(canvas.canvas)
app.command()(locate.locate)
app.command()(locate.changes)
app.command()(views.views)
app.command()(doctor.doctor)
app.command()(fetch.fetch)
app.command("eval")(eval.evaluate)
app.command()(report.score)
app.command()(report.report)
app.add_typer(train.app, name="train")
app.command()(save_load.save)
app.command()(save_load.load)
app.command()(sim.sim)
app.command()(orthomind.orthomind)
app.command()(node.node)
app.command()(node.chat)
app.command()(mcp.mcp)
app.command()(node.demo)
app.command()(node.play)
app.command()(node.rviz)
app.command()(bench.bench)
app.command()(doctor.config)


def main(arguments: list[str] | None = None) -> None:
    # Importing PyTorch creates a million long-lived objects. Garbage collection passes over them,
    # during the import and at exit, would take a third of a short command's time.
    gc.set_threshold(*gc.get_threshold()[:2], 200)
    atexit.register(gc.freeze)
    arguments = sys.argv[1:] if arguments is None else arguments
    own = arguments.index("--ros-args") if "--ros-args" in arguments else len(arguments)
    if isinstance(sys.stdout, io.TextIOWrapper):  # the locale may not support every character
        sys.stdout.reconfigure(errors="backslashreplace")
    log = logging.getLogger("onecanvas_ros")
    log.handlers, log.propagate = [logging.StreamHandler()], False
    log.setLevel(logging.INFO)
    try:
        app(arguments[:own], prog_name="onecanvas", obj=arguments[own:])
    except OneCanvasError as error:
        print(f"Error: {error}", file=sys.stderr)
        sys.exit(1)
