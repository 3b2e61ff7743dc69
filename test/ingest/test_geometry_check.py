import dataclasses

import numpy as np
import pytest
import scenes
from scenes import matrix

from onecanvas_ros.core.geometry import BODY_FROM_OPTICAL, separation
from onecanvas_ros.ingest.geometry_check import AgreementCheck
from onecanvas_ros.sim import box_room


def faults(frames):
    check, found = AgreementCheck("front"), []
    for frame in frames:
        check.add(frame)
        found.append(check.fault)
    return found


def among_people(count, rng):
    """A lap with noisy depth, and people at new places 1 to 3 m ahead in every frame."""
    frames = []
    for frame in box_room.lap(42, 160, 120):
        places = [(rng.uniform(-1, 1), 0, rng.uniform(1, 3), 1) for _ in range(count)]
        feet = [(frame.fixed_from_camera @ each)[:3] * (1, 1, 0) for each in places]
        people = [(each - (0.22, 0.22, 0), each + (0.22, 0.22, 1.8), (9, 9, 9)) for each in feet]  # noqa: RUF005
        rays = box_room.pixel_rays(frame.intrinsics, 160, 120)
        depth_m = box_room.render(frame.fixed_from_camera, rays, box_room.FURNITURE + people)[1]
        noise_m = rng.normal(0, 0.004, depth_m.shape) * depth_m**2
        frames.append(dataclasses.replace(frame, depth_m=depth_m + noise_m))
    return frames


def drifting(frames, rate, rng):
    """Odometry that overstates each step by `rate` on average, and veers in proportion."""
    drifted = [frames[0]]
    for before, frame in zip(frames, frames[1:], strict=False):  # noqa: RUF007
        step = np.linalg.inv(before.fixed_from_camera) @ frame.fixed_from_camera
        moved_m, turned_rad = separation(step, np.eye(4))
        step[:3, 3] *= 1 + rate * rng.normal(1)
        pose = drifted[-1].fixed_from_camera @ step
        veer = matrix(z=rate * rng.normal(1) * (0.5 * turned_rad + 0.3 * moved_m))
        pose[:3, :3] = veer[:3, :3] @ pose[:3, :3]
        drifted.append(dataclasses.replace(frame, fixed_from_camera=pose))
    return drifted


@pytest.mark.parametrize("seed", range(10, 14))
@pytest.mark.parametrize(("people", "drift"), [(0, 0.1), (1, 0.05), (2, 0.05)])
def test_people_and_drift_do_not_trip_it(people, drift, seed):
    rng = np.random.default_rng(seed)

    assert not any(faults(drifting(among_people(people, rng), drift, rng)))


@pytest.mark.parametrize("seed", range(10, 14))
def test_drift_does_not_trip_it_on_real_frames(data, seed):
    assert not any(faults(drifting(scenes.lounge_frames(), 0.05, np.random.default_rng(seed))))


def test_a_bare_wall_passed_too_closely_to_overlap_does_not_trip_it():
    frame = box_room.lap(1, 64, 48)[0]
    wall = dataclasses.replace(frame, depth_m=np.full((48, 64), 0.2))
    poses = [matrix((0, 0.3 * step, 1)) @ BODY_FROM_OPTICAL for step in range(40)]

    assert not any(faults(dataclasses.replace(wall, fixed_from_camera=each) for each in poses))


def reposed(change):
    return lambda frame: {"fixed_from_camera": change(frame.fixed_from_camera)}


def refocused(frame):
    k = frame.intrinsics
    return {"intrinsics": (k.fx / 2, k.fy / 2, k.cx, k.cy)}


MISTAKES = {
    "about 0.25 times the scale": lambda frame: {"depth_m": frame.depth_m / 4},
    "about 3.3 times the scale": lambda frame: {"depth_m": frame.depth_m / 0.3048},
    "focal length is about 2 times": refocused,
    "a body frame": reposed(lambda pose: pose @ BODY_FROM_OPTICAL.T),
    "turned a second time": reposed(lambda pose: pose @ BODY_FROM_OPTICAL),
    "published inverted": reposed(np.linalg.inv),
    "mounting in TF": reposed(lambda pose: pose @ matrix(y=np.pi / 2)),
}


@pytest.mark.parametrize("cause", MISTAKES)
@pytest.mark.parametrize("scene", ["room", "lounge"])
def test_a_gross_mistake_is_named(request, scene, cause):
    if scene == "lounge":
        request.getfixturevalue("data")
    frames = box_room.lap(42, 160, 120) if scene == "room" else scenes.lounge_frames()

    found = faults(dataclasses.replace(each, **MISTAKES[cause](each)) for each in frames)

    assert cause in found[-1].cause


def test_the_fault_clears_once_frames_agree_again():
    frames = box_room.lap(42, 160, 120)
    wrong = [dataclasses.replace(each, depth_m=each.depth_m * 4) for each in frames[:12]]

    found = faults(wrong + frames[12:])

    assert found[11]
    assert not found[-1]
