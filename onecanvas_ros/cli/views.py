"""The `views` command."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from onecanvas_ros.cli.ask import OriginOption, Pose, given_origin
from onecanvas_ros.cli.options import ConfigFile, Json, Model, Sets, load_config, print_json
from onecanvas_ros.cli.sources import At, Source, check_out, replayed

if TYPE_CHECKING:
    from onecanvas_ros.views.measuring import MeasuredViews

_PICTURES = ".png", ".jpg", ".jpeg"
_SIGNS = ".#+?"  # for each State
_NAMES = "front", "left", "top"


def views(
    source: Source,
    out: Annotated[Path | None, typer.Option(metavar="FILE", help="A .png or .jpg.")] = None,
    region: Annotated[
        tuple[float, float, float, float, float, float] | None,
        typer.Option(
            metavar="X Y Z LENGTH WIDTH HEIGHT",
            help="Its centre in the fixed frame, and its size. Default: the nearest free-standing "
            "stack, or else the robot's surroundings.",
        ),
    ] = None,
    heading: Annotated[
        float, typer.Option(min=-6.3, max=6.3, help="Yaw of the region, in radians from +x.")
    ] = 0.0,
    box: Annotated[
        str | None,
        typer.Option(
            metavar="SIZE", help="Box size in metres: 0.3 or 0.6x0.4x0.3. Default: measured."
        ),
    ] = None,
    at: At = None,
    origin: OriginOption = None,
    pose: Pose = None,
    model: Model = None,
    config: ConfigFile = None,
    sets: Sets = None,
    as_json: Json = False,
) -> None:
    """Measure front, left and top views, and count a stack of boxes. Needs no weights."""
    from onecanvas_ros.memory import Memory
    from onecanvas_ros.memory.canvas.export import created
    from onecanvas_ros.model.checkpoint import read_layout
    from onecanvas_ros.views.measuring import checked_box, measure_views
    from onecanvas_ros.views.region import Region
    from onecanvas_ros.views.render import encode_views, summary

    if out and out.suffix.lower() not in _PICTURES:
        raise typer.BadParameter(f"it must end in {', '.join(_PICTURES)}", param_hint="--out")
    check_out(out, source)
    if heading and not region:
        raise typer.BadParameter("--heading goes with --region")
    chosen = Region(region[:3], region[3:], heading) if region else None
    box_m, fixed_origin = _sides(box), given_origin(origin, pose)
    checked_box(box_m)
    settings = load_config(config, sets, model)
    memory = Memory(settings, read_layout(settings.model))
    selection = replayed(source, memory, at, fixed_origin)
    measured = measure_views(memory.keyframes, selection.origin, chosen, box_m)
    if out:
        with created(out) as file:
            file.write(encode_views(measured, out.suffix.lower()))
    if as_json:
        print_json(_as_json(measured))
        return
    shown = measured.region
    numbers = " ".join(f"{each:.2f}" for each in (*shown.centre_m, *shown.size_m))
    print(f"From {measured.frames_used} frames: --region {numbers} --heading {shown.yaw_rad:.3f}")
    print(measured.text or _shares(measured))
    if measured.stack or region or box:
        print(f"{summary(measured)} {measured.note}".strip())
    elif any(each.estimated for each in memory.keyframes):
        print("The memory holds estimated depth, so lengths may be rough.")
    print(f"Wrote {out}." if out else "For a picture, add --out views.png.")


def _sides(box: str | None) -> list[float] | None:
    try:
        sides = None if box is None else [float(each) for each in box.lower().split("x")]
    except ValueError:
        raise typer.BadParameter("give metres, as 0.3 or 0.6x0.4x0.3", param_hint="--box") from None
    return sides * 3 if sides and len(sides) == 1 else sides


def _rows(states: Any) -> list[str]:
    return ["".join(_SIGNS[each] for each in row) for row in states.tolist()]


def _shares(measured: "MeasuredViews") -> str:
    from onecanvas_ros.views.projection import State

    lines = []
    for name in _NAMES:
        states = getattr(measured, name).state
        empty, unknown = ((states == each).mean() for each in (State.EMPTY, State.UNKNOWN))
        lines.append(
            f"{name.title()} view: {1 - empty - unknown:.0%} surface, {empty:.0%} empty, "
            f"{unknown:.0%} unknown."
        )
    return "\n".join(lines)


def _as_json(measured: "MeasuredViews") -> dict[str, Any]:
    stack, region = measured.stack, measured.region
    lines = measured.text.splitlines() if measured.text else [None] * 3
    return {
        **{
            name: {"rows": _rows(getattr(measured, name).state), "text": line}
            for name, line in zip(_NAMES, lines, strict=True)
        },
        "cell_size": measured.top.cell_m,
        "region": {"position": region.centre_m, "size": region.size_m, "heading": region.yaw_rad},
        "frames": measured.frames_used,
        "text": measured.text,
        "text_gives_count": bool(stack and stack.text_gives_count),
        "count": stack and stack.count,
        "count_range": measured.count_range,
        "box_size": stack and stack.box_m,
        "heights": stack and [each.T[:, ::-1].tolist() for each in (stack.lowest, stack.highest)],
        "note": measured.note,
    }
