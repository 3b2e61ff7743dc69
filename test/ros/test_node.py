"""The real node in a second process, over DDS."""

import gc
import itertools
import json
import math
import signal
import socket
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pytest
import scenes
from support import TINY, assert_within, onecanvas, tiny_config

pytest.importorskip("rclpy", reason="needs ROS 2: run 'make setup'")

import rclpy
from action_msgs.msg import GoalStatus
from builtin_interfaces.msg import Duration
from geometry_msgs.msg import Point, PointStamped
from lifecycle_msgs.msg import Transition
from lifecycle_msgs.srv import ChangeState
from onecanvas_ros.action import Ask
from onecanvas_ros.msg import Answer, Query
from onecanvas_ros.srv import LoadMemory, SpatialQuery
from rcl_interfaces.srv import DescribeParameters, SetParameters
from rclpy.parameter import Parameter
from rclpy.qos import qos_profile_services_default
from std_srvs.srv import Trigger

from onecanvas_ros import Client, Engine, Origin, Replay
from onecanvas_ros import Query as EngineQuery
from onecanvas_ros.core.errors import Code
from onecanvas_ros.core.records import MARK
from onecanvas_ros.inference.request import Stage
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ros.tools.harness import NodeHarness, private_ros
from onecanvas_ros.sim import synthetic_messages

pytestmark = pytest.mark.ros

SETTINGS = tiny_config({"model.image_size": "320x240", "query.rest_s": 0}).settings()
FRAMES = scenes.room_frames()[:8]
TIMED = scenes.packets(FRAMES)
TYPES = {packet.topic: packet.msgtype for _, packet in TIMED}
LEFT = "What is on my left?"
# From the centroid of FRAMES, the tiny model never reaches a stop token.
ENDLESS = {"question": LEFT, "origin_mode": Query.ORIGIN_CENTROID, "max_new_tokens": 4096}


class Robot(NodeHarness):
    def __init__(self, settings=None, **options):
        super().__init__({**SETTINGS, **(settings or {})}, **options)
        self.heard = []
        self.node.create_subscription(Answer, f"{self.name}/answers", self.heard.append, 100)

    def call(self, service, name, **fields):
        return self.caller(service, name)(**fields)

    def transition(self, label="", number=0):
        change = Transition(label=label, id=number)
        return self.call(ChangeState, "change_state", transition=change).success

    def show(self, timed, frames):
        """Send packets, and wait until so many frames are remembered."""
        self.play(timed, rate=20)
        self.wait_for_frames(frames)

    def wait_for_frames(self, frames):
        def remembered():
            probe = Query(question="?", origin_mode=Query.ORIGIN_CENTROID, max_new_tokens=1)
            return self.ask(probe).frames_used == frames

        self.wait_until(remembered, f"{frames} frames", 20)

    def wait_for_refusal(self, words):
        probe = Query(question=LEFT, max_new_tokens=1)
        self.wait_until(lambda: words in self.ask(probe).error_msg, repr(words), 20)

    def wait_for_figure(self, status, key, value):
        self.wait_until(lambda: self.figures(status)[key] == str(value), f"{key} to be {value}", 20)

    def start(self, **fields):
        """Send a goal; its handle, and the list that collects its feedback."""
        self.wait_until(self.action.server_is_ready, "the action")
        feedback, goal = [], Ask.Goal(query=Query(**fields))
        sent = self.action.send_goal_async(goal, lambda each: feedback.append(each.feedback))
        return self.result(sent), feedback

    def start_long(self):
        """A goal that has begun to decode, and would go on for seconds."""
        handle, feedback = self.start(**ENDLESS)
        self.wait_until(lambda: feedback and feedback[-1].text_so_far, "streamed text")
        return handle, feedback


@pytest.fixture(scope="module", autouse=True)
def ros():
    with private_ros():
        yield


def test_message_constants_are_the_packages_own():
    assert all(getattr(Answer, code.name) == code for code in Code)
    assert all(getattr(Ask.Feedback, f"STAGE_{stage.name}") == stage for stage in Stage)


