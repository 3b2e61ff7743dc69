"""Faults of geometry, and a recording that ends, on the real node over DDS."""

import os
from itertools import takewhile

import pytest
from support import tiny_config

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")
pytest.importorskip("embreex", reason="the simulator needs embreex")

from diagnostic_msgs.msg import DiagnosticStatus
from onecanvas_ros.msg import Query
from onecanvas_ros.srv import LoadMemory

from onecanvas_ros.core.errors import Code
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros
from onecanvas_ros.sim.conditions import Condition, ConditionedDrive
from onecanvas_ros.sim.synthetic_messages import TYPES

pytestmark = pytest.mark.ros


def test_a_wrong_depth_scale_is_refused_then_corrected_and_the_end_is_no_error(tmp_path):
    timed = list(ConditionedDrive(Condition(7, "depth_scale", 4, seconds=26)).packets())
    parked = list(takewhile(lambda each: each[0] < 2, timed))
    probe = Query(question="What is on my left?", max_new_tokens=1)
    os.mkfifo(tmp_path / "pipe")
    with private_ros(), NodeHarness(tiny_config({"depth.fallback": False}).settings()) as rig:
        rig.wait_for_state("active")
        rig.advertise(TYPES)

        rig.play(parked, rate=8)
        rig.wait_until(lambda: rig.ask(probe).error_code == Code.BAD_GEOMETRY, "the refusal", 20)
        assert "floor 3.3" in rig.ask(probe).error_msg
        assert (
            "not a regular file" in rig.caller(LoadMemory, "load")(path=f"{tmp_path}/pipe").message
        )

        rig.play(timed[len(parked) :], rate=6, from_s=2)
        rig.wait_until(lambda: int(rig.figures("memory")["paused_s"]) > 5, "the end", 30)

        answer = rig.ask(probe)
        assert (answer.error_msg, answer.geometry_checked) == ("", True)
        assert rig.figures("camera camera")["correction"] == "camera.depth_scale=0.25"
        assert DiagnosticStatus.ERROR not in [each.level for each in rig.diagnostics.values()]
