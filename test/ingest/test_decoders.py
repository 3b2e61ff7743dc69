"""The byte-level readers: right on good input, and a cheap, named refusal on any other."""

import contextlib
import dataclasses
import struct
import tracemalloc
import zlib

import numpy as np
import pytest
import scenes
from hypothesis import given, settings
from hypothesis import strategies as st
from hypothesis.extra.numpy import arrays

from onecanvas_ros.core.errors import SensorError
from onecanvas_ros.ingest.bag import writer
from onecanvas_ros.ingest.camera.decode import decode_colour, decode_depth
from onecanvas_ros.ingest.camera.rvl import decode_rvl
from onecanvas_ros.ingest.messages import IMAGE, Packet, typestore
from onecanvas_ros.ingest.pipeline import Ingest
from onecanvas_ros.sim import box_room

seeded = settings(derandomize=True, deadline=None, database=None, max_examples=200)
FRAME = box_room.lap(1, 32, 24)[0]
DEPTH_MM = scenes.millimetres(FRAME.depth_m)


def depth_packet(label, data):
    return writer.pack("/depth", writer.compressed(1, "eye", label, data))


@st.composite
def damaged(draw, data):
    data = bytearray(data)
    for _ in range(draw(st.integers(0, 4))):
        # Mostly near the start, where the sizes are.
        place = draw(st.integers(0, min(len(data), 120) - 1) | st.integers(0, len(data) - 1))
        data[place] = draw(st.sampled_from([0, 127, 255]) | st.integers(0, 255))
    return bytes(data[: draw(st.just(len(data)) | st.integers(0, len(data)))])


@contextlib.contextmanager
def allocating_under(limit_bytes):
    tracemalloc.start()
    try:
        yield
        assert tracemalloc.get_traced_memory()[1] < limit_bytes
    finally:
        tracemalloc.stop()


def test_rvl_example_from_the_format():
    payload = struct.pack("<II", 4, 1) + bytes.fromhex("0020a122")

    assert decode_rvl(np.frombuffer(payload, np.uint8)).tolist() == [[0, 0, 5, 6]]


@seeded
@given(arrays(np.uint16, st.tuples(st.integers(1, 9), st.integers(1, 9))))
def test_rvl_decodes_what_a_separate_encoder_wrote(depth_mm):
    decoded = decode_rvl(np.frombuffer(scenes.encode_rvl(depth_mm), np.uint8))

    np.testing.assert_array_equal(decoded, depth_mm)


@seeded
@given(
    st.integers(1, 2**31 - 1),
    st.integers(0, 10**9 - 1),
    st.text("abc_é", max_size=9),
    st.booleans(),
)
def test_the_header_peek_agrees_with_full_decoding(seconds, fraction_ns, frame, little_endian):
    stamp_ns = seconds * 10**9 + fraction_ns
    message = writer.image(stamp_ns, frame, FRAME.rgb, "rgb8")
    data = bytes(typestore().serialize_cdr(message, IMAGE, little_endian=little_endian))
    ros1 = bytes(typestore().cdr_to_ros1(typestore().serialize_cdr(message, IMAGE), IMAGE))

    assert Packet("/rgb", IMAGE, data).header() == (stamp_ns, frame)
    assert Packet("/rgb", IMAGE, ros1, ros1=True).header() == (stamp_ns, frame)


SAMPLES = {
    "rvl": depth_packet("16UC1; compressedDepth rvl", bytes(12) + scenes.encode_rvl(DEPTH_MM)),
    "png": depth_packet(
        "32FC1; compressedDepth png", struct.pack("<iff", 0, 10100, -1009) + scenes.png(DEPTH_MM)
    ),
    "raw": writer.pack("/depth", writer.image(1, "eye", DEPTH_MM, "16UC1")),
}


@pytest.mark.parametrize("name", SAMPLES)
@seeded
@given(data=st.data())
def test_damaged_bytes_are_refused_without_a_large_allocation(name, data):
    packet = dataclasses.replace(SAMPLES[name], data=data.draw(damaged(SAMPLES[name].data)))
    decode_depth(SAMPLES[name])  # so that first-use set-up is not measured

    for read in (Packet.header, decode_depth, decode_colour):
        with allocating_under(5e6), contextlib.suppress(SensorError):
            read(packet)


def test_a_false_size_is_refused_before_anything_is_allocated():
    header = b"IHDR" + struct.pack(">IIBBBBB", 9000, 9000, 16, 0, 0, 0, 0)
    honest = scenes.png(DEPTH_MM)
    lying_png = honest[:12] + header + struct.pack(">I", zlib.crc32(header)) + honest[33:]
    lying_rvl = struct.pack("<II", 4000, 4000) + scenes.encode_rvl(DEPTH_MM)[8:]

    for codec, data, message in (("png", lying_png, "9000x9000"), ("rvl", lying_rvl, "corrupt")):
        packet = depth_packet(f"16UC1; compressedDepth {codec}", bytes(12) + data)
        with allocating_under(5e6), pytest.raises(SensorError, match=message):
            decode_depth(packet)


STREAM = scenes.packets(
    [
        dataclasses.replace(each, stamp_ns=each.stamp_ns + scenes.START_NS)
        for each in box_room.lap(4, 32, 24)
    ]
)


@seeded
@given(data=st.data())
def test_one_damaged_message_of_any_kind_never_stops_ingest(data):
    second = [index for index, (at_s, _) in enumerate(STREAM) if at_s == 2]
    victim = data.draw(st.sampled_from(second))
    ingest = Ingest(scenes.new_memory())
    ingest.discover({packet.topic: packet.msgtype for _, packet in STREAM}, {})

    for index, (at_s, packet) in enumerate(STREAM):
        if index == victim:
            packet = dataclasses.replace(packet, data=data.draw(damaged(packet.data)))
        ingest.feed(packet, at_s)
    ingest.advance(9, final=True)

    stats = ingest.cameras["camera"].stats
    assert ingest.memory.keyframes[-1].stamp_ns == scenes.START_NS + 4 * 10**9
    assert stats.kept >= 3
    assert stats.kept + stats.skipped + stats.drops.total() >= 4
