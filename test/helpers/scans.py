"""Writes small scenes in the formats of the public data sets, sharing no code with the readers.

Each frame shows a red, a green and a blue spot at known world points, projected by OpenCV.
"""

import json

import cv2
import numpy as np
from scipy.spatial.transform import Rotation

SPOTS_M = np.array([[3.1, 1.3, 0.9], [3.6, 0.2, 1.5], [2.7, 0.6, 0.6]])
MESH_M = np.array([[-1.0, -2.0, 0.0], [5.0, 1.0, 0.4], [4.9, 3.0, 2.6], [4.8, 0.9, 0.1]])
MESH_CENTRE_M = 2.0, 0.5, 1.3


def camera_pose(index, roll_rad=0.0):
    """Optical frame to a z-up world: it looks roughly along +x, and x counts the frames."""
    pose = np.eye(4)
    level = Rotation.from_matrix([[0, 0, 1], [-1, 0, 0], [0, -1, 0]])
    turned = Rotation.from_euler("zy", (0.1 + 0.001 * index, 0.08)) * level
    pose[:3, :3] = (turned * Rotation.from_euler("z", roll_rad)).as_matrix()
    pose[:3, 3] = 0.01 * index, 0.4, 1.3
    return pose


def _pictures(pose, lens, depth_wh, zoom):
    """BGR at `zoom` times the size of depth. Pixel i spans i to i + 1, as for the model."""
    (fx, fy, cx, cy), inverse = lens, np.linalg.inv(pose)
    matrix = np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1.0]])
    rotation = cv2.Rodrigues(inverse[:3, :3])[0]
    pixels = cv2.projectPoints(SPOTS_M, rotation, inverse[:3, 3], matrix, None)[0][:, 0]
    depth_mm = np.full(depth_wh[::-1], 6000, np.uint16)
    bgr = np.full((depth_wh[1] * zoom, depth_wh[0] * zoom, 3), 60, np.uint8)
    for channel, (pixel, spot_m) in enumerate(zip(pixels, SPOTS_M, strict=True)):
        along_m = (spot_m - pose[:3, 3]) @ pose[:3, 2]
        cv2.circle(depth_mm, pixel.astype(int).tolist(), 9, round(1000 * along_m), -1)
        centre = np.rint(16 * (pixel * zoom - 0.5)).astype(int).tolist()
        cv2.circle(bgr, centre, 96 * zoom, (255 * np.eye(3)[2 - channel]).tolist(), -1, 16, 4)
    return bgr, depth_mm


def _save(path, content):
    path.parent.mkdir(parents=True, exist_ok=True)
    if isinstance(content, str):
        path.write_text(content)
    else:
        cv2.imwrite(str(path), content)


def _words(numbers):
    return " ".join(map(str, np.ravel(numbers)))


def write_scannet(root, name="scene0001_00", frames=3, lost=(), first=0):
    folder, lens = root / "scannet" / "scans" / name, (171.0, 176.0, 101.0, 72.0)
    depth_from_colour = np.eye(4)
    depth_from_colour[:3, :3] = Rotation.from_rotvec((0.02, -0.03, 0.01)).as_matrix()
    depth_from_colour[:3, 3] = 0.09, -0.02, 0.03
    for index in range(frames):
        bgr, depth_mm = _pictures(camera_pose(first + index), lens, (208, 156), 2)
        pose = camera_pose(first + index) @ depth_from_colour
        _save(folder / "color" / f"{index}.jpg", bgr)
        _save(folder / "depth" / f"{index}.png", depth_mm)
        pose = np.full((4, 4), -np.inf) if index in lost else pose
        _save(folder / "pose" / f"{index}.txt", "".join(f"{_words(row)}\n" for row in pose))
    facts = {
        "axisAlignment": "0 1 0 -2 -1 0 0 3 0 0 1 0 0 0 0 1",
        "colorToDepthExtrinsics": _words(depth_from_colour),
        "fx_color": 1170.2,
        **dict(zip(("fx_depth", "fy_depth", "mx_depth", "my_depth"), lens, strict=True)),
        "sceneType": "Living room / Lounge",
    }
    _save(folder / f"{name}.txt", "".join(f"{key} = {each}\n" for key, each in facts.items()))
    properties = [f"float {axis}" for axis in "xyz"] + [
        f"uchar {c}" for c in ["red", "green", "blue", "alpha"]
    ]
    header = "ply\nformat binary_little_endian 1.0\ncomment VCGLIB generated\nelement vertex 4\n"
    header += "".join(f"property {each}\n" for each in properties)
    header += "element face 1\nproperty list uchar int vertex_indices\nend_header\n"
    body = b"".join(each.astype("<f4").tobytes() + b"\n\xff\r\xff" for each in MESH_M)
    face = b"\3" + np.arange(3, dtype="<i4").tobytes()
    (folder / f"{name}_vh_clean_2.ply").write_bytes(header.encode() + body + face)
    return folder


