"""A camera at full rate, too fast to render: the same few views, stamped anew."""

import struct
from collections.abc import Iterator

from onecanvas_ros.ingest.bag.writer import camera_info, image, pack, transforms
from onecanvas_ros.ingest.messages import CAMERA_INFO, IMAGE, TF, Packet
from onecanvas_ros.sim import box_room
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, OPTICAL, lens

RGB, DEPTH = "/camera/color/image_raw", "/camera/aligned_depth_to_color/image_raw"
INFO = "/camera/color/camera_info"
TYPES = {RGB: IMAGE, DEPTH: IMAGE, INFO: CAMERA_INFO, "/tf": TF, "/tf_static": TF}
_VIEWS = 40  # around the lap


class Robot:
    """Sends colour and depth at 30 Hz and TF at 200 Hz, from views rendered beforehand."""

    def __init__(self, width: int, height: int, views: int = _VIEWS) -> None:
        self._view = 0  # where the last packets left it, so that the next ones show no jump
        self._info = pack(INFO, camera_info(0, OPTICAL, lens(width, height), width, height))
        self._views = [
            (
                pack(RGB, image(0, OPTICAL, frame.rgb, "rgb8")),
                pack(DEPTH, image(0, OPTICAL, (frame.depth_m * 1000).astype("<u2"), "16UC1")),
            )
            for frame in box_room.lap(views, width, height)
        ]

    def packets(
        self,
        start_ns: int,
        seconds: float,
        driving: bool = True,
        sparse: bool = False,
        resume: bool = False,
    ) -> Iterator[tuple[float, Packet]]:
        """Each with its seconds from the start. A driving robot steps on twice a second.

        If `sparse`, there is one frame for each step, and a tenth of the TF. With `resume`, it
        goes on from where it last was.
        """
        tf_ticks, frame_ticks = (30, 300) if sparse else (3, 20)
        first = self._view if resume else 0
        yield 0.0, pack("/tf_static", transforms(0, ("base_link", OPTICAL, BASE_FROM_CAMERA)))
        for tick in range(round(seconds * 600) + 1):
            stamp_ns, view = (
                start_ns + tick * 10**9 // 600,
                (first + tick // 300 * driving) % len(self._views),
            )
            self._view = view
            if tick % tf_ticks == 0:
                pose = box_room.base_pose(view / len(self._views))
                yield tick / 600, pack("/tf", transforms(stamp_ns, ("odom", "base_link", pose)))
            if tick % frame_ticks == 10:
                stamp = struct.pack("<iI", *divmod(stamp_ns, 10**9))
                for each in (self._info, *self._views[view]):
                    data = b"".join([each.data[:4], stamp, memoryview(each.data)[12:]])
                    yield tick / 600, Packet(each.topic, each.msgtype, data)
