import hashlib
import json
import os
import shutil
import sqlite3
from collections import Counter
from contextlib import closing

import numpy as np
import pytest
import scenes
from rosbags import rosbag1
from support import DATA

from onecanvas_ros import OneCanvasError, Origin, Replay
from onecanvas_ros.ingest.bag import Recording
from onecanvas_ros.ingest.bag.repair import zstd
from onecanvas_ros.ingest.messages import typestore
from onecanvas_ros.sim import synthetic_messages

BAGS = [
    *("empty", "metadata_v1", "nav2_turtlebot.mcap", "no_metadata", "rewriter_mcap"),
    *("ros1_camera.bag", "ros1_lz4.bag", "split_mcap", "talker_mcap", "talker_sqlite3"),
    *("zstd_file", "zstd_message"),
]
FRAMES = scenes.room_frames()
TIMED = scenes.packets(FRAMES)


def contents(folder):
    files = (each for each in folder.rglob("*") if each.is_file())
    return {each: hashlib.sha1(each.read_bytes()).digest() for each in files}


def assert_replays(source, frames=FRAMES, settings=None):
    canvas = scenes.replayed(source, settings)[1]
    np.testing.assert_allclose(canvas.points_m, scenes.direct_canvas(frames).points_m, atol=1e-4)


def storage_file(folder, timed=TIMED, storage="MCAP"):
    return next(scenes.write(folder, timed, storage).glob(f"{folder.name}.*"))


@pytest.mark.parametrize("name", BAGS)
def test_the_doctor_counts_every_message_of_third_party_bags(data, run, name):
    expected = json.loads((DATA / "bags" / "counts.json").read_text())[name]
    before = contents(data / "bags")

    status, out, _ = run("doctor", data / "bags" / name, "--json")

    report = json.loads(out)
    assert report["topics"] == expected["topics"]
    assert (status, report["ok"]) == (1, False)
    lacking = "No odom" if name == "ros1_camera.bag" else "image topic"
    assert lacking in report["problems"][0]["cause"]
    assert contents(data / "bags") == before


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
def test_a_folder_or_its_file_replays_untouched_under_an_awkward_name(tmp_path, storage):
    storage_file(tmp_path / "bag", storage=storage)
    folder = (tmp_path / "bag").rename(tmp_path / "run #2? 100% café")
    folder.chmod(0o555)
    before = contents(folder)

    for source in (folder, *folder.iterdir()):
        assert_replays(source)

    assert contents(folder) == before


def test_a_ros1_bag_replays(tmp_path):
    with rosbag1.Writer(tmp_path / "old.bag") as writer:
        types = {packet.topic: packet.msgtype for _, packet in TIMED}
        links = {
            topic: writer.add_connection(topic, msgtype, typestore=typestore(ros1=True))
            for topic, msgtype in types.items()
        }
        for at_s, packet in TIMED:
            data = typestore().cdr_to_ros1(packet.data, packet.msgtype)
            writer.write(links[packet.topic], scenes.START_NS + int(at_s * 1e9), data)

    assert_replays(tmp_path / "old.bag")


