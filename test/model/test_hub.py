"""Models by name, against a hub on loopback that falls silent, wants a login or breaks off."""

import hashlib
import json
import logging
import os
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from importlib.util import find_spec

import pytest
from huggingface_hub import constants, scan_cache_dir, snapshot_download
from one_crate import save_detector
from support import TINY, tiny_config

from onecanvas_ros import Engine, Locator, OneCanvasError
from onecanvas_ros.depth.fallback import DepthFallback
from onecanvas_ros.model import hub as client

NAME, SHARD = "lab/tiny", "model-00002-of-00002.safetensors"


def sha1(data):
    return hashlib.sha1(data).hexdigest()


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        hub, route = self.server, self.path.partition("?")[0].removeprefix("/api/models")
        hub.asked.append(route)
        if hub.mode == "silent":
            hub.closing.wait()
            return
        _, owner, name, verb, revision, file, *_ = [*route.split("/"), "", "", "", ""]
        commit = hub.heads.get(f"{owner}/{name}") if revision in ("", "main") else revision
        if hub.mode == "portal":
            return self.reply(200, b"<html>Please log in</html>")
        if commit not in hub.commits or (hub.mode == "cut" and file == SHARD):
            return self.reply(403, b"")
        files = hub.commits[commit]
        if verb == "resolve":
            return self.reply(200, files[file], commit)
        listing = [
            {"type": "file", "path": path, "rfilename": path, "size": len(data), "oid": sha1(data)}
            for path, data in files.items()
        ]
        info = {"id": f"{owner}/{name}", "sha": commit, "siblings": listing}
        self.reply(200, json.dumps(listing if verb == "tree" else info).encode())

    do_HEAD = do_GET  # noqa: N815

    def reply(self, status, body, commit=None):
        self.send_response(status)
        self.send_header("Content-Length", len(body))
        if commit:
            self.send_header("ETag", f'"{sha1(body)}"')
            self.send_header("X-Repo-Commit", commit)
        self.end_headers()
        if self.command == "GET":
            self.wfile.write(body)

    def log_message(self, *arguments):
        pass


class Hub(ThreadingHTTPServer):
    def __init__(self):
        super().__init__(("127.0.0.1", 0), Handler)
        self.url = f"http://127.0.0.1:{self.server_port}"
        self.mode, self.asked, self.closing = "", [], threading.Event()
        self.heads, self.commits = {}, {}

    def publish(self, name, folder, changes=None):
        """Returns the new revision's label."""
        files = {each.name: each.read_bytes() for each in folder.iterdir()} | (changes or {})
        self.heads[name] = commit = sha1(f"{name}{len(self.commits)}".encode())
        self.commits[commit] = files
        return f"{name}@{commit}"

    def retrain(self):
        weights = (TINY / SHARD).read_bytes()
        return self.publish(NAME, TINY, {SHARD: weights[:-2] + bytes(2)})


@pytest.fixture
def hub(monkeypatch, tmp_path):
    with Hub() as server:
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        for key, value in {
            "ENDPOINT": server.url,
            "HUGGINGFACE_CO_URL_TEMPLATE": server.url + "/{repo_id}/resolve/{revision}/{filename}",
            "HF_HUB_CACHE": str(tmp_path / "cache"),
            "HF_HUB_OFFLINE": False,
            "HF_HUB_ETAG_TIMEOUT": 10,
        }.items():
            monkeypatch.setattr(constants, key, value)
        monkeypatch.setenv("no_proxy", "127.0.0.1")
        server.first = server.publish(NAME, TINY)
        yield server
        server.closing.set()
        server.shutdown()


def started(name=NAME):
    source = client.locate(name)
    source.fetch_weights()
    return source


def test_a_checkpoint_is_checked_before_its_weights_download(hub, caplog, monkeypatch):
    settings = json.loads((TINY / "resolved_config.json").read_text())
    settings["data"]["depth_downsample"] = 2
    hub.publish(NAME, TINY, {"resolved_config.json": json.dumps(settings).encode()})
    config = tiny_config({"model.name": NAME})

    with pytest.raises(OneCanvasError, match="sets depth_downsample"):
        Engine.from_config(config)
    assert not [each for each in hub.asked if each.endswith(".safetensors")]

    mended = hub.publish(NAME, TINY)
    monkeypatch.setattr(client._LoggedProgress, "_INTERVAL_S", 0)
    with caplog.at_level(logging.INFO):
        assert Engine.from_config(config).model.label == mended
    assert "Downloaded " in caplog.text


