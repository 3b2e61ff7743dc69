"""The `fetch` command: the one way to download models beforehand, and to update them."""

from collections.abc import Callable
from typing import TYPE_CHECKING, Annotated

import typer

from onecanvas_ros.cli.options import ConfigFile, Json, Model, Sets, load_config, print_json
from onecanvas_ros.core.errors import DownloadError

if TYPE_CHECKING:
    from onecanvas_ros.core.config import Config
    from onecanvas_ros.model.hub import Source


def fetch(
    names: Annotated[
        list[str] | None,
        typer.Argument(metavar="[NAME]...", help="Default: every model of the node's settings."),
    ] = None,
    update: Annotated[
        bool, typer.Option("--update", help="Change to the hub's newest weights.")
    ] = False,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Download the models, so that the robot needs no network."""
    from onecanvas_ros.core.atomic_io import writing
    from onecanvas_ros.model import hub

    settings = load_config(config, sets, model)
    sources: dict[str, Source] = {}
    before: dict[str, Source | None] = {}

    def exact(name: str) -> str:
        """Get a model's small files, and name their very commit."""
        if name not in sources:
            before[name] = held = hub.cached(name)
            if held:
                held.fetch_weights()  # pins it, so that a failed update leaves it in use
            sources[name] = hub.newest(name) if update else hub.locate(name)
        return sources[name].label if sources[name].repository else name

    if names:
        for name in names:
            exact(name)
    else:
        _check_models(settings, exact)
    for source in sources.values():
        source.download_weights()
    # Only now, since adapters must change together with their base.
    for source in sources.values():
        with writing(source.folder):
            source.pin()

    found = [
        {"name": name, "copy": each.label, "bytes": each.weight_bytes, "new": each != before[name]}
        for name, each in sources.items()
    ]
    if as_json:
        print_json(found)
        return
    for name, each in sources.items():
        state = "kept" if each == before[name] else "updated" if before[name] else "fetched"
        print(f"{state:8} {each.weight_bytes / 1e9:6.2f} GB  {each.label}")


def _check_models(config: "Config", exact: Callable[[str], str]) -> None:
    """Pass each model that a node may load to `exact`, and refuse any that it could not."""
    from onecanvas_ros.depth.checkpoints import chosen, read_depth_checkpoint
    from onecanvas_ros.model.checkpoint import read_checkpoint, read_views_checkpoint
    from onecanvas_ros.objects.detectors import detector_name
    from onecanvas_ros.objects.networks import read_config

    if not config.model.is_none:
        name, *adapters = map(exact, (config.model.name, *config.model.adapters))
        read_checkpoint(config.model.model_copy(update={"name": name, "adapters": adapters}))
    if config.views.model:
        read_views_checkpoint(exact(config.views.model))
    exact(config.query.parser)
    _, detector = read_config(exact(detector_name(config)), "locate.model")
    if detector.model_type in ("owlv2", "owlvit"):
        for name in (config.locate.classifier, config.locate.segmenter):
            if name.lower() != "none":
                exact(name)
    if config.depth.fallback:
        try:
            depth = read_depth_checkpoint(exact(chosen(config.depth.model)))
        except DownloadError as error:
            remedy = "If your camera measures depth, --set depth.fallback=false leaves it out."
            raise DownloadError(error.cause, f"{error.remedy} {remedy}") from error
        if depth.kind == "multi_view":
            read_depth_checkpoint(exact(chosen(config.depth.metric_model)), "depth.metric_model")
