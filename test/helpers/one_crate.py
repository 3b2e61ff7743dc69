"""One frame of a crate, as messages, and a saved detector that finds it, for a node's process."""

import numpy as np
import scenes
import torch
import transformers as hf
from box_worlds import CRATE, FLOOR, WALL

from onecanvas_ros import Frame
from onecanvas_ros.core.geometry import pose_matrix
from onecanvas_ros.sim.camera import BASE_FROM_CAMERA, lens
from onecanvas_ros.sim.renderer import Renderer
from onecanvas_ros.sim.world import World

POSE = pose_matrix(BASE_FROM_CAMERA)
LENS = lens(320, 240)
RGB, DEPTH_M, OWNERS = Renderer(World((), (), (FLOOR, WALL), (CRATE,)), LENS, 320, 240).render(POSE)
TIMED = scenes.packets([Frame(RGB, DEPTH_M, LENS, POSE, scenes.START_NS)])


def save_detector(folder):
    """A real YOLOS, whose heads always give the crate's box, as a backpack."""
    shape = hf.YolosConfig(
        hidden_size=8,
        intermediate_size=8,
        num_hidden_layers=1,
        num_attention_heads=1,
        image_size=[32, 32],
        num_detection_tokens=1,
        id2label={0: "backpack", 1: "bed"},
    )
    network = hf.YolosForObjectDetection(shape)
    places = np.argwhere(OWNERS == 0)[:, ::-1] / (320, 240)
    low, high = places.min(axis=0), places.max(axis=0)
    box = torch.tensor([*(low + high) / 2, *(high - low)]).logit()
    for head, bias in (
        (network.bbox_predictor, box),
        (network.class_labels_classifier, torch.tensor([5.0, 0, 0])),
    ):
        head.layers[-1].weight.data.zero_()
        head.layers[-1].bias.data.copy_(bias)
    network.save_pretrained(folder)
    hf.YolosImageProcessor().save_pretrained(folder)


def parked(*stages, start_s=0):
    """A frame a second from POSE. Each stage is a number of seconds, and the things in view."""
    frames = []
    for seconds, things in stages:
        rgb, depth_m, _ = Renderer(World((), (), (FLOOR, WALL), things), LENS, 320, 240).render(
            POSE
        )
        for _ in range(seconds):
            stamp_ns = scenes.START_NS + (start_s + len(frames) + 1) * 10**9
            frames.append(Frame(rgb, depth_m, LENS, POSE, stamp_ns))
    return frames