@pytest.fixture
def splits(tmp_path):
    """Twelve splits of two frames each, with no metadata, and static TF only in the first."""
    folder = tmp_path / "drive"
    folder.mkdir()
    for number in range(12):
        part = [each for each in TIMED if max(each[0] - 1, 0) // 2 == number]
        storage_file(tmp_path / f"part{number}", part).rename(folder / f"drive_{number}.mcap")
    return folder


def test_splits_are_read_in_order_as_one(splits):
    assert_replays(splits)


def test_a_lone_later_split_works_with_supplied_static_transforms(splits):
    with pytest.raises(OneCanvasError, match=r"frames\.static"):
        scenes.replayed(splits / "drive_3.mcap")

    static = f"camera_link {synthetic_messages.OPTICAL} 0 0 0 -0.5 0.5 -0.5 0.5"
    assert_replays(splits / "drive_3.mcap", FRAMES[6:8], {"frames.static": [static]})


def test_a_lost_or_unreadable_split_is_reported_and_the_rest_is_read(splits, caplog):
    names = [f"drive_{number}.mcap" for number in range(12)]
    metadata = {"rosbag2_bagfile_information": {"relative_file_paths": names, "message_count": 0}}
    (splits / "metadata.yaml").write_text(json.dumps(metadata))
    (splits / "drive_10.mcap").unlink()
    (splits / "drive_11.mcap").write_bytes(b"")

    assert_replays(splits, FRAMES[:20])

    assert "lacks drive_10.mcap" in caplog.text
    assert f"Cannot read {splits / 'drive_11.mcap'}" in caplog.text


def test_a_gap_in_splits_without_metadata_is_reported(splits, caplog):
    (splits / "drive_10.mcap").unlink()

    assert_replays(splits, FRAMES[:20] + FRAMES[22:])

    assert "lacks drive_10.mcap" in caplog.text


def test_compression_is_detected(tmp_path):
    plain = storage_file(tmp_path / "file", storage="SQLITE3")
    plain.with_suffix(".db3.zstd").write_bytes(zstd.compress(plain.read_bytes()))
    plain.unlink()
    packed = [
        (at_s, type(each)(each.topic, each.msgtype, zstd.compress(each.data)))
        for at_s, each in TIMED
    ]

    assert_replays(tmp_path / "file")
    assert_replays(storage_file(tmp_path / "message", packed))


@pytest.mark.parametrize("storage", ["MCAP", "SQLITE3"])
@pytest.mark.parametrize("kept", [0.31, 0.7])
def test_a_truncated_file_is_reported_with_the_span_recovered(tmp_path, storage, kept):
    file = storage_file(tmp_path / "bag", storage=storage)
    (tmp_path / "bag" / "metadata.yaml").unlink()
    os.truncate(file, int(file.stat().st_size * kept))

    with Recording(tmp_path / "bag") as recording:
        read = list(recording.packets(recording.types))

    whole = Counter(packet.topic for _, packet in read)[synthetic_messages.DEPTH]
    assert whole >= int(kept * len(FRAMES)) - 1
    assert [each.data for _, each in read] == [each.data for _, each in TIMED[: len(read)]]
    assert f"is truncated; 0.0 s to {read[-1][0]:.1f} s" in recording.problems[0].cause
    assert_replays(tmp_path / "bag", FRAMES[:whole])


def test_messages_left_in_sqlites_write_ahead_log_are_read(tmp_path):
    file = storage_file(tmp_path / "bag", storage="SQLITE3")
    with closing(sqlite3.connect(file, isolation_level=None)) as database:
        later = database.execute("SELECT * FROM messages WHERE id > 40").fetchall()
        database.execute("DELETE FROM messages WHERE id > 40")
        database.executescript("PRAGMA journal_mode=WAL; PRAGMA wal_autocheckpoint=0")
        database.executemany("INSERT INTO messages VALUES (?, ?, ?, ?)", later)
        crashed = shutil.copytree(tmp_path / "bag", tmp_path / "crashed")
    before = contents(crashed)

    assert_replays(crashed)

    assert contents(crashed) == before


@pytest.mark.parametrize(
    ("files", "source", "message"),
    [
        ([], "nowhere", "does not exist"),
        (["notes.txt"], "notes.txt", "not a recording"),
        (["a.mcap"], "a.mcap", "Cannot read .*a.mcap"),
        (["a.db3"], "a.db3", "Cannot read .*a.db3"),
        (["a.bag"], "a.bag", "Cannot read .*a.bag"),
        (["a.mcap", "b.mcap"], "", "several recordings: a.mcap, b.mcap"),
        (["inner/metadata.yaml"], "", "Did you mean .*inner"),
    ],
)
def test_what_is_no_recording_is_named(tmp_path, files, source, message):
    for name in files:
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("something else")

    with pytest.raises(OneCanvasError, match=message):
        Recording(tmp_path / source)


def test_replay_goes_on_in_steps_and_shows_no_later_frame(tmp_path, engine):
    with Replay(scenes.write(tmp_path / "bag", TIMED), engine.memory) as replay:
        for seconds in (3, 7):
            replay.play(until_s=seconds + 0.5)
            answer = engine.ask(replay.query("Where?"), max_new_tokens=1)

            assert answer.frames_used == seconds
            camera_m = FRAMES[seconds - 1].fixed_from_camera[:3, 3]
            np.testing.assert_allclose(answer.origin.position_m, camera_m, atol=1e-9)
        assert engine.ask(replay.query("?", Origin.centroid())).origin.yaw_rad == np.pi / 2
        with pytest.raises(OneCanvasError, match=r"from 7\.5 to 24\.0 s"):
            replay.play(until_s=2)
