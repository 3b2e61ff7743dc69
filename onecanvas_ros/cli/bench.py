"""The `bench` command."""

from enum import Enum
from typing import Annotated

import typer

from onecanvas_ros.cli.options import (
    ConfigFile,
    Json,
    Model,
    Sets,
    load_config,
    print_json,
    progress,
    require_ros,
)
from onecanvas_ros.core.extras import require_extra


class Case(str, Enum):
    answers = "answers"
    ingest = "ingest"
    replay = "replay"
    memory = "memory"
    geometry = "geometry"
    evaluation = "eval"
    training = "training"
    ablations = "ablations"
    options = "options"
    perplexity = "perplexity"
    presence = "presence"
    depth = "depth"
    orthomind = "orthomind"
    views = "views"
    locate = "locate"
    changes = "changes"
    moving = "moving"
    display = "display"
    services = "services"
    soak = "soak"


class Shape(str, Enum):
    large = "8b"
    medium = "2b"
    small = "small"


class CameraSize(str, Enum):
    vga = "640x480"
    hd = "1280x720"


def bench(
    case: Annotated[
        Case,
        typer.Argument(
            help="answers: latency against the stock pipeline. ingest: the node at 30 Hz. "
            "replay: a short and a long bag, which takes 9 GB of temporary disk by default. "
            "memory: the two policies on simulated drives. "
            "geometry: wrong answers on drives with random faults, and false alarms without. "
            "eval: a benchmark run against the stock pipeline, and with 10x the questions. "
            "training: the curriculum's speed, and packed against single questions. "
            "ablations: a model's score on simulated drives, with geometry ablations. "
            "options: that score with each quantization and with token budgets. "
            "perplexity: what each quantization costs a small language model with real weights. "
            "presence: how often present and absent objects get 'not seen'. "
            "depth: the node while it estimates depth, and the refinement of scale. "
            "orthomind: generating 50,000 samples. "
            "views: exact counts of simulated stacks. "
            "locate: objects and goals on simulated drives, and the time of a repeated request. "
            "changes: how many moved, added and removed things are reported. "
            "moving: a driving robot's sizes and counts, with and without its last canvas. "
            "display: the RViz topics, with and without subscribers. "
            "services: each service's latency, with a full memory and a 30 Hz camera. "
            "soak: lost answers and resource leaks, under a looping bag and mixed clients."
        ),
    ] = Case.answers,
    shape: Annotated[
        Shape | None,
        typer.Option(help="For answers, eval, training and moving: random weights of this shape."),
    ] = None,
    repeats: Annotated[
        int,
        typer.Option(
            min=1, help="Rounds, seeds, stock questions of eval, or passages of perplexity."
        ),
    ] = 3,
    camera_size: Annotated[
        CameraSize, typer.Option(help="For ingest, services, replay and depth.")
    ] = CameraSize.vga,
    seconds: Annotated[
        float,
        typer.Option(min=1, max=3600, help="Duration of a phase, short bag or soak."),
    ] = 20.0,
    seed: Annotated[int, typer.Option(min=0, help="The first of --repeats seeds.")] = 1000,
    hours: Annotated[
        int, typer.Option(min=0, max=24, help="For memory: also a run of this many hours.")
    ] = 0,
    scenes: Annotated[
        int, typer.Option(min=0, max=100, help="For eval: also time N and 10 x N scenes.")
    ] = 1,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Benchmark speed and accuracy on synthetic rooms."""
    from onecanvas_ros.core.config.loader import flatten

    if shape and (model or case not in (Case.answers, Case.evaluation, Case.training, Case.moving)):
        raise typer.BadParameter(
            "--shape replaces --model, and only for answers, eval, training or moving"
        )
    if case in (Case.ingest, Case.depth, Case.display, Case.services, Case.soak):
        require_ros()
    if case is Case.training:
        require_extra("train", "The training benchmark")
    settings = load_config(config, sets, model)
    width, height = map(int, camera_size.value.split("x"))
    shaped, seeds = shape.value if shape else None, range(seed, seed + repeats)
    if case is Case.answers:
        from onecanvas_ros.bench.latency import time_answers

        results = time_answers(settings, shaped, repeats)
    elif case is Case.evaluation:
        from onecanvas_ros.bench.evaluation import time_evaluation

        results = time_evaluation(settings, shaped, repeats, scenes)
    elif case is Case.memory:
        from onecanvas_ros.bench.memory import score_memory

        results = score_memory(settings, seeds, hours)
    elif case is Case.geometry:
        from onecanvas_ros.bench.geometry import score_geometry

        with progress("Driving") as show:
            results = score_geometry(settings, seeds, show)
    elif case is Case.training:
        from onecanvas_ros.bench.training import time_training

        results = time_training(settings, shaped, repeats)
    elif case is Case.ablations:
        from onecanvas_ros.bench.ablations import score_ablations

        results = score_ablations(settings, seeds)
    elif case is Case.options:
        from onecanvas_ros.bench.ablations import score_options

        results = score_options(settings, seeds)
    elif case is Case.perplexity:
        from onecanvas_ros.model.perplexity import REFERENCE, score_quantizations

        results = score_quantizations(model or REFERENCE, settings.model, repeats)
    elif case is Case.presence:
        from onecanvas_ros.bench.presence import score_presence

        results = score_presence(settings, seeds)
    elif case is Case.orthomind:
        from onecanvas_ros.bench.views import time_generation

        results = time_generation()
    elif case is Case.views:
        from onecanvas_ros.bench.views import score_counts

        results = score_counts(settings, seeds)
    elif case is Case.locate:
        from onecanvas_ros.bench.locate import score_locating

        results = score_locating(settings, seeds)
    elif case is Case.changes:
        from onecanvas_ros.bench.changes import score_changes

        results = score_changes(settings, seeds)
    elif case is Case.moving:
        from onecanvas_ros.bench.moving import score_moving

        results = score_moving(settings, shaped, seeds, seconds)
    elif case is Case.display:
        from onecanvas_ros.bench.rviz import time_display

        results = time_display(settings, seed, seconds)
    elif case is Case.depth:
        from onecanvas_ros.bench.depth import time_depth

        results = time_depth(settings, width, height, seconds, seeds)
    elif case is Case.services:
        from onecanvas_ros.bench.services import time_services

        results = time_services(settings, width, height, seconds)
    elif case is Case.soak:
        from onecanvas_ros.bench.soak import soak

        with progress("Soaking") as show:
            results = soak(settings, seed, seconds, show)
    elif case is Case.replay:
        from onecanvas_ros.bench.replay import time_replay

        results = time_replay(settings, width, height, seconds)
    else:
        from onecanvas_ros.bench.ingest import time_ingest

        results = time_ingest(settings, width, height, seconds)
    if as_json:
        print_json(results)
        return
    for key, value in flatten(results):
        print(f"{key:40} {round(value, 4) if isinstance(value, float) else value}")
