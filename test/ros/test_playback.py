import json

import pytest
import scenes
from support import TINY, onecanvas, tiny_config

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")

from onecanvas_ros.msg import Query

from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros

pytestmark = pytest.mark.ros

LEFT = "What is on my left?"


def test_play_waits_for_the_node_which_then_answers_as_ask_does(run, tmp_path):
    bag = scenes.write(tmp_path / "bag", scenes.packets(scenes.room_frames()[:8]))
    settings = {**tiny_config({"model.image_size": "320x240"}).settings(), "use_sim_time": True}

    with private_ros(), NodeHarness(settings) as rig:
        player = onecanvas("play", bag, "--rate", 8)  # while the model is still loading
        try:
            rig.wait_until(lambda: player.poll() is not None, "the recording", limit_s=180)
        finally:
            player.kill()
        rig.wait_for_state("active")
        live = rig.ask(Query(question=LEFT, max_new_tokens=4))

    assert player.returncode == 0, player.communicate()
    options = "--model", TINY, "--set", "model.dtype=float32", "--max-new-tokens", 4, "--json"
    (replayed,) = json.loads(run("ask", bag, LEFT, *options)[1])
    assert (live.text, live.frames_used) == (replayed["answer"], replayed["frames"])
    assert live.header.stamp.sec == scenes.START_NS // 10**9 + 8  # its clock is the recording's
