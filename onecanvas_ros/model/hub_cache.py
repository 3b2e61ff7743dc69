"""Which snapshot in Hugging Face's cache a model's name stands for. Nothing here uses the network.

The hub's client moves a branch's ref as soon as a download begins, in whichever program. So the
snapshot in use has a ref of its own, the pin, which moves only to a snapshot that is whole.
"""

import json
import re
from contextlib import suppress
from pathlib import Path

from safetensors import SafetensorError, safe_open

from onecanvas_ros.core.atomic_io import replacing, sync

SMALL_FILES = (
    "*.json",
    "*.jinja",
    "merges.txt",
    "spiece.model",
    "depth_embedding.pt",
    "visual_merger.pt",
)
WEIGHTS = ("*.safetensors",)
_PINS = "onecanvas"  # among the refs, so that 'hf cache prune' keeps their snapshots
_COMMIT = re.compile("[0-9a-f]{40}")


def _root(repository: str) -> Path:
    from huggingface_hub import constants

    cache = Path(constants.HF_HUB_CACHE).expanduser().resolve()
    return cache / f"models--{repository.replace('/', '--')}"


def snapshot(repository: str, revision: str) -> Path | None:
    """Where a commit or a cached ref points, whatever is there."""
    root = _root(repository)
    with suppress(OSError, ValueError):
        revision = (root / "refs" / revision).read_text().strip()
    return root / "snapshots" / revision if _COMMIT.fullmatch(revision) else None


def in_use(repository: str, revision: str) -> Path | None:
    """The pinned snapshot, even if damaged since. Without a pin, a whole one."""
    if pinned := snapshot(repository, f"{_PINS}/{revision}"):
        return pinned
    named = snapshot(repository, revision)
    if not named or is_whole(repository, named):
        return named
    if named.name == revision:
        return None
    # An update was cut short. It left the earlier snapshot without a ref.
    refs = _root(repository) / "refs"
    taken = {snapshot(repository, str(each.relative_to(refs))) for each in refs.rglob("*")}
    earlier = [each for each in set(named.parent.glob("*")) - taken if is_whole(repository, each)]
    return max(earlier, key=lambda each: each.stat().st_mtime, default=None)


def pin(repository: str, revision: str, folder: Path) -> None:
    if folder.name == revision or folder == snapshot(repository, f"{_PINS}/{revision}"):
        return
    for each in folder.iterdir():  # the client does not wait for the disk, and robots lose power
        if each.exists():
            sync(each)
    ref = _root(repository) / "refs" / _PINS / revision
    ref.parent.mkdir(parents=True, exist_ok=True)
    with replacing(ref) as partial:
        partial.write_text(folder.name)


def has_small_files(repository: str, folder: Path) -> bool:
    from huggingface_hub import snapshot_download

    try:  # the client compares the folder with the hub's list of files, if it has kept that
        snapshot_download(
            repository, revision=folder.name, allow_patterns=[*SMALL_FILES], local_files_only=True
        )
    except (OSError, ValueError):
        return False
    described = any((folder / each).is_file() for each in ("config.json", "adapter_config.json"))
    return described and not damaged(folder, SMALL_FILES)


def has_weights(folder: Path) -> bool:
    names = {each.name for each in folder.glob("*.safetensors")}
    if any("-of-" in each for each in names) and "model.safetensors" not in names:
        try:
            index = json.loads((folder / "model.safetensors.index.json").read_bytes())
            if not names >= set(index["weight_map"].values()):
                return False
        except (OSError, ValueError, KeyError):
            return False
    return bool(names) and not damaged(folder, WEIGHTS)


def is_whole(repository: str, folder: Path) -> bool:
    return has_weights(folder) and has_small_files(repository, folder)


def damaged(folder: Path, patterns: tuple[str, ...]) -> list[Path]:
    """Files that are empty, or weights that are cut short, as after a power loss."""
    return [each for pattern in patterns for each in folder.glob(pattern) if not _is_sound(each)]


def _is_sound(file: Path) -> bool:
    try:
        if file.suffix == ".safetensors":
            safe_open(file, "numpy")
        return file.stat().st_size > 0
    except (FileNotFoundError, SafetensorError):
        return False
    except (OSError, MemoryError):
        return True  # the fault is not the file's, and loading it will name that
