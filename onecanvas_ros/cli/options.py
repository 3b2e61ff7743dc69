"""Options and output that several commands share."""

import importlib
import json
import logging
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from enum import Enum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, cast

import typer

from onecanvas_ros.core.errors import OneCanvasError

if TYPE_CHECKING:
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.core.records import Method

_log = logging.getLogger(__name__)
LOG_EVERY_S = 15.0

Model = Annotated[
    str | None,
    typer.Option(
        "--model",
        metavar="NAME_OR_FOLDER",
        help="Default: the released 8B model. 'none' measures answers, without a GPU.",
    ),
]
ConfigFile = Annotated[
    Path | None, typer.Option("--config", metavar="FILE", help="The node's YAML settings.")
]
Sets = Annotated[
    list[str] | None,
    typer.Option("--set", metavar="KEY=VALUE", help="One setting; 'onecanvas config' lists them."),
]


class MethodName(str, Enum):
    canvas = "canvas"
    measured = "measured"
    auto = "auto"
    three_view = "three-view"


MethodOption = Annotated[
    MethodName | None,
    typer.Option(
        "--method",
        help="canvas asks the model, and is the default if there is one. measured uses depth and "
        "a detector. auto measures where the evidence is strong, or else asks the model. "
        "three-view reasons from the newest image, with the --model given.",
    ),
]
NodeName = Annotated[str, typer.Option("--node", metavar="NAME", help="The running node.")]
Json = Annotated[bool, typer.Option("--json", help="Print one JSON value and nothing else.")]


def given_settings(
    file: Path | None,
    sets: list[str] | None,
    model: str | None,
    method: MethodName | None = None,
) -> dict[str, Any]:
    """The file's settings, overridden by --set and then by --model."""
    from onecanvas_ros.core.config.loader import read_assignment, read_yaml

    settings = read_yaml(file.expanduser()) if file else {}
    settings.update(read_assignment(each) for each in sets or [])
    key = "views.model" if method is MethodName.three_view else "model.name"
    return settings if model is None else {**settings, key: model}


def load_config(
    file: Path | None,
    sets: list[str] | None,
    model: str | None,
    method: MethodName | None = None,
) -> "Config":
    from onecanvas_ros.core.config import Config

    return Config.from_settings(given_settings(file, sets, model, method))


def with_cache(config: "Config") -> "Config":
    """For a command that searches a recording, which is likely to be searched again."""
    return type(config).from_settings({"locate.cache_mb": 2000, **config.settings()})


def method_of(name: MethodName | None) -> "Method":
    return cast("Method", (name or MethodName.canvas).name)


def chosen_method(name: MethodName | None, config: "Config") -> "Method":
    if name is MethodName.canvas and config.model.is_none:
        raise typer.BadParameter("canvas needs a model, and it is none", param_hint="--method")
    return config.method(method_of(name))


def print_json(value: object) -> None:
    print(json.dumps(value, indent=2, allow_nan=False))


@contextmanager
def progress(what: str) -> Iterator[Callable[[float], None]]:
    """Yields a callback for the fraction done: a bar on a terminal, else periodic log lines."""
    from tqdm import tqdm

    layout = "{l_bar}{bar}| {remaining} left"
    with tqdm(desc=what, total=100, bar_format=layout, leave=False, disable=None, delay=1) as bar:
        logged_s = time.monotonic()

        def show(share: float) -> None:
            nonlocal logged_s
            bar.update(int(100 * min(share, 1)) - bar.n)
            if bar.disable and time.monotonic() - logged_s > LOG_EVERY_S:
                logged_s = time.monotonic()
                _log.info("%s: %.0f%%", what, 100 * min(share, 1))

        yield show


def require_ros() -> None:
    try:
        for module in ("rclpy", "tf2_msgs.msg", "onecanvas_ros.action"):
            importlib.import_module(module)
    except ImportError as error:
        raise OneCanvasError(
            f"This needs ROS 2 and the package's interfaces ({error}).",
            "Source a colcon workspace with it, or run 'make setup' and use .venv/bin/onecanvas.",
        ) from error
