"""OrthoMind-3D, the data of 3ViewSense (github.com/Jasaxion/3ViewSense), generated afresh."""

from onecanvas_ros.datasets.orthomind.folders import (
    DatasetSpec,
    Entry,
    generate_folder,
    read_folder,
    write_folder,
)
from onecanvas_ros.datasets.orthomind.rewards import slack_reward, strict_reward
from onecanvas_ros.datasets.orthomind.samples import SIZE, draw_sample
from onecanvas_ros.datasets.orthomind.tasks import SPLITS, TASKS, VIEWS_REQUEST, Sample
from onecanvas_ros.views.response_parser import BOX_SUFFIX, Response, last_box, split_response

__all__ = [
    "BOX_SUFFIX",
    "SIZE",
    "SPLITS",
    "TASKS",
    "VIEWS_REQUEST",
    "DatasetSpec",
    "Entry",
    "Response",
    "Sample",
    "draw_sample",
    "generate_folder",
    "last_box",
    "read_folder",
    "slack_reward",
    "split_response",
    "strict_reward",
    "write_folder",
]