def write_scannetpp(root, name="0a1b2c3d4e", frames=3):
    folder, entries = root / "scannetpp" / "data" / name / "iphone", {}
    y_up_from_z_up = np.eye(4)
    y_up_from_z_up[:3, :3] = Rotation.from_euler("x", -90, degrees=True).as_matrix()
    for index in range(2 * frames):  # the video has more frames than were extracted
        stem, pose = f"frame_{index:06}", camera_pose(index / 2)
        entries[stem] = {
            "pose": (y_up_from_z_up @ pose).tolist(),
            "aligned_pose": np.eye(4).tolist(),
            "intrinsic": [[1500.0, 0, 960], [0, 1530, 720], [0, 0, 1]],
        }
        if index % 2 == 0:
            bgr, depth_mm = _pictures(pose, (200, 204, 128, 96), (256, 192), 2)
            _save(folder / "rgb" / f"{stem}.jpg", bgr)
            _save(folder / "depth" / f"{stem}.png", depth_mm)
    _save(folder / "pose_intrinsic_imu.json", json.dumps(entries))
    return folder


def write_arkitscenes(root, name="41000001", frames=3, roll_rad=0.0):
    folder, lens = root / "arkitscenes" / "raw" / "Validation" / name, (205.0, 211, 123, 99)
    track = ""
    for index in range(frames + 1):  # the last frame has no pose near it
        at_s, pose = 998.5 + index, camera_pose(index, roll_rad)
        bgr, depth_mm = _pictures(pose, lens, (256, 192), 2)
        _save(folder / "vga_wide" / f"{name}_{at_s + 0.017:.3f}.png", bgr)
        _save(folder / "vga_wide" / f"{name}_{at_s - 0.4:.3f}.png", bgr[:1, :1])
        _save(folder / "lowres_depth" / f"{name}_{at_s:.3f}.png", depth_mm)
        pincam = folder / "lowres_wide_intrinsics" / f"{name}_{at_s:.3f}.pincam"
        _save(pincam, f"256 192 {_words(lens)}")
        if index < frames:
            inverse = np.linalg.inv(pose)
            turn = cv2.Rodrigues(inverse[:3, :3])[0]
            track += f"{at_s + 0.03} {_words(turn)} {_words(inverse[:3, 3])}\n"
    _save(folder / "lowres_wide.traj", track)
    return folder


def write_sqa3d(root, rows, split="test"):
    """Each row is a scene, a question, its answer, a position and a turn in radians."""
    questions, notes = [], []
    for number, (scene, question, answer, position_m, turn_rad) in enumerate(rows, 220602000001):
        shared = {"scene_id": scene, "question_id": number}
        questions.append({**shared, "situation": "I am by the door.", "question": question})
        turn = Rotation.from_euler("z", turn_rad).as_quat()
        notes.append(
            {
                **shared,
                "answers": [{"answer": answer}],
                "position": dict(zip("xyz", position_m, strict=True)),
                "rotation": dict(zip(("_x", "_y", "_z", "_w"), turn, strict=True)),
            }
        )
    folder = root / "sqa_task" / "balanced"
    for kind, content in (
        ("questions", {"questions": questions}),
        ("sqa_annotations", {"annotations": notes[::-1]}),
    ):
        _save(folder / f"v1_balanced_{kind}_{split}_scannetv2.json", json.dumps(content))


def write_lines(path, rows):
    _save(path, "".join(f"{json.dumps(row)}\n" for row in rows))
    return path
