"""One recording, of any number of storage files.

The files are opened one by one. Given their folder, rosbags would silently pass over each topic
that metadata.yaml describes differently from the file.
"""

import logging
import tempfile
from collections import Counter
from collections.abc import Collection, Generator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any

from rosbags import rosbag1, rosbag2

from onecanvas_ros.core.errors import RecordingError, SensorError
from onecanvas_ros.ingest.bag import repair
from onecanvas_ros.ingest.bag.storage_files import list_storage
from onecanvas_ros.ingest.camera.decode import encoding_of
from onecanvas_ros.ingest.camera_plan import absolute
from onecanvas_ros.ingest.messages import IMAGE_TYPES, TF, Packet

_log = logging.getLogger(__name__)
_REMEDY = "Copy it again if a whole one exists, or try 'mcap recover' or 'rosbag reindex'."


class Recording:
    """Topic names are absolute here, except in `counts`, which has them as they are stored.

    Attributes:
        problems: each loss that is known so far. They are logged as they are found.
    """

    def __init__(self, source: str | Path) -> None:
        self.path = Path(source).expanduser()
        self.types: dict[str, str] = {}
        self.encodings: dict[str, str] = {}  # of each image topic's first message
        self.counts: Counter[str] = Counter()
        self.problems: list[RecordingError] = []
        self._spans_ns: dict[Path, tuple[int, int]] = {}
        self._truncated: set[Path] = set()
        self._scratch = tempfile.TemporaryDirectory(prefix="onecanvas-")
        self._staged: tuple[Path, Path] | None = None
        try:
            self._survey()
        except BaseException:
            self.close()
            raise

    def __enter__(self) -> "Recording":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        self._scratch.cleanup()

    @property
    def start_ns(self) -> int:
        return min((start for start, _ in self._spans_ns.values()), default=0)

    @property
    def duration_s(self) -> float:
        return (max((end for _, end in self._spans_ns.values()), default=0) - self.start_ns) / 1e9

    def packets(self, topics: Collection[str]) -> Generator[tuple[float, Packet], None, None]:
        """These topics' messages in recorded order, each with its seconds from the start."""
        start_ns = self.start_ns
        for file in self._spans_ns:
            elapsed_s = 0.0
            try:
                with self._open(file) as reader:
                    for logged_ns, packet in _read(reader, topics):
                        elapsed_s = (logged_ns - start_ns) / 1e9
                        yield elapsed_s, packet
            except RecordingError as error:
                self._report(f"{error.cause} It was read up to {elapsed_s:.1f} s.")

    def _survey(self) -> None:
        try:
            listing = list_storage(self.path)
        except OSError as error:
            raise RecordingError(
                f"Cannot read {self.path}: {error}.", "Check its access."
            ) from error
        unreadable = []
        for file in listing.files:
            try:
                with self._open(file) as reader:
                    self._index(file, reader)
            except RecordingError as error:
                unreadable.append(error)
        if len(unreadable) == len(listing.files):
            raise unreadable[0]
        for each in unreadable:
            self._report(each.cause)
        for file in sorted(self._truncated):
            first_s, last_s = (
                (each - self.start_ns) / 1e9
                for each in self._spans_ns.get(file, [self.start_ns] * 2)
            )
            self._report(f"{file} is truncated; {first_s:.1f} s to {last_s:.1f} s was recovered.")
        if listing.missing:
            self._report(f"{self.path} lacks {', '.join(listing.missing)}.")
        if self.counts.total() < listing.promised_messages and not self.problems:
            self._report(
                f"{self.path} holds {self.counts.total()} messages, but its metadata lists "
                f"{listing.promised_messages}."
            )

    def _index(self, file: Path, reader: Any) -> None:
        if reader.message_count:
            self._spans_ns[file] = reader.start_time, reader.end_time - 1
        for connection in reader.connections:
            if not connection.msgcount:
                continue
            topic = absolute(connection.topic)
            self.counts[connection.topic] += connection.msgcount
            if topic not in self.types and connection.msgtype in IMAGE_TYPES:
                with suppress(SensorError, StopIteration):
                    self.encodings[topic] = encoding_of(next(_read(reader, [topic]))[1])
            self.types[topic] = _msgtype(connection)

    def _report(self, cause: str) -> None:
        if cause not in (problem.cause for problem in self.problems):
            self.problems.append(RecordingError(cause, _REMEDY))
            _log.warning("%s", self.problems[-1])

    @contextmanager
    def _open(self, file: Path) -> Iterator[Any]:
        try:
            staged = self._stage(file)
            with (rosbag1 if staged.suffix == ".bag" else rosbag2).Reader(staged) as reader:
                yield reader
        except Exception as error:  # each storage library, and each codec, has errors of its own
            detail = str(error).rstrip(".") or type(error).__name__
            raise RecordingError(f"Cannot read {file}: {detail}.", _REMEDY) from error

    def _stage(self, file: Path) -> Path:
        """A plain, whole form of the file in the scratch folder, which holds one at a time."""
        if self._staged and self._staged[0] == file:
            return self._staged[1]
        self._staged = None
        scratch = Path(self._scratch.name)
        for old in scratch.iterdir():
            old.unlink()
        suffix = Path(file.name.removesuffix(".zstd")).suffix
        staged = scratch / f"plain{suffix}"
        if file.suffix == ".zstd":
            repair.unpack_file(file, staged)
        elif log := repair.write_ahead_log(file):
            repair.merge_log(file, log, staged)
        else:
            staged.symlink_to(file.resolve())  # rosbags misreads a path with ?, # or % in it
        if repair.is_truncated(staged):
            self._truncated.add(file)
            cut, staged = staged, scratch / f"salvaged{suffix}"
            repair.salvage(cut, staged)
        self._staged = file, staged
        return staged


def _msgtype(connection: Any) -> str:
    return TF if connection.msgtype == "tf/msg/tfMessage" else str(connection.msgtype)


def _read(reader: Any, topics: Collection[str]) -> Iterator[tuple[int, Packet]]:
    ros1 = isinstance(reader, rosbag1.Reader)
    wanted = [each for each in reader.connections if absolute(each.topic) in topics]
    names = {each.id: (absolute(each.topic), _msgtype(each)) for each in wanted}
    # To rosbags, no connection means all of them.
    for connection, logged_ns, data in reader.messages(wanted) if wanted else ():
        payload = data if ros1 else repair.unpack_message(data)
        yield logged_ns, Packet(*names[connection.id], payload, ros1)
