"""Puts a camera's fault, if its evidence holds one, into a cause and a remedy."""

import math

from onecanvas_ros.core.errors import GeometryError
from onecanvas_ros.ingest.camera.correction import Correction
from onecanvas_ros.ingest.camera.feed import CameraFeed
from onecanvas_ros.ingest.geometry import causes
from onecanvas_ros.ingest.geometry.evidence import Evidence
from onecanvas_ros.ingest.geometry.trail import Motion
from onecanvas_ros.ingest.tf.level import tilted_world
from onecanvas_ros.ingest.tf.poses import Poses

_MOVE_ON = "Drive and turn the robot a little, so that its views can tell."


def refusal(evidence: Evidence, feed: CameraFeed, poses: Poses) -> GeometryError | None:
    fault = (
        _explained(evidence, feed)
        or _of_the_world(evidence, poses)
        or _of_the_axes(evidence, feed, poses)
        or _of_the_floor(evidence, feed)
        or _unexplained(evidence, feed.plan.name)
    )
    return fault and feed.plan.addressed(fault)


def _settings(feed: CameraFeed, further: Correction) -> str:
    return feed.correction.then(further).as_settings(feed.plan.config)


def _explained(evidence: Evidence, feed: CameraFeed) -> GeometryError | None:
    if not (found := evidence.explanation):
        return None
    best, cause = found.suspects[0], f"The views of the camera {feed.plan.name!r} disagree."
    if not found.is_clear:
        likely = ", or that ".join(map(str, found.suspects[:3]))
        return GeometryError(f"{cause} It may be that {likely}.", _MOVE_ON)
    remedy = best.cause.remedy
    if best.cause is causes.SCALE and evidence.floor.was_at_base:
        return GeometryError(
            f"{cause} The floor shows its depth to be right, so most likely the odometry gives "
            f"about {math.exp(best.value):.2g} times the true distance.",
            "Correct the odometry's wheel size or scale.",
        )
    if found.correction:
        tried = _settings(feed, found.correction)
        remedy += f" If the odometry is right, set {tried}, under which these views agree."
    return GeometryError(f"{cause} Most likely {best}.", remedy)


def _of_the_world(evidence: Evidence, poses: Poses) -> GeometryError | None:
    if evidence.awaited:  # in a tilted world, views would still agree
        return None
    if (up := evidence.axes.world_up) is not None:
        by = "the axis about which the camera turns shows"
        return tilted_world(poses.buffer, poses.fixed, up, by)
    if evidence.floor.world_up:
        up, view = evidence.floor.world_up
        up = (poses.fixed_from_odom @ view.pose)[:3, :3] @ up
        return tilted_world(poses.buffer, poses.fixed, up, "the floor and the walls show")
    return None


def _of_the_axes(evidence: Evidence, feed: CameraFeed, poses: Poses) -> GeometryError | None:
    if not evidence.axes.points_up:
        return None
    cause = (
        f"The z axis of {feed.frame!r}, the frame of {feed.plan.rgb}, points up. Either it is a "
        "body frame (x forward), or the camera faces the ceiling"
    )
    if poses.has_base(feed.frame):
        remedy = "Set camera.axes=body for the first, or camera.axes=optical for the second."
        return GeometryError(f"{cause}.", remedy)
    return GeometryError(f"{cause}, or {poses.fixed!r} is tilted.", _MOVE_ON)


def _of_the_floor(evidence: Evidence, feed: CameraFeed) -> GeometryError | None:
    name, view = feed.plan.name, evidence.floor.misplaced
    if view and view.floor and view.base:
        seen_m, base_m = view.floor.below_camera_m, view.base.below_camera_m
        remedy = "Drive the robot half a metre, so that its views can tell."
        if Motion.DRIVE in evidence.proven:
            remedy = "Driving shows the scale to be right, so check the rest."
        elif view.surface.up[1] < -0.3:  # else what looks level may be a wall
            tried = _settings(feed, Correction(depth_scale=causes.usual_unit(base_m / seen_m)))
            remedy += f" If it is the depth, {tried or 'the default'} puts the floor at the base."
        if seen_m > base_m:
            remedy += " If the base frame is that high, set depth.base_height_m."
        return GeometryError(
            f"The camera {name!r} sees the floor {abs(seen_m - base_m):.2f} m "
            f"{'under' if seen_m > base_m else 'above'} the robot's base. Either its depth has "
            f"{seen_m / base_m:.2g} times the true scale, or an offset, or its mounting in TF is "
            "wrong.",
            remedy,
        )
    if evidence.floor.mount_tilt and not evidence.awaited:
        return GeometryError(
            f"The camera {name!r} sees the floor tilted, and levelling it did not make its views "
            "agree.",
            "Check its mounting in TF, and its stamps against the clock of TF.",
        )
    if evidence.floor.slope_rad:
        return GeometryError(
            f"The camera {name!r} sees the floor slope against the walls in every direction, by "
            f"{math.degrees(evidence.floor.slope_rad):.0f}°, so its depth is distorted.",
            "Check its calibration, and its depth against a tape measure at 1 m and at 3 m.",
        )
    return None


def _unexplained(evidence: Evidence, name: str) -> GeometryError | None:
    if evidence.is_lasting:
        return GeometryError(
            f"The views of the camera {name!r} keep contradicting each other, and no single usual "
            "mistake in its depth, mounting, stamps or odometry explains it.",
            "View the depth cloud in RViz, in the fixed frame, while the robot moves.",
        )
    if evidence.awaited and sum(each.breaks for each in evidence.trail.views[-4:]) >= 3:
        return GeometryError(
            f"What the camera {name!r} sees keeps changing in a way that odometry does not account "
            "for: the odometry has stopped, or the robot is being carried.",
            "Check that its pose in TF follows the robot.",
        )
    if evidence.awaited:
        return GeometryError(
            f"What the camera {name!r} sees has just changed in a way that odometry does not "
            "account for: the robot was carried, its wheels slipped, the camera was knocked, or "
            "the odometry has stopped.",
            "Ask again in a second." if evidence.awaited == Motion.LOOK else _MOVE_ON,
        )
    return None
