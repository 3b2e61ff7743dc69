"""Offers of topics, and the cameras that are found among them."""

from onecanvas_ros import Config
from onecanvas_ros.ingest.messages import CAMERA_INFO, COMPRESSED_IMAGE, IMAGE
from onecanvas_ros.ingest.topic_discovery import plan_cameras


def offer(prefix, names, transports=False):
    types = {prefix + each: CAMERA_INFO if "info" in each else IMAGE for each in names.split()}
    for topic in [each for each in types if transports and types[each] == IMAGE]:
        for suffix in ("compressed", "compressedDepth", "zstd"):
            types[f"{topic}/{suffix}"] = COMPRESSED_IMAGE
    return types


def plans(types, settings=None, encodings=None, scope="/"):
    return plan_cameras(Config.from_settings(settings or {}), types, encodings or {}, scope)