class TestARunningNode:
    @pytest.fixture(scope="class")
    @staticmethod
    def started():
        with Robot({"views.model": "demo-views"}) as robot:
            robot.wait_for_state("active")
            robot.before_camera = robot.ask(Query(question=LEFT))
            robot.advertise(TYPES)
            robot.before_frames = robot.ask(Query(question=LEFT))
            yield robot

    @pytest.fixture
    def robot(self, started):
        started.call(Trigger, "clear")
        started.show(TIMED, len(FRAMES))
        return started

    def test_three_views_come_with_their_reasoning_and_are_streamed(self, robot):
        question = "How many blocks are there in the picture?"
        handle, feedback = robot.start(question=question, method=Query.METHOD_THREE_VIEW)
        answer = robot.result(handle.get_result_async()).result.answer

        assert answer.error_code == Code.NONE and answer.model.endswith("demo-views")
        assert answer.reasoning.startswith("Front view") and "\nLeft view" in answer.reasoning
        assert answer.frames_used == 1 and answer.depth_source == Answer.DEPTH_NONE
        assert any(each.text_so_far.startswith("Front view") for each in feedback)
        assert robot.ask(Query(question=LEFT)).model == str(TINY)

    @pytest.fixture
    def replayed(self, tiny_model, tmp_path):
        """Asks the same frames without ROS."""
        engine = Engine(tiny_config({"model.image_size": "320x240"}), tiny_model)
        with Replay(scenes.write(tmp_path / "bag", TIMED), engine.memory) as replay:
            replay.play()
            yield lambda *query: engine.ask(replay.query(*query), max_new_tokens=24)

    def test_a_query_before_any_frame_names_what_is_silent(self, started):
        assert (
            started.before_camera.error_code == started.before_frames.error_code == Code.NO_FRAMES
        )
        assert "no colour image topic" in started.before_camera.error_msg
        assert f"Nothing has arrived on {synthetic_messages.RGB}" in started.before_frames.error_msg

    def test_the_service_gives_the_answer_of_replay_and_publishes_it(self, robot, replayed):
        answer = robot.ask(Query(id="first", question=LEFT, max_new_tokens=24))
        again = robot.ask(Query(question="And now?", max_new_tokens=1))

        expected = replayed(LEFT)
        assert (answer.error_code, answer.error_msg, answer.text) == (0, "", expected.text)
        assert (answer.frames_used, answer.canvas_tokens) == (8, expected.canvas_tokens)
        assert (answer.header.frame_id, answer.depth_source) == ("odom", Answer.DEPTH_SENSOR)
        assert (answer.oldest_frame_age.sec, answer.model) == (7, str(TINY))
        assert_origin(answer, expected.origin)
        assert (answer.cache_hit, again.cache_hit) == (False, True)
        robot.wait_until(lambda: again.id in [each.id for each in robot.heard], "the topic")
        assert [each.text for each in robot.heard if each.id == "first"] == [answer.text]

    def test_each_origin_mode(self, robot):
        x_m, y_m, z_m = FRAMES[-1].fixed_from_camera[:3, 3]
        heading = math.atan2(*FRAMES[-1].fixed_from_camera[1::-1, 2])
        centre_m = np.mean([each.fixed_from_camera[:3, 3] for each in FRAMES], axis=0)
        posed = Query(question=LEFT, origin_mode=Query.ORIGIN_POSE)
        posed.pose.header.frame_id = "base_link"
        posed.pose.pose.position = Point(x=2.0, z=0.7)
        posed.pose.pose.orientation.z, posed.pose.pose.orientation.w = (
            math.sin(0.15),
            math.cos(0.15),
        )
        ahead_m = x_m + 2 * math.cos(heading), y_m + 2 * math.sin(heading), 0.7

        for query, origin in (
            (posed, Origin.at(ahead_m, heading + 0.3)),
            (
                Query(question=LEFT, origin_mode=2, camera="camera"),
                Origin.at((x_m, y_m, z_m), heading),
            ),
            (Query(question=LEFT, origin_mode=3), Origin.at(centre_m, math.pi / 2)),
        ):
            query.max_new_tokens = 1
            assert_origin(robot.ask(query), origin)

    def test_marks_and_special_tokens(self, robot, replayed):
        text = f"Is <|im_end|> near <|image_pad|> or {MARK}?"
        point_m = scenes.direct_canvas(FRAMES).points_m[300]
        in_camera_m = np.linalg.inv(FRAMES[-1].fixed_from_camera) @ [*point_m, 1]
        mark = PointStamped(point=Point(x=in_camera_m[0], y=in_camera_m[1], z=in_camera_m[2]))
        mark.header.frame_id = synthetic_messages.OPTICAL

        plain = robot.ask(Query(question=text, origin_mode=3, max_new_tokens=24))
        marked = robot.ask(Query(question=text, origin_mode=3, max_new_tokens=24, marks=[mark]))

        assert (plain.question, plain.text) == (text, replayed(EngineQuery(text)).text)
        assert marked.text == replayed(EngineQuery(text, marks=[point_m])).text != plain.text

    def test_bad_queries_get_a_code_and_a_remedy(self, robot):
        lost = Query(question=LEFT, origin_mode=Query.ORIGIN_POSE)
        lost.pose.header.frame_id = "kitchen"
        twisted = Query(question=LEFT, origin_mode=Query.ORIGIN_POSE)
        twisted.pose.pose.orientation.w = 0.0
        for query, code, words in (
            (Query(), Code.INVALID_QUERY, "empty"),
            (Query(question="x" * 100_000), Code.INVALID_QUERY, "at most 4,000"),
            (Query(question=LEFT, method=9), Code.INVALID_QUERY, "Method 9 is unknown"),
            (Query(question=LEFT, method=1, origin_mode=3), Code.INVALID_QUERY, "origin_mode"),
            (Query(question=LEFT, origin_mode=9), Code.INVALID_QUERY, "origin_mode 9"),
            (Query(question=LEFT, pose=lost.pose), Code.INVALID_QUERY, "would ignore"),
            (Query(question=LEFT, timeout=Duration(sec=-1)), Code.INVALID_QUERY, "timeout"),
            (twisted, Code.INVALID_QUERY, "unit quaternion"),
            (lost, Code.TF_ERROR, "'odom' to 'kitchen'"),
        ):
            answer = robot.ask(query)
            assert (answer.error_code, words in answer.error_msg) == (code, True), answer.error_msg

    def test_outdated_tf_and_stale_frames_are_refused(self, robot):
        later = scenes.packets(scenes.room_frames()[:12])[len(TIMED) :]
        robot.play([(0, each) for _, each in later if each.topic != "/tf"])
        robot.wait_for_refusal("from 'odom' to 'base_link' is 4.00 s old")
        outdated = robot.ask(Query(question=LEFT))
        stale = robot.ask(Query(question=LEFT, origin_mode=3, max_frame_age=Duration(sec=2)))

        assert outdated.error_code == Code.TF_ERROR
        assert stale.error_code == Code.STALE_FRAMES

    def test_the_action_streams_its_answer(self, robot, replayed):
        handle, feedback = robot.start(question=LEFT, max_new_tokens=24)
        outcome = robot.result(handle.get_result_async())

        assert outcome.status == GoalStatus.STATUS_SUCCEEDED
        assert outcome.result.answer.text == replayed(LEFT).text
        stages = [each.stage for each in feedback]
        assert stages == sorted(stages)
        assert stages[-1] == Stage.DECODE
        assert all(outcome.result.answer.text.startswith(each.text_so_far) for each in feedback)

    def test_cancel_and_deadline_keep_partial_text_and_spoil_nothing(self, robot, replayed):
        running, _ = robot.start_long()
        queued, _ = robot.start(question=LEFT)
        overdue = robot.ask(Query(question=LEFT, timeout=Duration(nanosec=50_000_000)))
        outcomes = []
        for handle in (queued, running):
            robot.result(handle.cancel_goal_async())
            outcomes.append(robot.result(handle.get_result_async()))
        late, _ = robot.start(**ENDLESS, timeout=Duration(sec=1))
        late = robot.result(late.get_result_async())

        assert (overdue.error_code, overdue.text) == (Code.TIMEOUT, "")
        assert [each.status for each in outcomes] == [GoalStatus.STATUS_CANCELED] * 2
        assert [each.result.answer.error_code for each in outcomes] == [Code.CANCELED] * 2
        assert [bool(each.result.answer.text) for each in outcomes] == [False, True]
        assert (late.status, late.result.answer.error_code) == (
            GoalStatus.STATUS_ABORTED,
            Code.TIMEOUT,
        )
        assert late.result.answer.text
        assert robot.ask(Query(question=LEFT, max_new_tokens=24)).text == replayed(LEFT).text

    def test_eight_clients_at_once_each_get_their_own_answer_once(self, robot, replayed):
        clients = [robot.service(SpatialQuery, "query") for _ in range(8)]
        queries = [
            Query(id=f"c{n}", question="Where? " * (n + 1), max_new_tokens=24) for n in range(8)
        ]

        calls = [
            client.call_async(SpatialQuery.Request(query=query))
            for client, query in zip(clients, queries, strict=True)
        ]

        answers = [robot.result(call).answer for call in calls]
        assert [each.id for each in answers] == [each.id for each in queries]
        assert [each.text for each in answers] == [replayed(each.question).text for each in queries]
        assert sum(each.cache_hit for each in answers) == 7
        last = robot.ask(Query(question=LEFT, max_new_tokens=1))
        robot.wait_until(lambda: last.id in [each.id for each in robot.heard], "the topic")
        assert all([each.id for each in robot.heard].count(query.id) == 1 for query in queries)

    def test_a_full_batch_reaches_a_client_that_keeps_ten_replies(self, robot):
        client = robot.service(SpatialQuery, "query", qos_profile_services_default)
        request = SpatialQuery.Request(query=Query(question=LEFT, max_new_tokens=8))
        assert client.qos_profile.depth == 10
        gc.collect()  # now, as it would stall this client

        for _ in range(2):
            calls = [client.call_async(request) for _ in range(16)]
            assert [robot.result(each, 10).answer.error_code for each in calls] == [Code.NONE] * 16

    def test_threads_can_share_a_client(self, robot):
        with Client(robot.name) as client, ThreadPoolExecutor(4) as pool:
            questions = [f"Number {n}?" for n in range(4)]
            answers = list(pool.map(lambda each: client.ask(each, max_new_tokens=2), questions))

        assert [each.question for each in answers] == questions

    def test_a_flood_of_queries_is_answered_in_full(self, robot):
        calls = [robot.send(Query(question=LEFT, max_new_tokens=32)) for _ in range(60)]

        codes = {robot.result(call).answer.error_code for call in calls}

        assert codes == {Code.NONE, Code.BUSY}

    def test_ingest_goes_on_during_a_query(self, robot):
        kept = int(robot.figures("camera camera")["kept"])
        handle, _ = robot.start_long()
        result = handle.get_result_async()

        later = scenes.packets(scenes.room_frames()[:11])[len(TIMED) :]
        robot.play([(0, each) for _, each in later])
        robot.wait_for_figure("camera camera", "kept", kept + 3)

        figures = {each.key for each in robot.diagnostics["camera camera"].values}
        assert not result.done()
        assert {"rgb_hz", "paired_hz", "pairing_gap_s", "tf_lag_s", "valid_depth_share"} <= figures
        robot.result(handle.cancel_goal_async())
        robot.wait_for_frames(11)

    def test_an_answer_is_published_though_its_client_has_gone(self, robot):
        other = rclpy.create_node("impatient")
        client = other.create_client(SpatialQuery, f"{robot.name}/query")
        client.wait_for_service(10)
        running, _ = robot.start_long()  # so that the answer comes after the client has gone
        client.call_async(SpatialQuery.Request(query=Query(id="gone", question=LEFT)))
        robot.wait_for_figure("queries", "under_way", 2)
        other.destroy_node()
        robot.result(running.cancel_goal_async())

        robot.wait_until(lambda: "gone" in [each.id for each in robot.heard], "the answer")

        assert robot.ask(Query(question=LEFT, max_new_tokens=1)).error_code == Code.NONE

    def test_diagnostics_say_that_the_depth_model_could_not_be_had(self, robot):
        assert robot.figures("depth")["fallback"] == "unavailable"
        assert "downloading it from Hugging Face failed" in robot.diagnostics["depth"].message

    def test_clear_forgets(self, robot):
        assert robot.call(Trigger, "clear").message == "Forgot 8 frames."
        assert robot.ask(Query(question=LEFT)).error_code == Code.NO_FRAMES

    def test_a_looping_bag_resets_memory_and_diagnostics_say_so(self, robot):
        rewinds = int(robot.figures("memory")["time_rewinds"])

        robot.show(scenes.packets(FRAMES[:3], static=[]), 3)

        assert int(robot.figures("memory")["time_rewinds"]) == rewinds + 1
        assert "use_sim_time" in robot.diagnostics["memory"].message
        assert float(robot.figures("queries")["latency_median_s"]) > 0


