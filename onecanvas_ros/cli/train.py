"""The `train` commands."""

import dataclasses
import math
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onecanvas_ros.cli.options import ConfigFile, Json, given_settings, print_json
from onecanvas_ros.cli.sim import FurnitureScale
from onecanvas_ros.core.extras import require_extra

if TYPE_CHECKING:
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.training.data import Data

app = typer.Typer(
    help="Train a model. For several GPUs: accelerate launch -m onecanvas_ros train ...",
    no_args_is_help=True,
    rich_markup_mode=None,
)
BASES = {size: f"Qwen/Qwen3-VL-{size.upper()}-Instruct" for size in ("8b", "4b", "2b")}
_EPOCHS, _MIN_STEPS = 4, 20  # default schedule when there is no public data


class Size(str, Enum):
    large = "8b"
    medium = "4b"
    small = "2b"


Out = Annotated[
    Path, typer.Option(metavar="DIR", help="The run's folder. Repeat a command to resume it.")
]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="A node setting, or one such as train.steps."),
]
Public = Annotated[
    Path | None,
    typer.Option("--data", metavar="DIR", help="Holds VLM-3R, SQA3D or ViCA, and their scans."),
]
Bags = Annotated[
    list[Path] | None,
    typer.Option("--bag", metavar="SOURCE", help="A recording of your own; may be repeated."),
]
Drives = Annotated[
    int, typer.Option("--sim", metavar="N", min=0, max=10_000, help="Simulated drives to add.")
]
SizeOption = Annotated[
    Size | None, typer.Option("--size", help="Start from the plain Qwen3-VL of this size.")
]


def _start(default: str) -> Any:
    text = f"A checkpoint, a plain Qwen3-VL or an earlier run's folder. Default: {default}."
    return typer.Option("--model", metavar="NAME_OR_FOLDER", help=text)


