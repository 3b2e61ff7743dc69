import ast
import re

import pytest
from support import ROOT

from onecanvas_ros import Config, OneCanvasError
from onecanvas_ros.cli.options import load_config
from onecanvas_ros.core import limits
from onecanvas_ros.core.config import reference
from onecanvas_ros.core.config.schema import fields

PLAIN = "model:\n  dtype: float32\nsync:\n  max_gap_s: 2e-2\n"
NESTED = "".join(f"    {line}\n" for line in PLAIN.splitlines())


def test_the_generated_files_are_current():
    for path, text in (
        ("config/onecanvas.yaml", reference.as_yaml()),
        ("docs/settings.md", reference.as_markdown()),
    ):
        assert (ROOT / path).read_text().strip() == text, "run 'make reference'"


def test_the_shipped_yaml_holds_the_defaults():
    shipped = Config.from_yaml(ROOT / "config" / "onecanvas.yaml")

    assert shipped.model_dump() == Config().model_dump()
    assert shipped.model.name == "BaranowskiBrt/OneCanvas-Qwen3-VL-8B"


def test_every_setting_that_the_source_or_the_docs_name_exists():
    known = {key for key, _ in fields()}
    pattern = r"(?<![\w./-])(?:model|camera|frames|sync|depth|memory|query)\.[a-z_]+\b(?![(/])"
    prose = [path.read_text() for path in (ROOT / "README.md", *ROOT.glob("docs/*.md"))]
    prose = [re.sub(r"(?s)```python.*?```", "", text) for text in prose]
    for path in ROOT.glob("onecanvas_ros/**/*.py"):
        nodes = (
            each for each in ast.walk(ast.parse(path.read_text())) if type(each) is ast.Constant
        )
        prose += [each.value for each in nodes if isinstance(each.value, str)]

    named = {key for text in prose for key in re.findall(pattern, text)}

    assert len(named) > 20
    files = ".md", ".py", ".png", ".safetensors"
    assert {key for key in named if not key.endswith(files)} <= known


@pytest.mark.parametrize(
    "text",
    [
        PLAIN,
        "model.dtype: float32\nsync.max_gap_s: '0.02'\nuse_sim_time: true\ncamera:\n",
        f"onecanvas:\n  ros__parameters:\n{NESTED}",
        f"/**:\n  ros__parameters:\n{NESTED}amcl:\n  ros__parameters:\n    alpha: 1\n",
        f"/robot/onecanvas:\n  ros__parameters:\n{NESTED}",
    ],
)
@pytest.mark.parametrize(("encoding", "newline"), [("utf-8", "\n"), ("utf-8-sig", "\r\n")])
def test_yaml_as_people_write_it(tmp_path, text, encoding, newline):
    path = tmp_path / "robot.yaml"
    path.write_text(text, encoding, newline=newline)

    assert Config.from_yaml(path).settings() == {"model.dtype": "float32", "sync.max_gap_s": 0.02}


def test_options_override_the_file(tmp_path):
    path = tmp_path / "robot.yaml"
    path.write_text(f"{PLAIN}camera:\n  preset: zed\n")
    sets = ["model.dtype=bfloat16", "model.name=a", "cameras.rear.intrinsics=[500, 501, 320, 240]"]

    config = load_config(path, sets, "b")

    assert (config.model.dtype, config.model.name, config.sync.max_gap_s) == ("bfloat16", "b", 0.02)
    rear = config.named_cameras()["rear"]
    assert (rear.preset, rear.intrinsics) == ("zed", (500, 501, 320, 240))


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("model.dtyp=float32", "no setting 'model.dtyp'. Did you mean 'model.dtype'"),
        ("modle.dtype=float32", "no setting 'modle.dtype'. Did you mean 'model.dtype'"),
        ("dtype=float32", "Did you mean 'model.dtype'"),
        ("camera=zed", "Did you mean 'camera.preset'"),
        ("cameras.rear.rbg=/x", "Did you mean 'cameras.rear.rgb'"),
        ("model.dtype=half", "model.dtype is 'half'.*'bfloat16'"),
        ("memory.max_frames=0", "greater than or equal to 1"),
        ("sync.wait_s=nan", "finite"),
        ("camera.intrinsics=[1, 2]", "fx, fy, cx, cy"),
        ("model.adapters=one", r"Give a list"),
        ("frames.static=[a b 0 0 0 0 0 0 0]", "unit quaternion"),
        ("model.dtype", "key=value"),
    ],
)
def test_a_bad_setting_is_named(assignment, message):
    with pytest.raises(OneCanvasError, match=message):
        load_config(None, [assignment], None)


def doubling(levels):
    lines = [f"a{n}: &a{n} {{x: *a{n - 1}, y: *a{n - 1}, z: *a{n - 1}}}" for n in range(1, levels)]
    return "\n".join(["a0: &a0 1", *lines])


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("model:\n\tdtype: float32", "not valid YAML"),
        ("sync:\n  wait_s: 1\nsync:\n  wait_s: 2", "duplicate key"),
        ("- a list", "key: value"),
        (f"onecanvass:\n  ros__parameters:\n{NESTED}", "for onecanvass, but none for this node"),
        ("onecanvas:\n  ros__parameters:\n    model:\n      nam: x\n", "'model.nam'"),
        ("a: &a\n  b: *a", "nested"),
        (doubling(12), "over 10,000 settings"),
        ("#" * (limits.CONFIG_BYTES + 1), "bytes"),
    ],
    ids=range(8),
)
def test_a_bad_file_is_named(tmp_path, text, message):
    path = tmp_path / "robot.yaml"
    path.write_text(text)

    with pytest.raises(OneCanvasError, match=message):
        Config.from_yaml(path)
