"""The executable that colcon installs, started as systemd would: with nothing activated."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest
from support import ROOT


def environment(folder):
    """A stand-in for a virtual environment, whose command prints where it is."""
    (folder / "bin").mkdir(parents=True)
    (folder / "bin" / "onecanvas").write_text(f'#!/bin/sh\necho {folder.name} "$@"')
    (folder / "bin" / "onecanvas").chmod(0o755)
    (folder / "ros").write_text("humble\n")
    return str(folder)


@pytest.fixture
def start(tmp_path):
    executable = Path(shutil.copy(ROOT / "scripts" / "onecanvas.in", tmp_path / "onecanvas"))
    executable.write_text(executable.read_text().replace("@PROJECT_SOURCE_DIR@", str(tmp_path)))
    assert os.access(executable, os.X_OK)  # a symlink install needs that of the template
    environment(tmp_path / ".venv")

    def run(**variables):
        command = [os.path.realpath(sys.executable), "-S", executable, "node"]  # with no libraries
        variables["PYTHONPATH"] = str(ROOT)
        done = subprocess.run(command, env=variables, capture_output=True, text=True)
        return done.returncode, done.stdout + done.stderr

    return run


def test_it_uses_the_checkouts_environment_unless_an_active_one_has_the_package(start, tmp_path):
    active = environment(tmp_path / "active")

    assert start(ROS_DISTRO="humble") == (0, ".venv node\n")
    assert start(ROS_DISTRO="humble", VIRTUAL_ENV=active) == (0, "active node\n")
    assert start(ROS_DISTRO="humble", VIRTUAL_ENV="/unrelated") == (0, ".venv node\n")


def test_without_an_environment_for_this_ros_it_says_how_to_make_one(start, tmp_path):
    status, output = start(ROS_DISTRO="jazzy")

    assert (status, "Traceback" in output) == (1, False)
    assert f"run {tmp_path}/scripts/install" in output