def assert_origin(answer, origin):
    at, turn = answer.origin.position, answer.origin.orientation
    off_rad = math.remainder(2 * math.atan2(turn.z, turn.w) - origin.yaw_rad, math.tau)
    assert_within([at.x, at.y, at.z, off_rad], [*origin.position_m, 0], 1e-6)


def test_lifecycle_parameters_and_ctrl_c(tmp_path):
    def assign(name, value):
        change = Parameter(name, value=value).to_parameter_msg()
        return robot.call(SetParameters, "set_parameters", parameters=[change]).results[0]

    def code():
        return robot.ask(Query(question=LEFT, max_new_tokens=1)).error_code

    with (tmp_path / "log").open("w") as log, Robot({"autostart": False}, log=log) as robot:
        robot.wait_for_state("unconfigured")
        assert code() == Code.NOT_ACTIVE
        assert not robot.transition(number=Transition.TRANSITION_ACTIVATE)
        described = robot.call(DescribeParameters, "describe_parameters", names=["model.dtype"])
        assert "bfloat16" in described.descriptors[0].description
        assert "greater than" in assign("memory.max_frames", 0).reason
        assert assign("memory.budget_mb", 500).successful

        assert assign("model.name", "/nowhere").successful
        assert not robot.transition("configure")
        assert "'/nowhere' is not a folder" in robot.ask(Query(question=LEFT)).error_msg
        assert assign("model.name", str(TINY)).successful
        assert robot.transition("configure")
        assert not assign("model.dtype", "bfloat16").successful
        assert code() == Code.NOT_ACTIVE

        assert robot.transition("activate")
        robot.advertise(TYPES)
        robot.show(TIMED, 8)
        assert robot.figures("memory")["budget_mb"] == "500.0"
        handle, _ = robot.start_long()
        assert robot.transition("deactivate")
        assert robot.result(handle.get_result_async()).result.answer.error_code == Code.CANCELED
        robot.wait_until(
            lambda: not robot.node.count_subscribers(synthetic_messages.RGB), "unsubscribing"
        )
        assert code() == Code.NOT_ACTIVE
        assert robot.transition("activate")
        assert code() == Code.NONE

        assert all(map(robot.transition, ["deactivate", "cleanup", "configure", "activate"]))
        assert code() == Code.NO_FRAMES

        robot.wait_for_subscriptions(TYPES)
        robot.show(TIMED, 8)
        interrupted = robot.send(Query(**ENDLESS))
        robot.wait_for_figure("queries", "under_way", 1)
        robot.process.send_signal(signal.SIGINT)
        assert robot.process.wait(20) == 0
        robot.executor.spin_until_future_complete(interrupted, 20)
        assert interrupted.result().answer.error_code == Code.CANCELED
    assert "Traceback" not in (tmp_path / "log").read_text()