@app.command()
def curriculum(
    out: Out,
    data: Public = None,
    bags: Bags = None,
    drives: Drives = 0,
    size: SizeOption = None,
    model: Annotated[str | None, _start("--size 8b")] = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Stage 1: spatial tasks on synthetic boxes. Scenes supply features and geometry."""
    from onecanvas_ros.training.config import CURRICULUM

    require_extra("train", "Training")
    settings, changes = _settings(config, sets, model, size, default=BASES["8b"])
    recipe = CURRICULUM.changed(changes)
    found = _find(data, [(each, None) for each in bags or []], drives, settings)
    from onecanvas_ros.training.stages import train_curriculum

    _report(train_curriculum(found, settings, recipe, out.expanduser()), out, as_json)


@app.command()
def adapt(
    out: Out,
    data: Public = None,
    bags: Bags = None,
    questions: Annotated[
        list[Path] | None,
        typer.Option(
            metavar="FILE",
            help="One for each --bag, in order. Default: the questions.jsonl in or beside it.",
        ),
    ] = None,
    drives: Drives = 0,
    furniture_scale: FurnitureScale = 1.0,
    size: SizeOption = None,
    model: Annotated[str | None, _start("the released model")] = None,
    cache: Annotated[
        Path | None,
        typer.Option(
            metavar="DIR", help="For vision features; runs may share it. Default: in --out."
        ),
    ] = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Stage 2: real questions, from public data sets or about your own recordings."""
    from onecanvas_ros.core.config import RELEASED_MODEL
    from onecanvas_ros.training.config import ADAPT, ADAPT_DEMO

    require_extra("train", "Training")
    bags = bags or []
    if questions and len(questions) != len(bags):
        raise typer.BadParameter("give one --questions for each --bag")
    if furniture_scale != 1 and not drives:
        raise typer.BadParameter("--furniture-scale applies to the drives of --sim; give that too")
    settings, changes = _settings(config, sets, model, size, default=RELEASED_MODEL)
    recipe = (ADAPT_DEMO if settings.model.name == "demo" else ADAPT).changed(changes)
    files = questions or [_questions_beside(each) for each in bags]
    found = _find(data, list(zip(bags, files, strict=True)), drives, settings)
    found = dataclasses.replace(found, furniture_scale=furniture_scale)
    if not (data or "steps" in changes):
        asked = sum(len(own) for _, own in found.bags) + 100 * drives
        steps = max(math.ceil(_EPOCHS * asked / recipe.batch), _MIN_STEPS)
        recipe = recipe.changed({"steps": min(steps, recipe.steps)})
    from onecanvas_ros.training.stages import train_adapt

    folders = out.expanduser(), cache and cache.expanduser()
    _report(train_adapt(found, settings, recipe, *folders), out, as_json)


def _add_views_stage(stage: str, summary: str, default: str) -> None:
    start = default or "none; give the run of the stage before"

    @app.command(stage, help=summary)
    def command(
        out: Out,
        data: Annotated[
            Path | None,
            typer.Option(
                metavar="DIR", help="Examples in OrthoMind-3D's layout. Default: generated."
            ),
        ] = None,
        size: SizeOption = None,
        model: Annotated[str | None, _start(start)] = None,
        config: ConfigFile = None,
        sets: Sets = None,
        as_json: Json = False,
    ) -> None:
        from onecanvas_ros.training.config import VIEWS
        from onecanvas_ros.training.runs import views_start

        require_extra("train", "Training")
        if not (model or size or default):
            raise typer.BadParameter("name the run of the stage before", param_hint="--model")
        settings, changes = _settings(config, sets, model or (None if size else default), size, "")
        known = views_start(settings.model)[1]
        inherited = {key: known[key] for key in known.keys() & {"max_grid"}}
        recipe = VIEWS[stage].changed({**inherited, **changes})
        from onecanvas_ros.training.three_view_data import find_examples

        examples = find_examples(stage, recipe, data and data.expanduser())
        _before_trl()
        from onecanvas_ros.training.three_view import train_views

        _report(train_views(*examples, settings.model, out.expanduser()), out, as_json)


_add_views_stage("oms", "Three-view stage 1: describe a picture's views.", BASES["4b"])
_add_views_stage("vgr", "Three-view stage 2: reason from the views to an answer.", "")
_add_views_stage("grpo", "Three-view stage 3: reinforcement learning with GRPO.", "")


@app.command()
def export(
    run: Annotated[Path, typer.Argument(metavar="RUN", help="The folder of a finished run.")],
    out: Annotated[Path, typer.Option(metavar="DIR", help="A new folder for the checkpoint.")],
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Merge a run, and those it builds on, into one checkpoint that the node loads."""
    from onecanvas_ros.training import runs

    settings, _ = _settings(config, sets, None, None, default="")
    runs.trained_model(run.expanduser(), settings.model)  # validate before importing PyTorch
    from onecanvas_ros.training.export import export as export_run

    stages = export_run(run.expanduser(), out.expanduser(), settings.model)
    if as_json:
        print_json({"model": str(out), "stages": stages})
    else:
        print(f"Wrote {out}. Score it with 'onecanvas eval ... --model {out}'.")


@app.command()
def demo(
    out: Annotated[
        Path | None, typer.Option(metavar="DIR", help="Default: demo-run, or demo-views-run.")
    ] = None,
    views: Annotated[bool, typer.Option("--views", help="Train demo-views instead.")] = False,
    share: Annotated[
        float, typer.Option(min=0.0001, max=100, help="Scales the number of steps and drives.")
    ] = 1.0,
    as_json: Json = False,
) -> None:
    """Train the demo checkpoint from scratch, on the simulator, into DIR/model."""
    require_extra("train", "Training")
    if math.isnan(share):
        raise typer.BadParameter("it must be a number", param_hint="--share")
    if views:
        _before_trl()
        from onecanvas_ros.training.demo.three_view import train_demo_views as train
    else:
        from onecanvas_ros.training.demo.recipe import train_demo as train

    folder = out or Path("demo-views-run" if views else "demo-run")
    model, stages = train(folder.expanduser(), share)
    if as_json:
        print_json({"model": str(model), "stages": stages})
    else:
        trial = "eval orthomind --out DIR" if views else "demo"
        print(f"Wrote {model}. Try it with 'onecanvas {trial} --model {model}'.")


@app.command()
def parser(
    out: Annotated[Path, typer.Option(metavar="DIR", help="The folder for the adapter.")],
    encoder: Annotated[
        str | None, typer.Option(metavar="NAME_OR_FOLDER", help="Default: all-MiniLM-L6-v2.")
    ] = None,
    steps: Annotated[int, typer.Option(min=1, help="Batches of 32 questions.")] = 9000,
    seed: Annotated[int, typer.Option(min=0, max=2**32, help="Random seed.")] = 0,
    as_json: Json = False,
) -> None:
    """Train the question parser of measured answers, on synthetic questions, on the CPU."""
    from onecanvas_ros.inference.questions.parser import DEFAULT_ENCODER, SHIPPED_ADAPTER
    from onecanvas_ros.training.question_parser.recipe import train_parser

    loss = train_parser(out.expanduser(), encoder or DEFAULT_ENCODER, steps, seed)
    if as_json:
        print_json({"adapter": str(out), "steps": steps, "loss": loss})
    else:
        print(f"Wrote {out}, with a loss of {loss:.3f}. To use it, copy it to {SHIPPED_ADAPTER}.")


def _settings(
    file: Path | None, sets: list[str] | None, model: str | None, size: Size | None, default: str
) -> tuple["Config", dict[str, Any]]:
    """The node's settings, and the `train.*` overrides."""
    from onecanvas_ros.core.config import Config

    if model and size:
        raise typer.BadParameter("give --model or --size, not both")
    given = given_settings(file, sets, BASES[size.value] if size else model)
    own = [key for key in given if key.startswith("train.")]
    changes = {key.removeprefix("train."): given.pop(key) for key in own}
    return Config.from_settings({**({"model.name": default} if default else {}), **given}), changes


def _find(
    root: Path | None, bags: list[tuple[Path, Path | None]], drives: int, settings: "Config"
) -> "Data":
    from onecanvas_ros.training.data import find_data

    if not (root or bags or drives):
        raise typer.BadParameter("give something to train on: --data, --bag or --sim")
    bags = [(bag.expanduser(), questions) for bag, questions in bags]
    return find_data(root and root.expanduser(), bags, drives, settings.model.image_size)


def _questions_beside(bag: Path) -> Path:
    from onecanvas_ros.datasets.questions import questions_beside

    if not (found := questions_beside(bag.expanduser())):
        raise typer.BadParameter(f"{bag} has no questions.jsonl in or beside it; give --questions")
    return found


def _report(stage: dict[str, Any], out: Path, as_json: bool) -> None:
    from accelerate import PartialState

    if not PartialState().is_main_process:
        return
    if as_json:
        print_json({"run": str(out), **stage})
        return
    print(f"Kept step {stage['step']} of {stage['train']['steps']} in {out}.")
    for name, value in stage["validation"].items():
        print(f"  validation {name:20} {value:8.2f}")
    print(f"Export it with 'onecanvas train export {out} --out DIR'.")


def _before_trl() -> None:
    """It imports bitsandbytes, which would ask the hub for a kernel."""
    from onecanvas_ros.model.loading import preimport_bitsandbytes

    preimport_bitsandbytes()
