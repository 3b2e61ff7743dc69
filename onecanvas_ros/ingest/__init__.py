"""Turns serialized ROS messages into frames, without ROS: the same code runs live and in replay."""
