"""Chooses the camera, TF and pose topics from those that a robot or a recording offers."""

import posixpath
from collections.abc import Container, Mapping, Sequence
from dataclasses import replace

from onecanvas_ros.core import limits
from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest import topic_names
from onecanvas_ros.ingest.camera_offer import TRANSPORT, Offer, is_of_robot, tf_topics
from onecanvas_ros.ingest.camera_plan import NO_DEPTH, CameraPlan, absolute
from onecanvas_ros.ingest.messages import (
    ODOMETRY,
    POSE_TYPES,
)

_LOCATING = {"preset", "namespace", "rgb", "depth"}


def plan_cameras(
    config: Config, types: Mapping[str, str], encodings: Mapping[str, str], scope: str = "/"
) -> tuple[CameraPlan, ...]:
    """The configured cameras, or else every colour and depth pair, or else every colour stream.

    Args:
        types: the message type of each absolute topic name.
        encodings: those of any image topics that have been looked into; names decide the rest.
        scope: the namespace that is searched, and that relative names are under.
    """
    offer = Offer(types, encodings, scope, config.depth.fallback)
    named = config.named_cameras()
    # An entry that says where its camera is replaces the search; any other tunes a camera found.
    located = [name for name, own in config.cameras.items() if own.model_fields_set & _LOCATING]
    plans, missing = [], []
    for name in located or [""]:
        try:
            plans += offer.cameras(named.get(name, config.camera), name)
        except SensorError as error:
            missing.append(error)
    if not plans:
        raise missing[0]
    for index, plan in enumerate(plans):
        if plan.name in named and plan.name not in located:
            streams = {"rgb": TRANSPORT.sub("", plan.rgb)}
            if not plan.clouds:
                streams["depth"] = TRANSPORT.sub("", plan.depth) or NO_DEPTH
            plans[index] = offer.cameras(named[plan.name].model_copy(update=streams), plan.name)[0]
    plans = _of_one_robot(plans, config, types)
    if len(plans) > limits.CAMERAS:
        raise SensorError(
            f"There are {len(plans)} cameras, over the limit of {limits.CAMERAS}.",
            "Choose among them with camera.namespace or cameras.NAME.",
        )
    return tuple(replace(each, is_named=len(plans) > 1 or bool(config.cameras)) for each in plans)


def _of_one_robot(
    plans: list[CameraPlan], config: Config, types: Mapping[str, str]
) -> list[CameraPlan]:
    """Robots with TF topics of their own use the same frame names, so one's poses fit any."""
    topics = [max(_tf_topics_above([each], types), key=len, default="") for each in plans]
    if len(set(topics) - {""}) < 2:
        return plans
    chosen = absolute(config.frames.tf_topic)
    if chosen in topics:
        return [plan for plan, topic in zip(plans, topics, strict=True) if topic == chosen]
    if config.frames.tf_topic:
        return plans
    robots = sorted({posixpath.dirname(each) for each in topics if each})
    raise SensorError(
        f"The cameras are of several robots, each with its own TF: {', '.join(robots)}.",
        f"Choose one with camera.namespace, such as camera.namespace={robots[-1]}.",
    )


def _tf_topics_above(cameras: Sequence[CameraPlan], types: Mapping[str, str]) -> list[str]:
    """Those whose namespace holds all these cameras."""
    return [
        name
        for name in tf_topics(types)
        if name.endswith("/tf") and all(plan.rgb.startswith(name[:-2]) for plan in cameras)
    ]


def with_lost_depth(
    plans: Sequence[CameraPlan],
    earlier: Sequence[CameraPlan],
    config: Config,
    offered: Container[str],
) -> tuple[CameraPlan, ...]:
    """A camera whose depth has ceased to be published stays as it was, to wait for it."""
    paired = {each.rgb for each in plans if each.depth}
    lost = [
        each
        for each in earlier
        if each.depth
        and each.depth not in offered
        and each.rgb in offered
        and each.rgb not in paired
    ]
    if not lost:
        return tuple(plans)
    # Nor does the loss make cameras of the colour streams that were ignored until now.
    wanted = {each.name for each in earlier} | config.cameras.keys()
    kept = [each for each in plans if each.depth or each.name in wanted]
    return tuple({each.name: each for each in (*kept, *lost)}.values())


def plan_tf(config: Config, types: Mapping[str, str], cameras: Sequence[CameraPlan]) -> str:
    """The TF topic: the one in the cameras' own namespace, else the only one, else /tf."""
    if config.frames.tf_topic:
        return absolute(config.frames.tf_topic)
    offered = tf_topics(types)
    if own := _tf_topics_above(cameras, types):
        return max(own, key=len) if cameras else min(own, key=len)
    return offered[0] if len(offered) == 1 else "/tf"


def plan_poses(
    config: Config, types: Mapping[str, str], cameras: Sequence[CameraPlan], scope: str = "/"
) -> dict[str, tuple[int, ...]]:
    """The topics that may give the robot's poses where TF does not, with the merit of each."""
    if given := config.frames.pose_topic:
        return {} if given == "none" else {absolute(given, scope): ()}
    return {
        topic: topic_names.pose_merit(camera.rgb, topic, kind == ODOMETRY)
        for camera in cameras[:1]
        for topic, kind in types.items()
        if kind in POSE_TYPES
        and topic.startswith(scope)
        and topic_names.is_robot_pose(topic, kind == ODOMETRY)
        and is_of_robot(topic, camera.rgb, types)
    }


def plan_probes(
    config: Config, types: Mapping[str, str], encodings: Mapping[str, str], scope: str
) -> list[str]:
    """The live image topics of which one message would tell whether they are colour or depth."""
    cameras = config.named_cameras().values() or [config.camera]
    if all(each.rgb and each.depth for each in cameras):
        return []
    return Offer(types, encodings, scope, False).unseen(config.camera)
