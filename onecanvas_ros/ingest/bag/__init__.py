"""Reads ROS 1 and ROS 2 recordings as a stream, and never writes beside them."""

from onecanvas_ros.ingest.bag.reader import Recording

__all__ = ["Recording"]