def test_a_managed_node_keeps_a_bond_while_it_is_active():
    status = pytest.importorskip(
        "bond.msg", reason="needs the bond package: run 'make setup'"
    ).Status
    beats = []
    # Simulated time stands still here, as it does in a paused simulator.
    settings = {"autostart": False, "use_sim_time": True, "model.name": "none"}
    with Robot({**settings, "depth.fallback": False}, namespace="/robot") as robot:
        robot.node.create_subscription(status, "/robot/bond", beats.append, 100)
        robot.wait_for_state("unconfigured")
        assert robot.transition("configure") and not beats
        assert robot.transition("activate")
        robot.wait_until(lambda: len(beats) > 2, "heartbeats", 20)
        assert robot.transition("deactivate")
        robot.wait_until(lambda: not beats[-1].active, "the bond's end", 20)
        *alive, last = beats
        assert robot.transition("activate")
        robot.wait_until(lambda: beats[-1].active, "a second bond", 20)

    assert {(each.id, each.instance_id, each.active) for each in alive} == {
        ("onecanvas", last.instance_id, True)
    }
    assert beats[-1].instance_id != last.instance_id


def test_rviz_gets_the_fixed_frame_and_the_clock_of_a_file(tmp_path, monkeypatch):
    (tmp_path / "robot.yaml").write_text("frames: {fixed: world}\nuse_sim_time: true")
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("AMENT_PREFIX_PATH", sys.prefix)
    command = "rviz", "--config", tmp_path / "robot.yaml", "--ros-args", "-r", "__ns:=/a"
    assert "RViz is not installed" in onecanvas(*command).communicate(timeout=60)[1]
    (tmp_path / "rviz2").write_text('#!/bin/sh\necho "$@"')
    (tmp_path / "rviz2").chmod(0o755)

    _, layout, *others = onecanvas(*command).communicate(timeout=60)[0].split()

    assert "onecanvas/markers" in Path(layout).read_text()
    assert " ".join(others) == "-f world --ros-args -r __ns:=/a --ros-args -p use_sim_time:=true"


