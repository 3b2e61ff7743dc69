"""Finds named things in the remembered frames, and places for the robot to stand before them."""

from onecanvas_ros.core.records import LocatedObject
from onecanvas_ros.objects.locator import Locator
from onecanvas_ros.objects.records import Detection, Detector

__all__ = ["Detection", "Detector", "LocatedObject", "Locator"]
