"""Keeps keyframes, and chooses the ones that a query is shown. It knows nothing of features."""

from onecanvas_ros.memory.store import Memory

__all__ = ["Memory"]