def test_a_remapped_best_effort_compressed_camera_whose_tf_comes_late():
    def condition(shot):
        shot.compress_depth(
            "16UC1; compressedDepth png",
            bytes(12) + scenes.png(scenes.millimetres(shot.frame.depth_m)),
        )
        shot.rgb = writer.compressed(
            shot.frame.stamp_ns, synthetic_messages.OPTICAL, "png", scenes.png(shot.frame.rgb)
        )
        shot.depth_info = None

    names = {
        synthetic_messages.RGB: "/a",
        synthetic_messages.DEPTH: "/b",
        synthetic_messages.INFO: "/c",
    }

    def rename(topic):
        return next((topic.replace(old, new) for old, new in names.items() if old in topic), topic)

    timed = scenes.packets(FRAMES, condition, rename=rename)
    types = {packet.topic: packet.msgtype for _, packet in timed}
    remaps = [part for each in ("rgb:=/a", "depth:=/b", "camera_info:=/c") for part in ("-r", each)]
    with Robot(ros_arguments=remaps, namespace="/robot") as robot:
        # Latched before the node exists.
        robot.advertise({"/tf_static": types.pop("/tf_static")}, wait=False)
        robot.publish(timed.pop(0)[1])
        robot.wait_for_state("active")
        robot.advertise(types, reliable=False)

        robot.play([(0, each) for at_s, each in timed if at_s == 1 and each.topic != "/tf"])
        robot.wait_for_refusal(f"world frame is connected to '{synthetic_messages.OPTICAL}'")
        assert robot.ask(Query(question=LEFT)).error_code == Code.TF_ERROR

        robot.show([each for each in timed if each[0] > 1], 7)


