"""A video or a folder of photos as a source: images with no depth, lens or pose."""

from onecanvas_ros.ingest.video.source import files, is_footage, observe, read

__all__ = ["files", "is_footage", "observe", "read"]
