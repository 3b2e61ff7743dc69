"""The state of ingest in figures and sentences, for the node's diagnostics and its clients."""

from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any

from onecanvas_ros.core.errors import OneCanvasError
from onecanvas_ros.core.records import Origin, depth_source
from onecanvas_ros.ingest.camera.health import camera_figures, camera_problem
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.seen import seen_by_bearing

_ENDED_NS = 10**9  # by which a recording's clock may run on after its last image or pose


@dataclass
class Status:
    """`counts` are running totals, to be shown as rates."""

    values: dict[str, object]
    counts: dict[str, int] = field(default_factory=dict)
    error: str = ""
    warning: str = ""


def statuses(ingest: Ingest, stamp_ns: int, now_s: float) -> dict[str, Status]:
    paused_s = now_s - ingest.fed_s if _has_ended(ingest, stamp_ns) else 0.0
    now_s -= paused_s
    memory = _memory(ingest, stamp_ns, now_s)
    memory.values["paused_s"] = round(paused_s)
    return {
        "memory": memory,
        "depth": _depth(ingest),
        **{f"camera {name}": _camera(ingest, name, now_s) for name in ingest.cameras},
    }


def summary(ingest: Ingest, stamp_ns: int, now_s: float) -> dict[str, Any]:
    """Whether a query from the robot would be answered, in JSON's types."""
    try:
        state = summary_of_memory(ingest.memory, ingest.usable_origin(stamp_ns, now_s), stamp_ns)
        now_s = ingest.fed_s if _has_ended(ingest, stamp_ns) else now_s
        state["problems"] = [each.as_json() for each in ingest.problems(now_s)]
    except OneCanvasError as error:
        state = not_ready(error) | {"frames": len(ingest.memory.keyframes)}
    warnings = [*ingest.notices, *ingest.geometry.doubts(unchecked=False)]
    return state | {
        "fixed_frame": ingest.fixed_frame,
        "cameras": [*ingest.cameras],
        "warnings": warnings,
    }


def summary_of_memory(memory: Memory, robot: Origin, stamp_ns: int) -> dict[str, Any]:
    return {
        "ready": True,
        "problems": [],
        "model": memory.config.model.name,
        "now": stamp_ns / 1e9,
        "robot": robot.as_json(),
        "fixed_frame": memory.place.fixed_frame,
        "frames": len(memory.keyframes),
        "newest_frame_age_s": max(stamp_ns - memory.seen_ns, 0) / 1e9,
        "seen_share": float(seen_by_bearing(memory.keyframes, robot).mean()),
        "depth_source": depth_source(memory.keyframes),
        "geometry_checked": memory.place.geometry_checked,
    }


def not_ready(error: OneCanvasError) -> dict[str, Any]:
    return {"ready": False, "problems": [error.as_json()]}


def _has_ended(ingest: Ingest, stamp_ns: int) -> bool:
    """When a recording has ended, the sensors' time stands still, and so no camera is late."""
    return 0 < ingest.newest_ns() > stamp_ns - _ENDED_NS


def joined(sentences: Iterable[object]) -> str:
    return " ".join(str(each) for each in sentences if each)


def _memory(ingest: Ingest, stamp_ns: int, now_s: float) -> Status:
    memory = ingest.memory
    values = {
        "keyframes": len(memory.keyframes),
        "estimated_keyframes": sum(each.estimated for each in memory.keyframes),
        "stored_mb": round(memory.size_bytes / 1e6),
        "budget_mb": ingest.config.memory.budget_mb,
        "fixed_frame": ingest.fixed_frame,
        "pose_topic": chosen.topic if (chosen := ingest.poses.topics.chosen) else "",
        "tf_refused": ingest.tf_stats.drops.total(),
        "time_rewinds": ingest.rewinds,
        "odometry_jumps": ingest.jumps,
        "set_aside_keyframes": len(ingest.geometry.aside),
        "geometry_breaks": ingest.geometry.break_count,
        "geometry_checked": int(memory.place.geometry_checked),
        "map_corrections": ingest.mapping.corrections,
    }
    errors: list[object] = [ingest.geometry.fault, *ingest.problems(now_s)]
    try:
        if memory.keyframes:
            ingest.robot_origin(stamp_ns, now_s)
    except OneCanvasError as lost:
        errors.append(lost)
    warnings = *ingest.notices, *ingest.geometry.doubts(unchecked=False)
    counts = {"tf_hz": ingest.tf_stats.received[ingest.tf_topics[0]]}
    return Status(values, counts, joined(errors), joined(warnings))


def _depth(ingest: Ingest) -> Status:
    estimation, state, warning = ingest.estimation, "ready", ""
    estimator = estimation.fallback.estimator
    if not ingest.config.depth.fallback:
        state = "off"
    elif estimation.failure:
        state, warning = "unavailable", f"Depth cannot be estimated. {estimation.failure}"
    elif not estimation.ready:
        state, warning = "loading", "The depth model is being fetched and loaded."
    values = {
        "fallback": state,
        "model": estimator.label if estimator else "",
        "waiting": estimation.waiting(),
        "estimate_s": round(estimation.took_s, 3),
    }
    return Status(values, warning=warning)


def _camera(ingest: Ingest, name: str, now_s: float) -> Status:
    feed = ingest.cameras[name]
    plan, stats = feed.plan, feed.stats
    counts = {
        "rgb_hz": stats.received[plan.rgb],
        "depth_hz": stats.received[plan.depth],
        "camera_info_hz": stats.received[plan.camera_info],
        "paired_hz": stats.paired,
    }
    status = Status(camera_figures(feed, ingest.geometry.agreement(name)), counts)
    status.error = joined([camera_problem(plan, stats, now_s)])
    if corrected := ingest.geometry.corrected.get(name):
        status.warning = str(corrected)
    if stats.estimating:
        status.values["scale_factor"] = round(ingest.estimation.fallback.factors.get(name, 1.0), 3)
        status.warning = f"{feed.missing_depth()}, so depth is estimated." if plan.depth else ""
    return status