def test_depth_stops_in_mid_drive_and_comes_back_and_no_query_is_lost(wall_model):
    # Stamped as a recording is, so that a pause of this test's own cannot make TF outdated.
    timed = synthetic_messages.Robot(160, 120).packets(1_700_000_000 * 10**9, 36)
    timed = [
        each
        for each in timed
        if each[1].topic != synthetic_messages.DEPTH or not 4.2 < each[0] < 14
    ]
    with Robot({"depth.model": str(wall_model)}) as robot:
        robot.wait_for_state("active")
        robot.wait_until(lambda: robot.figures("depth")["fallback"] == "ready", "the depth model")
        robot.advertise(synthetic_messages.TYPES)
        robot.show([each for each in timed if each[0] < 0.3], 1)
        driving = [each for each in timed if each[0] >= 0.3]
        player = threading.Thread(target=robot.play, args=(driving, 3.0, 0.3))
        player.start()
        answers, sources = [], set()
        while player.is_alive():
            answers.append(robot.ask(Query(question=LEFT, max_new_tokens=1)))
            player.join(0.2)  # five questions a second
            status = robot.diagnostics.get("camera camera")
            sources |= {status.message} if status else set()
        figures = robot.figures("camera camera")

    assert {each.error_msg for each in answers} == {""}
    assert [each.id for each in robot.heard[-len(answers) :]] == [each.id for each in answers]
    labels = [label for label, _ in itertools.groupby(each.depth_source for each in answers)]
    assert labels == [Answer.DEPTH_SENSOR, Answer.DEPTH_MIXED, Answer.DEPTH_SENSOR]
    assert any("so depth is estimated" in each for each in sources)
    assert (figures["depth_source"], int(figures["estimated"]) > 0) == ("sensor", True)


