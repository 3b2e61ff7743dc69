"""Plays a recording to a node that runs elsewhere."""

import dataclasses
import logging
import posixpath
import time
from collections.abc import Callable, Iterator
from pathlib import Path

from onecanvas_ros.core.config.loader import NODE_NAME
from onecanvas_ros.core.errors import RecordingError
from onecanvas_ros.ingest.bag import Recording
from onecanvas_ros.ingest.messages import IMAGE_TYPES, INPUT_TYPES, ODOMETRY, POSE_TYPES, Packet
from onecanvas_ros.ros.main import ros_context
from onecanvas_ros.ros.subscriptions import message_class
from onecanvas_ros.ros.tools.player import Player

_log = logging.getLogger(__name__)
_SETTLE_S = 1.5  # for the node's other subscriptions at the start, and the last messages at the end


def play_to_node(
    source: Path, rate: float, ros_arguments: list[str], on_progress: Callable[[float], None]
) -> None:
    """Only what sensors and odometry send is published, so a recorded command moves nothing."""
    with Recording(source) as recording, ros_context(ros_arguments):
        types = {topic: kind for topic, kind in recording.types.items() if kind in INPUT_TYPES}
        images = [topic for topic, kind in types.items() if kind in IMAGE_TYPES]
        if not images:
            raise RecordingError(
                f"{source} holds no image.",
                "Record colour, depth, camera_info, /tf and /tf_static.",
            )
        player = Player("onecanvas_player")
        if any(message_class(types[each]) for each in images):  # else offering names what it lacks
            images = [each for each in images if message_class(types[each])]
            types = {topic: kind for topic, kind in types.items() if message_class(kind)}
        names = {topic: _harmless(topic, kind) for topic, kind in types.items()}
        player.offer({names[topic]: kind for topic, kind in types.items()})
        player.offer_clock(recording.start_ns)
        # The model may take minutes to load, and the recording's start would be lost.
        _log.info(
            "Waiting for the node to listen to a camera. If it is ready and does not, "
            "'onecanvas doctor' on the recording says why."
        )
        while not any(
            each.node_name == NODE_NAME
            for topic in images
            for each in player.node.get_subscriptions_info_by_topic(topic)
        ):
            time.sleep(0.2)
        time.sleep(_SETTLE_S)

        def packets() -> Iterator[tuple[float, Packet]]:
            for elapsed_s, packet in recording.packets(types):
                on_progress(elapsed_s / max(recording.duration_s, 1e-9))
                yield elapsed_s, dataclasses.replace(packet, topic=names[packet.topic])

        _log.info("Playing %.0f s of %s at %gx", recording.duration_s, source, rate)
        player.play(packets(), rate)
        time.sleep(_SETTLE_S)
        _log.info("The recording has ended. The node answers as of its last moment.")
        player.node.destroy_node()


def _harmless(topic: str, msgtype: str) -> str:
    """A bare pose may be a goal, so it gets a name to which no controller listens."""
    if msgtype == ODOMETRY or msgtype not in POSE_TYPES:
        return topic
    return posixpath.join(posixpath.dirname(topic), f"replayed_{posixpath.basename(topic)}")
