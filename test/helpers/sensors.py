"""Messages of sensors other than an RGB-D camera: odometry, video and point clouds."""

import fractions

import av
import numpy as np
import scenes

from onecanvas_ros.ingest import messages
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.bag.writer import build, header
from onecanvas_ros.sim.synthetic_messages import OPTICAL, RGB


def pose_message(kind, stamp_ns, world, child, pose):
    at, turn = "geometry_msgs/msg/Point", "geometry_msgs/msg/Quaternion"
    pose = build("geometry_msgs/msg/Pose", build(at, *pose[:3]), build(turn, *pose[3:]))
    if kind == messages.POSE:
        return build(kind, header(stamp_ns, world), pose)
    still = build("geometry_msgs/msg/Twist", *[build("geometry_msgs/msg/Vector3", 0, 0, 0)] * 2)
    return build(
        kind,
        header(stamp_ns, world),
        child,
        build("geometry_msgs/msg/PoseWithCovariance", pose, np.zeros(36)),
        build("geometry_msgs/msg/TwistWithCovariance", still, np.zeros(36)),
    )


def with_pose_topic(timed, topic="/odom", kind=messages.ODOMETRY, world="odom", until_s=np.inf):
    """The base's poses move from TF to a topic. After `until_s`, they are on both."""
    changed = []
    for at_s, packet in timed:
        if packet.topic == "/tf":
            message = packet.decode()
            base = message.transforms[0] if at_s > until_s else message.transforms.pop(0)
            at, turn = base.transform.translation, base.transform.rotation
            pose = at.x, at.y, at.z, turn.x, turn.y, turn.z, turn.w
            stamp_ns = messages.nanoseconds(base.header.stamp)
            moved = pose_message(kind, stamp_ns, world, base.child_frame_id, pose)
            changed.append((at_s, writer.pack(topic, moved)))
            packet = writer.pack("/tf", message)
        changed.append((at_s, packet))
    return changed


def with_video(timed, frames, encoder="libx264", kind=messages.FOXGLOVE_VIDEO, b_frames=0):
    """Colour becomes a video with a keyframe at every fourth picture."""
    codec = av.CodecContext.create(encoder, "w")
    codec.height, codec.width = frames[0].rgb.shape[:2]
    codec.pix_fmt, codec.time_base, codec.thread_count = "yuv420p", fractions.Fraction(1, 30), 1
    own = f"keyint=4:min-keyint=4:scenecut=0:bframes={b_frames}:b-adapt=0"
    own += ":log-level=none:open-gop=0:pools=none" * (encoder == "libx265")
    codec.options = {"preset": "ultrafast", "crf": "12", f"{encoder[3:]}-params": own}
    coded = []
    for index, frame in enumerate(frames):
        picture = av.VideoFrame.from_ndarray(np.ascontiguousarray(frame.rgb), "rgb24")
        picture.pts = index
        coded += codec.encode(picture)
    pictures = iter([*coded, *codec.encode(None)])

    def next_packet():
        coded = next(pictures)
        head, data = header(frames[coded.pts].stamp_ns, OPTICAL), np.frombuffer(coded, np.uint8)
        if kind == messages.FOXGLOVE_VIDEO:
            return writer.pack(f"{RGB}/foxglove", build(kind, head.stamp, OPTICAL, data, "h264"))
        if kind == messages.FFMPEG_VIDEO:  # an OAK camera has this label on H.265 as well
            fields = codec.width, codec.height, "libx264", coded.pts, coded.is_keyframe, False
            return writer.pack(f"{RGB}/ffmpeg", build(kind, head, *fields, data))
        return writer.pack(f"{RGB}/compressed", build(kind, head, "h264", data))

    return [(at_s, next_packet() if each.topic == RGB else each) for at_s, each in timed]


def cloud(stamp_ns, frame, points_m, times=None):
    """Points are padded as PCL's are. `times` is the name of a field, and its values."""
    name, values = times or ("intensity", np.zeros(points_m.shape[:-1], "f4"))
    layout = {"names": [*"xyz", name], "formats": ["f4"] * 3 + [values.dtype], "itemsize": 32}
    table = np.zeros(np.atleast_2d(values).shape, {**layout, "offsets": [0, 4, 8, 16]})
    for key, column in zip(table.dtype.names, [*np.moveaxis(points_m, -1, 0), values], strict=True):
        table[key] = column
    kinds = {"uint32": 6, "float32": 7, "float64": 8}
    fields = [
        build("sensor_msgs/msg/PointField", key, offset, kinds[dtype.name], 1)
        for key, (dtype, offset) in table.dtype.fields.items()
    ]
    shape = *table.shape, fields, False, 32, 32 * table.shape[1]
    data = table.view(np.uint8).ravel()
    return build(messages.POINT_CLOUD, header(stamp_ns, frame), *shape, data, False)


def optical_points(frame):
    rows, columns = np.indices(frame.depth_m.shape)
    return frame.intrinsics.lift(columns, rows, np.where(frame.depth_m > 0, frame.depth_m, np.nan))


def with_clouds(frames, clouds, **options):
    """No depth image, but the clouds that `clouds(frame)` gives by topic."""

    def without_depth(shot):
        shot.depth = shot.depth_info = None

    timed = scenes.packets(frames, without_depth, **options)
    for index, frame in enumerate(frames):
        timed += [(index + 1.0, writer.pack(*each)) for each in clouds(frame).items()]
    return sorted(timed, key=lambda each: each[0])


def rings(frame, every=8, columns=slice(None)):
    """The returns of a lidar at the lens, in the body axes of camera_link."""
    x_m, y_m, z_m = np.moveaxis(optical_points(frame)[2::every, columns][:, ::2], -1, 0)
    return np.stack([z_m, -x_m, -y_m], axis=-1)