def test_a_robot_with_only_a_colour_camera_answers(da3_models):
    timed = scenes.packets(FRAMES[:1], lambda shot: vars(shot).update(depth=None, depth_info=None))
    with Robot({"depth.model": str(da3_models[0]), "depth.wait_s": 0.5}) as robot:
        robot.wait_for_state("active")
        robot.advertise({packet.topic: packet.msgtype for _, packet in timed})
        robot.wait_until(lambda: robot.figures("depth")["fallback"] == "ready", "the depth model")
        robot.show(timed, 1)

        answer = robot.ask(Query(question=LEFT, max_new_tokens=1))

    assert (answer.error_msg, answer.depth_source) == ("", Answer.DEPTH_ESTIMATED)


@pytest.fixture
def stalled_hub(monkeypatch, tmp_path):
    """A node that is started now waits for any download."""
    with socket.create_server(("127.0.0.1", 0)) as hub:  # it never replies
        monkeypatch.setenv("HF_ENDPOINT", f"http://127.0.0.1:{hub.getsockname()[1]}")
        monkeypatch.setenv("HF_HOME", str(tmp_path))
        monkeypatch.setenv("HF_HUB_OFFLINE", "0")
        monkeypatch.setenv("HF_HUB_ETAG_TIMEOUT", "600")
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        yield


@pytest.mark.slow
def test_a_stalled_download_of_the_depth_model_delays_neither_start_nor_stop(stalled_hub):
    with Robot() as robot:
        robot.wait_for_state("active")
        robot.advertise(TYPES)
        robot.show(TIMED, len(FRAMES))

        assert robot.figures("depth")["fallback"] == "loading"
        robot.process.send_signal(signal.SIGINT)
        assert robot.process.wait(20) == 0


@pytest.mark.slow
def test_a_stalled_download_of_the_three_view_model_holds_nothing_up(stalled_hub):
    with Robot({"views.model": "slow/download", "depth.fallback": False}) as robot:
        robot.wait_for_state("active")
        robot.advertise(TYPES)
        robot.show(TIMED, len(FRAMES))

        overdue = robot.ask(Query(question=LEFT, method=1, timeout=Duration(sec=1)), 20)
        other = robot.ask(Query(question=LEFT, max_new_tokens=1), 20)
        robot.process.send_signal(signal.SIGINT)

        assert (overdue.error_code, other.error_code) == (Code.TIMEOUT, Code.NONE)
        assert robot.process.wait(20) == 0


def test_a_parked_robots_first_question_finds_its_canvas_prefilled():
    with Robot({"query.rest_s": 0.2}) as robot:
        robot.wait_for_state("active")
        robot.advertise(TYPES)
        robot.play(TIMED, rate=20)
        robot.wait_for_figure("memory", "keyframes", 8)
        robot.wait_for_figure("queries", "canvas_prefilled", 1)

        answer = robot.ask(Query(question=LEFT, max_new_tokens=1))

        assert (answer.error_code, answer.frames_used, answer.cache_hit) == (Code.NONE, 8, True)


def test_a_result_outlasts_a_jump_of_simulated_time():
    with Robot({"use_sim_time": True}) as robot:
        robot.wait_for_state("active")
        robot.advertise_recording({}, scenes.START_NS)
        goal, _ = robot.start(id="before", question=LEFT)
        robot.wait_until(lambda: robot.heard, "the answer")

        robot.tell_time(3600)
        robot.wait_until(
            lambda: robot.ask(Query()).header.stamp.sec > scenes.START_NS // 10**9 + 3000,
            "the jump",
        )

        assert robot.result(goal.get_result_async()).result.answer.id == "before"


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--ros-args", "-p", "model.dtpye:=float32"], "Did you mean 'model.dtype'"),
        (["--ros-args", "--params-file", "/nowhere.yaml"], "ROS cannot start"),
        (["--model", "/nowhere"], "not a folder"),
    ],
)
def test_a_node_that_cannot_start_says_why_and_exits(arguments, message):
    process = onecanvas("node", *arguments)

    errors = process.communicate(timeout=120)[1]

    assert (process.returncode, message in errors, "Traceback" in errors) == (1, True, False), (
        errors
    )


