"""Fetches the public models that some tests use. Without one, its tests are skipped."""

import sys

from support import DATA

from onecanvas_ros import Config, OneCanvasError
from onecanvas_ros.model.hub import locate

DEFAULTS = Config()
FOR_RECORDINGS = (
    "facebook/detr-resnet-50",
    "google/owlvit-base-patch32",
    DEFAULTS.locate.classifier,
    DEFAULTS.locate.segmenter,
)

for name in (DEFAULTS.query.parser, *(FOR_RECORDINGS if DATA.is_dir() else ())):
    try:
        locate(name).fetch_weights()
    except OneCanvasError as error:
        print(error.cause, file=sys.stderr)
