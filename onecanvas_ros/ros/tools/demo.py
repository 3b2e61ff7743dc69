"""Plays a recording to the real node over DDS, then asks it questions through its service."""

import logging
import math
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any, NamedTuple

from onecanvas_ros.core.config import Config
from onecanvas_ros.core.errors import Code, OneCanvasError
from onecanvas_ros.core.records import Origin
from onecanvas_ros.ingest.doctor import trial_ingest
from onecanvas_ros.ingest.messages import Packet
from onecanvas_ros.ingest.replay import Replay
from onecanvas_ros.msg import Query
from onecanvas_ros.ros.conversions import fill_pose
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros

_log = logging.getLogger(__name__)


class Question(NamedTuple):
    text: str
    at_s: float | None  # None is the recording's end
    origin: Origin | None  # None is the robot


def run_demo(
    bag: Path, config: Config, questions: Sequence[Question], rate: float
) -> Iterator[Any]:
    """The Answer message to each question, asked at its time. They come in order of time."""
    with Replay(bag, trial_ingest(config).memory) as replay, private_ros():
        recording, ingest = replay.recording, replay.ingest
        types = {each: recording.types[each] for each in ingest.topics() if each in recording.types}
        # The node is told the topics, which a recording can reveal and their names may not.
        settings = {
            "query.timeout_s": 3600,
            "locate.timeout_s": 3600,
            **config.settings(),
            "autostart": True,
        }
        settings["frames.tf_topic"] = ingest.tf_topics[0]
        # A recording with depth should not wait for the download of a depth model.
        has_depth = all(plan.depth for plan in ingest.plans)
        settings.setdefault("depth.fallback", not has_depth)
        settings["cameras"] = {
            plan.name: {
                **plan.config.model_dump(mode="json", exclude_unset=True),
                **{key: getattr(plan, key) for key in ("rgb", "camera_info")},
                **({} if plan.clouds else {"depth": plan.depth}),
            }
            for plan in ingest.plans
        }
        settings = {key: each for key, each in settings.items() if not key.startswith("cameras.")}

        with NodeHarness({**settings, "use_sim_time": True}) as rig:
            rig.wait_for_state("active", limit_s=math.inf)
            rig.advertise_recording(types, recording.start_ns)
            _log.info("Playing %.0f s of %s at %gx", recording.duration_s, bag, rate)
            packets = recording.packets(types)
            upcoming, played_s = next(packets, None), 0.0

            def due(until_s: float) -> Iterator[tuple[float, Packet]]:
                nonlocal upcoming
                while upcoming and upcoming[0] <= until_s:
                    yield upcoming
                    upcoming = next(packets, None)

            for question in questions:
                at_s = math.inf if question.at_s is None else question.at_s
                if upcoming and at_s > played_s:
                    rig.play(due(at_s), rate, from_s=played_s)
                    rig.pause(0.2 if upcoming else config.sync.wait_s + 0.2)  # ingest catches up
                    played_s = at_s
                answer = rig.ask(_query(question), limit_s=math.inf)
                if answer.error_code not in (Code.NONE, Code.INVALID_QUERY, Code.NOT_MEASURABLE):
                    raise OneCanvasError(f"{question.text!r} got no answer.", answer.error_msg)
                yield answer


def _query(question: Question) -> Query:
    query = Query(question=question.text)
    if origin := question.origin:
        query.origin_mode = getattr(Query, f"ORIGIN_{origin.mode.upper()}")
        fill_pose(query.pose.pose, origin)
    return query