def test_after_one_fetch_every_model_starts_without_a_request(hub, run, wall_model, tmp_path):
    save_detector(tmp_path / "detector")
    settings = {"model.name": NAME, "views.model": "lab/views", "query.parser": "lab/parser"}
    settings |= {"depth.model": "lab/depth", "locate.model": "lab/detector"}
    for name, folder in zip(
        settings.values(), (TINY, TINY, TINY, wall_model, tmp_path / "detector"), strict=True
    ):
        hub.publish(name, folder)
    sets = [f"--set={key}={value}" for key, value in settings.items()]

    status, out, errors = run("fetch", *sets, "--json")
    assert status == 0, errors
    assert {each["name"] for each in json.loads(out)} == set(settings.values())

    hub.mode, hub.asked, config = "portal", [], tiny_config(settings)
    assert Engine.from_config(config).reasoner.model.label.startswith("lab/views@")
    Locator.from_config(config).load()
    DepthFallback(config).load()
    assert run("fetch", *sets)[1].count("kept") == 5
    assert hub.asked == []


@pytest.mark.parametrize(("mode", "cause"), [("silent", "Timeout"), ("portal", "wants a login")])
def test_without_a_copy_a_useless_network_is_named(hub, monkeypatch, mode, cause):
    hub.mode = mode
    monkeypatch.setattr(constants, "HF_HUB_ETAG_TIMEOUT", 0.2 if mode == "silent" else 10)

    with pytest.raises(OneCanvasError, match=f"{cause}.*onecanvas fetch"):
        started()


def test_weights_change_only_when_told_to_and_only_once_whole(hub, run):
    started()
    second = hub.retrain()
    assert started().label == hub.first

    for hub.mode in ("cut", "portal"):
        assert run("fetch", NAME, "--update")[0] == 1
        assert started().label == hub.first

    hub.mode = ""
    snapshot_download(NAME)  # as another program would
    assert started().label == hub.first
    (cached,) = scan_cache_dir(constants.HF_HUB_CACHE).repos
    assert all(each.refs for each in cached.revisions)  # so pruning keeps both

    assert run("fetch", NAME, "--update")[1].split()[::3] == ["updated", second]
    assert started().label == second
    assert started(hub.first).label == hub.first


@pytest.mark.parametrize("fault", ["another model", "unusable"])
def test_an_update_changes_nothing_unless_all_of_it_is_usable(hub, run, fault):
    started()
    if fault == "unusable":
        hub.publish(NAME, TINY, {"config.json": b'{"model_type": "bert"}'})
        status, _, errors = run("fetch", "--model", NAME, "--update")
    else:
        hub.retrain()
        hub.publish("lab/adapter", TINY, {SHARD: b"cut short"})
        status, _, errors = run("fetch", NAME, "lab/adapter", "--update")

    assert (status, started().label) == (1, hub.first)
    assert ("'bert' model" if fault == "unusable" else "no whole weights") in errors


def test_a_cache_from_before_pins_survives_its_interrupted_update(hub):
    snapshot_download(NAME)
    hub.retrain()
    hub.mode = "cut"
    with pytest.raises(OSError):
        snapshot_download(NAME)
    hub.asked = []

    assert (started().label, hub.asked) == (hub.first, [])


@pytest.mark.parametrize("file", [SHARD, "depth_embedding.pt"])
def test_a_file_lost_in_a_power_cut_is_fetched_again_from_the_same_revision(hub, file):
    path = started().folder / file
    os.truncate(path, 300 if file == SHARD else 0)
    hub.retrain()

    assert started().label == hub.first
    assert path.read_bytes() == (TINY / file).read_bytes()


def test_small_files_serve_offline_where_no_weights_are_needed(hub):
    client.locate(NAME)
    hub.mode = "portal"

    assert client.locate(NAME).label == hub.first
    assert client.cached(NAME) is None


@pytest.mark.skipif(not find_spec("bitsandbytes"), reason="needs bitsandbytes")
def test_bitsandbytes_asks_the_hub_for_no_kernel_when_training_adds_lora(hub, tmp_path):
    script = f"""
import peft, sys
from onecanvas_ros.core.config import ModelConfig
from onecanvas_ros.model import checkpoint, loading
config = ModelConfig(name={str(TINY)!r}, device="cpu")
model = loading.load_parts(checkpoint.read_checkpoint(config), config)
peft.get_peft_model(model.network, peft.LoraConfig(target_modules=["q_proj"]))
assert "bitsandbytes" in sys.modules
"""
    own = {"HF_ENDPOINT": hub.url, "HF_HOME": str(tmp_path), "HF_HUB_OFFLINE": "0"}

    subprocess.run([sys.executable, "-c", script], env=os.environ | own, check=True)

    assert hub.asked == []
