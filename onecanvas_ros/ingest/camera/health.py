"""A camera's state in figures, and in plain words why its frames are not arriving."""

import math

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.camera.feed import CameraFeed
from onecanvas_ros.ingest.camera.stats import CameraStats
from onecanvas_ros.ingest.camera_plan import CameraPlan

_SILENCE_S = 5.0


def camera_problem(plan: CameraPlan, stats: CameraStats, now_s: float) -> SensorError | None:
    counts = ", ".join(f"{stats.received[topic]} on {topic}" for topic in plan.topics)
    needed = [plan.rgb]
    if plan.depth and not stats.estimating:  # of several clouds, one is enough
        needed.append(max(plan.depths, key=lambda each: stats.last_received_s.get(each, -math.inf)))
    silent = [topic for topic in needed if not stats.received[topic]]
    if silent and (stats.received[plan.camera_info] or len(silent) < len(needed)):
        return SensorError(
            f"No image arrives on {' or '.join(silent)}, though the camera's other messages do "
            f"({counts}).",
            "Enable that stream in the driver. Large images are also lost under best-effort QoS: "
            "make the publisher reliable, or set camera.transport=compressed.",
        )
    if silent:
        forced = plan.config.reliability == "reliable"
        return SensorError(
            f"Nothing has arrived on {' or '.join(silent)}.",
            "Check that the driver is streaming."
            + (" A best-effort publisher needs camera.reliability=auto." if forced else ""),
        )
    for topic in needed:
        if (silence_s := now_s - stats.last_received_s[topic]) > _SILENCE_S:
            return SensorError(
                f"{topic} has been silent for {silence_s:.0f} s.",
                "Check the camera and its driver.",
            )
    if failure := stats.current_failure():
        return type(failure)(
            f"{failure.cause} (Messages: {counts}.)", failure.remedy, failure.reason
        )
    return None


def camera_figures(feed: CameraFeed, agreement: float | None) -> dict[str, object]:
    """Counts since the camera was found, and the newest measurements; None if there is none."""
    stats = feed.stats
    measured = {
        "pairing_gap_s": stats.pairing_gap_s,
        "tf_lag_s": stats.tf_lag_s,
        "valid_depth_share": stats.valid_depth_share,
        "geometry_agreement": math.nan if agreement is None else agreement,
    }
    return {
        "rgb": feed.plan.rgb,
        "depth": ", ".join(feed.plan.depths),
        "camera_info": feed.plan.camera_info,
        "frame": feed.frame,
        "encodings": feed.encodings,
        "received": stats.received[feed.plan.rgb],
        "paired": stats.paired,
        "depth_source": "estimated" if stats.estimating or not feed.plan.depth else "sensor",
        "correction": feed.correction.as_settings(feed.plan.config),
        "kept": stats.kept,
        "estimated": stats.estimated,
        "skipped": stats.skipped,
        **{f"dropped_{reason}": count for reason, count in sorted(stats.drops.items())},
        **{name: None if math.isnan(each) else round(each, 4) for name, each in measured.items()},
    }
