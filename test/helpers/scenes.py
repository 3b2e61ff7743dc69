"""Frames with known geometry, and a camera that sends them in whatever way a test asks for."""

import dataclasses
import struct
from collections.abc import Callable
from functools import cache

import cv2
import numpy as np
from scipy.spatial.transform import Rotation
from support import DATA

from onecanvas_ros import Config, Frame, Origin, Pinhole, Replay
from onecanvas_ros.core.records import TokenLayout
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.memory import Memory
from onecanvas_ros.memory.canvas.placement import build_canvas
from onecanvas_ros.sim import box_room, synthetic_messages

START_NS = 1_700_000_000 * 10**9
EVERY_TOKEN = {"memory.policy": "rolling"}  # so that tests of input see that input alone
IDENTITY = (0.0, 0, 0, 0, 0, 0, 1)
OPTICAL_IN_BODY = (0.0, 0, 0, -0.5, 0.5, -0.5, 0.5)


def millimetres(depth_m):
    return np.round(np.nan_to_num(depth_m) * 1000).astype(np.uint16)


def _on_the_clock(frames):
    """One frame a second, with depth in whole millimetres."""
    return [
        Frame(
            each.rgb,
            millimetres(each.depth_m) / np.float32(1000),
            each.intrinsics,
            each.fixed_from_camera,
            START_NS + (index + 1) * 10**9,
        )
        for index, each in enumerate(frames)
    ]


@cache
def room_frames():
    return _on_the_clock(box_room.lap(24, 320, 240))


@cache
def lounge_frames():
    folder = DATA / "hololens_lounge"
    return _on_the_clock(
        Frame(
            cv2.imread(str(folder / "color" / f"{index:03}.jpg"))[..., ::-1],
            cv2.imread(str(folder / "depth" / f"{index:03}.png"), cv2.IMREAD_UNCHANGED) / 1000,
            np.loadtxt(folder / "K.txt"),
            pose,
            0,
        )
        for index, pose in enumerate(np.loadtxt(folder / "poses.txt").reshape(-1, 4, 4))
    )


def seven(matrix):
    return (*matrix[:3, 3], *Rotation.from_matrix(matrix[:3, :3]).as_quat())


def matrix(xyz=(0, 0, 0), **euler):
    """A pose from a position and one keyword such as z=0.3 or zyx=(0.3, 0, 0.1)."""
    pose = np.eye(4)
    pose[:3, 3] = xyz
    for axes, angles in euler.items():
        pose[:3, :3] = Rotation.from_euler(axes, angles).as_matrix()
    return pose


def png(pixels):
    return cv2.imencode(".png", pixels)[1].tobytes()


def encode_rvl(depth_mm):
    """A plain encoder, written from the format's description and sharing nothing with ours."""
    nibbles = []

    def put(number):
        while number > 7:
            nibbles.append(number & 7 | 8)
            number >>= 3
        nibbles.append(number)

    pixels, at, previous = depth_mm.ravel().tolist(), 0, 0
    while at < len(pixels):
        first = at
        while at < len(pixels) and not pixels[at]:
            at += 1
        put(at - first)
        first = at
        while at < len(pixels) and pixels[at]:
            at += 1
        put(at - first)
        for value in pixels[first:at]:
            put(2 * (value - previous) if value >= previous else 2 * (previous - value) - 1)
            previous = value
    digits = np.array(nibbles + [0] * (-len(nibbles) % 8), np.uint32).reshape(-1, 8)
    words = (digits << np.arange(28, -1, -4, dtype=np.uint32)).sum(axis=1)
    return struct.pack("<II", *depth_mm.shape[::-1]) + words.astype("<u4").tobytes()


