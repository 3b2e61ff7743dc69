"""Finds named objects in the keyframes, and a navigation goal in front of each."""

from onecanvas_ros.core.records import LocatedObject
from onecanvas_ros.objects.locator import Locator
from onecanvas_ros.objects.records import Detection, Detector

__all__ = ["Detection", "Detector", "LocatedObject", "Locator"]
