"""The real node with the model none, over DDS."""

import pytest
from support import failure

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")
pytest.importorskip("embreex", reason="the simulator needs embreex")

from one_crate import TIMED, save_detector
from onecanvas_ros.msg import Query

from onecanvas_ros import Client
from onecanvas_ros.core.errors import Code
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros

pytestmark = pytest.mark.ros


def test_a_node_without_a_model_measures_with_evidence(tmp_path, parser_model):
    save_detector(tmp_path)
    settings = {"model.name": "none", "query.parser": parser_model, "depth.fallback": False}
    settings |= {"locate.model": str(tmp_path), "locate.min_side_px": 64}
    with (
        private_ros(),
        NodeHarness(settings) as rig,
        Client() as client,
    ):
        rig.wait_for_state("active")
        rig.advertise({packet.topic: packet.msgtype for _, packet in TIMED})
        rig.play(TIMED, rate=20)
        rig.wait_until(lambda: not failure(client.locate, "backpack"), "a frame", 20)

        far = client.ask("How far is the backpack, in centimeters?")
        served = rig.ask(Query(question="Is there a bed?", method=Query.METHOD_AUTO))

        assert (float(far.text), far.value) == (
            pytest.approx(191, abs=8),
            pytest.approx(1.91, abs=0.08),
        )
        assert far.method == served.method == Query.METHOD_MEASURED and 0 < far.confidence < 1
        assert (
            far.evidence[0].label == "backpack" and bytes(far.evidence[0].crop[:2]) == b"\xff\xd8"
        )
        assert (served.text, list(served.evidence)) == ("no", []) and served.seen_share < 0.4
        assert failure(client.ask, "What color is the bed?").code == Code.NOT_MEASURABLE
