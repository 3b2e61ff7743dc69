import logging
import os
import shutil
import tempfile

# Before the hub's client reads it. A node fetches its depth model as it starts; no test may.
os.environ["HF_HUB_OFFLINE"] = "1"
os.environ["HF_HOME"] = f"{tempfile.gettempdir()}/onecanvas-tests-without-a-hub"
# Humble always checks the types of message fields. Messages read this as they are imported.
os.environ["ROS_PYTHON_CHECK_FIELDS"] = "1"

import depth_models
import pytest
from support import DATA, TINY, real_weights, tiny_config

from onecanvas_ros import Config, Engine
from onecanvas_ros.cli import main

os.environ["ROS_AUTOMATIC_DISCOVERY_RANGE"] = "LOCALHOST"
if os.environ.get("ROS_DISTRO") == "humble":
    os.environ["ROS_LOCALHOST_ONLY"] = "1"

collect_ignore = ["ros/test_launch.py"]  # it needs a workspace, so colcon test runs it


@pytest.fixture(scope="session")
def data():
    """The folder of third-party recordings, which is not part of the repository."""
    if not DATA.is_dir():
        pytest.skip(f"needs third-party recordings in {DATA} (set ONECANVAS_TEST_DATA)")
    return DATA


@pytest.fixture(scope="session")
def parser_model():
    return real_weights(Config().query.parser)


@pytest.fixture(scope="session")
def tiny_model():
    return Engine.from_config(tiny_config()).model


@pytest.fixture
def engine(tiny_model):
    """A fresh engine on the tiny checkpoint, in float32 on the CPU."""
    tiny_model.drop_cache()
    return Engine(tiny_config(), tiny_model)


@pytest.fixture(scope="session")
def wall_model(tmp_path_factory):
    """A Depth Anything V2 checkpoint that sees a wall 2 m away in any image."""
    return depth_models.save_v2(tmp_path_factory.mktemp("wall"), wall_m=2.0)


@pytest.fixture(scope="session")
def da3_models(tmp_path_factory):
    """A metric checkpoint whose raw output is 2 everywhere, and a random multi-view one."""
    pytest.importorskip("depth_anything_3", reason="needs Depth Anything 3: run 'make setup'")
    folder = tmp_path_factory.mktemp("da3")
    yield (
        depth_models.save_da3(folder / "metric", "da3metric-large", depth_models.tiny_metric()),
        depth_models.save_da3(folder / "views", "da3-small", depth_models.small_multi_view()),
    )
    shutil.rmtree(folder)


@pytest.fixture
def checkpoint_copy(tmp_path):
    return shutil.copytree(TINY, tmp_path / "checkpoint")


@pytest.fixture
def run(capfd):
    """Runs the command line in this process, and gives its exit status, output and errors."""

    def command(*arguments):
        with pytest.raises(SystemExit) as ending:
            main([str(each) for each in arguments])
        return ending.value.code, *capfd.readouterr()

    log = logging.getLogger("onecanvas_ros")
    yield command
    log.handlers, log.propagate, log.level = [], True, logging.NOTSET
