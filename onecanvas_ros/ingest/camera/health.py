"""A camera's state in figures, and in plain words why its frames are not arriving."""

import math

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.camera.feed import CameraFeed
from onecanvas_ros.ingest.camera.stats import CameraStats
from onecanvas_ros.ingest.topic_discovery import CameraPlan

_SILENCE_S = 5.0


def camera_problem(plan: CameraPlan, tally: CameraStats, now_s: float) -> SensorError | None:
    counts = ", ".join(f"{tally.received[topic]} on {topic}" for topic in plan.topics)
    needed = [plan.rgb] if tally.estimating or not plan.depth else [plan.rgb, plan.depth]
    silent = [topic for topic in needed if not tally.received[topic]]
    if silent and (tally.received[plan.camera_info] or len(silent) < len(needed)):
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
        if (silence_s := now_s - tally.last_received_s[topic]) > _SILENCE_S:
            return SensorError(
                f"{topic} has been silent for {silence_s:.0f} s.",
                "Check the camera and its driver.",
            )
    if failure := tally.current_failure():
        return type(failure)(
            f"{failure.cause} (Messages: {counts}.)", failure.remedy, failure.reason
        )
    return None


def camera_figures(feed: CameraFeed, agreement: float | None) -> dict[str, object]:
    """Counts since the camera was found, and the newest measurements; None if there is none."""
    tally = feed.tally
    measured = {
        "pairing_gap_s": tally.pairing_gap_s,
        "tf_lag_s": tally.tf_lag_s,
        "valid_depth_share": tally.valid_depth_share,
        "geometry_agreement": math.nan if agreement is None else agreement,
    }
    return {
        "rgb": feed.plan.rgb,
        "depth": feed.plan.depth,
        "camera_info": feed.plan.camera_info,
        "frame": feed.frame,
        "encodings": feed.encodings,
        "received": tally.received[feed.plan.rgb],
        "paired": tally.paired,
        "depth_source": "estimated" if tally.estimating or not feed.plan.depth else "sensor",
        "kept": tally.kept,
        "estimated": tally.estimated,
        "skipped": tally.skipped,
        **{f"dropped_{reason}": count for reason, count in sorted(tally.drops.items())},
        **{name: None if math.isnan(each) else round(each, 4) for name, each in measured.items()},
    }
