import pytest
import scenes
from support import tiny_config

from onecanvas_ros import Origin, Replay
from onecanvas_ros.core.errors import TransformError
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.inference.idle_prefill import IdleDetector
from onecanvas_ros.memory import Memory

FRAMES = scenes.room_frames()


@pytest.fixture
def parked(tmp_path, request):
    """What a rest gives at a time, with the robot at an x, or lost; and the memory."""
    memory = Memory(tiny_config(getattr(request, "param", {})), TokenLayout())
    with Replay(scenes.write(tmp_path / "bag", scenes.packets(FRAMES[:4])), memory) as replay:
        replay.play()
    ingest = replay.ingest
    rest = IdleDetector(ingest)

    def at(now_s, x_m=0.0):
        def robot_origin(*_):
            if x_m is None:
                raise TransformError("The pose is outdated.", "Check TF.")
            return Origin.at((x_m, 0, 1), 0)

        ingest.robot_origin = robot_origin
        return rest.selection(ingest.newest_ns(), now_s)

    return at, memory


def test_a_rest_gives_one_selection_once_it_has_lasted_and_through_jitter(parked):
    at, memory = parked

    assert [at(0), at(1.4, 0.01)] == [None, None]
    assert (first := at(1.5)).keyframes == memory.keyframes
    assert at(600, -0.01) is first


def test_creeping_is_no_rest(parked):
    at, _ = parked

    assert not any(at(step / 2, 0.015 * step) for step in range(20))


def test_a_changed_view_begins_a_new_rest(parked):
    at, memory = parked
    assert [bool(at(0)), bool(at(2))] == [False, True]

    memory.observe(FRAMES[4])

    assert at(3) is None
    assert len(at(5).keyframes) == 5


def test_a_lost_pose_does_not_count_towards_a_rest(parked):
    at, _ = parked

    assert [bool(each) for each in (at(0), at(2, None), at(3), at(4))] == [False] * 3 + [True]


@pytest.mark.parametrize("parked", [{"query.rest_s": 0}], indirect=True)
def test_it_can_be_turned_off(parked):
    at, _ = parked

    assert [at(0), at(600)] == [None, None]