@dataclasses.dataclass
class Shot:
    """The messages for one frame, which a condition may change or set to None."""

    index: int
    frame: Frame
    rgb: object
    depth: object
    info: object
    depth_info: object
    tf: object
    tf_delay_s: float = 0.0

    def set_colour(self, pixels, encoding):
        self.rgb = writer.image(self.frame.stamp_ns, self.rgb.header.frame_id, pixels, encoding)

    def set_depth(self, pixels, encoding):
        self.depth = writer.image(self.frame.stamp_ns, self.depth.header.frame_id, pixels, encoding)

    def compress_depth(self, label, data):
        self.depth = writer.compressed(self.frame.stamp_ns, self.depth.header.frame_id, label, data)

    def set_lens(self, camera, width, height, which=("info", "depth_info")):
        for name in which:
            frame = getattr(self, name).header.frame_id
            setattr(
                self, name, writer.camera_info(self.frame.stamp_ns, frame, camera, width, height)
            )

    def set_frame(self, name, which=("rgb", "depth", "info", "depth_info")):
        for each in which:
            getattr(self, each).header.frame_id = name

    def set_pose(self, fixed_from_optical, prefix=""):
        """A level base on the floor under the camera, and a head that carries it."""
        forward = self.frame.fixed_from_camera[:3, 2]
        base = matrix((*fixed_from_optical[:2, 3], 0), z=np.arctan2(forward[1], forward[0]))
        body = fixed_from_optical @ np.linalg.inv(matrix_of(OPTICAL_IN_BODY))
        self.tf = writer.transforms(
            self.frame.stamp_ns,
            (f"{prefix}odom", f"{prefix}base_link", seven(base)),
            (f"{prefix}base_link", f"{prefix}camera_link", seven(np.linalg.inv(base) @ body)),
        )


def matrix_of(pose):
    result = matrix(pose[:3])
    result[:3, :3] = Rotation.from_quat(pose[3:]).as_matrix()
    return result


def shoot(index, frame):
    (height, width), stamp_ns, optical = (
        frame.rgb.shape[:2],
        frame.stamp_ns,
        synthetic_messages.OPTICAL,
    )
    shot = Shot(
        index,
        frame,
        writer.image(stamp_ns, optical, frame.rgb, "rgb8"),
        writer.image(stamp_ns, optical, millimetres(frame.depth_m), "16UC1"),
        writer.camera_info(stamp_ns, optical, frame.intrinsics, width, height),
        writer.camera_info(stamp_ns, optical, frame.intrinsics, width, height),
        None,
    )
    shot.set_pose(frame.fixed_from_camera)
    return shot


STATIC = [("camera_link", synthetic_messages.OPTICAL, OPTICAL_IN_BODY)]
DEPTH_INFO = "/camera/aligned_depth_to_color/camera_info"


def packets(
    frames,
    condition: Callable[[Shot], object] = lambda shot: None,
    static=STATIC,
    rename=lambda topic: topic,
):
    """(seconds, packet) in the order of recording."""
    timed = [(0.0, "/tf_static", writer.transforms(0, *static))] if static else []
    for index, frame in enumerate(frames):
        shot = shoot(index, frame)
        condition(shot)
        at_s = index + 1.0
        timed += [(at_s + shot.tf_delay_s, "/tf", shot.tf)]
        timed += [(at_s, synthetic_messages.INFO, shot.info), (at_s, DEPTH_INFO, shot.depth_info)]
        for topic, image, suffix in (
            (synthetic_messages.RGB, shot.rgb, "/compressed"),
            (synthetic_messages.DEPTH, shot.depth, "/compressedDepth"),
        ):
            timed += [(at_s, topic + suffix if hasattr(image, "format") else topic, image)]
    ordered = sorted(timed, key=lambda each: each[0])
    return [(at_s, writer.pack(rename(topic), each)) for at_s, topic, each in ordered if each]


def write(path, timed, storage="MCAP"):
    return writer.write_bag(path, timed, START_NS, storage)


def new_memory(settings=None):
    return Memory(Config.from_settings(settings or {}), TokenLayout())


def replayed(bag, settings=None):
    """The ingest that a whole recording leaves behind, and the canvas that a query would get."""
    memory = new_memory({**EVERY_TOKEN, **(settings or {})})
    with Replay(bag, memory) as replay:
        replay.play()
        selection = memory.select(replay.query("?", Origin.centroid()))
    return replay.ingest, build_canvas(selection.keyframes, selection.origin, memory.layout)


def direct_canvas(frames):
    """The canvas of frames that never were messages."""
    memory = new_memory(EVERY_TOKEN)
    for frame in frames:
        memory.observe(frame)
    return build_canvas(memory.keyframes, Origin.at((0, 0, 1), 0), memory.layout)


def shifted(camera, columns=0.0, rows=0.0):
    return Pinhole(camera.fx, camera.fy, camera.cx + columns, camera.cy + rows)