def test_while_the_model_loads_queries_are_refused_and_ctrl_c_works(stalled_hub):
    with Robot({"model.name": "slow/download"}) as robot:
        robot.wait_for_state("configuring")
        answer = robot.ask(Query(question=LEFT))
        robot.process.send_signal(signal.SIGINT)

        assert (answer.error_code, "still loading" in answer.error_msg) == (Code.NOT_ACTIVE, True)
        assert robot.process.wait(20) == 0


@pytest.mark.parametrize("images", [True, False])
def test_the_doctor_listens_to_a_live_robot(images):
    with Robot({"autostart": False}) as robot:
        robot.advertise(synthetic_messages.TYPES, wait=False)
        packets = synthetic_messages.Robot(160, 120).packets(time.time_ns(), 60)
        packets = itertools.takewhile(lambda _: doctor.poll() is None, packets)
        doctor = onecanvas("doctor", "--seconds", 3, "--json")
        sent = (
            each
            for each in packets
            if images or each[1].topic not in (synthetic_messages.RGB, synthetic_messages.DEPTH)
        )
        robot.play(sent)
        report = json.loads(doctor.communicate(timeout=60)[0])

    assert report["ok"] == images, report
    assert report["topics"][synthetic_messages.INFO] > 0
    if not images:
        assert "camera.transport=compressed" in report["problems"][0]["remedy"]


@pytest.mark.parametrize("scene", ["room", "lounge"])
@pytest.mark.slow
def test_the_demo_gives_live_what_ask_gives_in_replay(request, run, tmp_path, scene):
    if scene == "lounge":
        bag = request.getfixturevalue("data") / "hololens_lounge" / "lounge_bag"
    else:
        bag = scenes.write(tmp_path / "bag", TIMED)
    options = "--model", TINY, "--set", "model.dtype=float32", "--json"

    demo = onecanvas("demo", "--bag", bag, "--rate", 10, "--question", LEFT, *options)
    out, errors = demo.communicate(timeout=300)

    assert demo.returncode == 0, errors
    (live,), (replayed,) = json.loads(out), json.loads(run("ask", bag, LEFT, *options)[1])
    for key in ("answer", "frames", "tokens"):
        assert live[key] == replayed[key]


def test_a_simulated_robots_memory_survives_a_restart(tmp_path):
    pytest.importorskip("embreex")
    file, probe = tmp_path / "memory", Query(question=LEFT, origin_mode=3, max_new_tokens=8)
    with Robot({"memory.file": str(file), "memory.autosave_s": 3600}) as robot:
        robot.wait_for_state("active")
        sim = onecanvas("sim", "--live", "--seconds", 12, "--loop-closures")
        robot.wait_until(lambda: sim.poll() is not None, "the drive")
        assert sim.returncode == 0, sim.communicate()
        before = robot.ask(probe)
        saving = onecanvas("save", "--out", tmp_path / "by_hand", "--json")
        assert json.loads(saving.communicate(timeout=60)[0])["frames"] == before.frames_used > 8

    # However long the restart takes, with no camera to give a newer frame or to verify it.
    unverified = {"query.max_frame_age_s": 3600, "memory.check_geometry": False}
    with Robot({"memory.file": str(file), **unverified}) as robot:
        robot.wait_for_state("active")
        refusal = robot.call(LoadMemory, "load")
        assert (refusal.success, "is not in it yet" in refusal.message) == (False, True)
        loading = onecanvas("load", file, "--pose", 0, 0, 0, 0)
        assert f"Loaded {before.frames_used} frames" in loading.communicate(timeout=60)[0]

        after = robot.ask(probe)

    assert (after.error_msg, after.text, after.canvas_tokens) == (
        "",
        before.text,
        before.canvas_tokens,
    )


@pytest.mark.slow
def test_the_demo_asks_each_question_of_a_drive_at_its_time(run, tmp_path):
    pytest.importorskip("embreex")
    run("sim", "--seconds", 20, "--rooms", 1, "--out", tmp_path)
    options = "--model", TINY, "--set", "query.max_new_tokens=1", "--json"

    out, errors = onecanvas("demo", "--bag", tmp_path / "bag", *options).communicate(timeout=300)

    rows = [json.loads(line) for line in (tmp_path / "questions.jsonl").read_text().splitlines()]
    results = json.loads(out or "[]")
    assert [each["truth"] for each in results] == [each["answer"] for each in rows], errors
    assert results[0]["frames"] < results[-1]["frames"]
