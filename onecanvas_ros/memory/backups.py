"""Keeps the saved memories that a save replaces, as NAME.1, the latest, to NAME.5."""

from pathlib import Path

_KEPT = 5


def backup_paths(path: Path) -> list[Path]:
    return [Path(f"{path}.{number}") for number in range(1, _KEPT + 1)]


def identity(path: Path) -> tuple[int, int] | None:
    """What stays the same when a file is renamed."""
    try:
        status = path.stat()
    except OSError:
        return None
    return status.st_ino, status.st_mtime_ns


def back_up(path: Path, spared: tuple[int, int] | None = None) -> None:
    """Make a file NAME.1. If all five exist, one goes, but never that of the `spared` identity.

    It is the oldest of no more than twice this file's size, if there is one. So a robot that
    keeps restarting replaces its own few frames, and not the memory of a whole building.
    """
    paths = backup_paths(path)
    free = next((each for each in paths if not each.exists()), None)
    if not free:
        others = [each for each in paths if identity(each) != spared]
        alike = [each for each in others if each.stat().st_size <= 2 * path.stat().st_size]
        free = (alike or others)[-1]
    for newer in reversed([path, *paths[: paths.index(free)]]):
        newer.replace(free)
        free = newer
