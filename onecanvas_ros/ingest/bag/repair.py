"""Makes a readable copy of a storage file that is compressed, or was cut short by a power loss."""

import shutil
import sqlite3
import struct
import sys
from contextlib import closing, suppress
from pathlib import Path
from typing import BinaryIO

if sys.version_info >= (3, 14):
    from compression import zstd
else:
    from backports import zstd

from onecanvas_ros.core import limits

_ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
_MCAP_MAGIC = b"\x89MCAP0\r\n"
_MCAP_CHUNK, _MCAP_DATA_END = 0x06, 0x0F
# A footer that points to no index, which makes a reader scan the records.
_MCAP_ENDING = struct.pack("<BQQQI", 0x02, 20, 0, 0, 0) + _MCAP_MAGIC


def unpack_message(data: bytes) -> bytes:
    """Undo message-level compression. No CDR message opens with zstd's magic number."""
    if data[:4] != _ZSTD_MAGIC:
        return data
    try:
        return zstd.ZstdDecompressor().decompress(data, limits.MESSAGE_BYTES + 1)
    except zstd.ZstdError:
        return b""  # counted as one corrupt message by whatever reads it


def unpack_file(source: Path, target: Path) -> None:
    """Undo file-level compression, as far as the file goes."""
    with zstd.open(source) as packed, target.open("wb") as plain, suppress(EOFError):
        while block := packed.read1(2**20):
            plain.write(block)


def is_truncated(path: Path) -> bool:
    with path.open("rb") as file:
        head, size = file.read(100), path.stat().st_size
        if head.startswith(_MCAP_MAGIC):
            file.seek(-len(_MCAP_MAGIC), 2)
            return size < 2 * len(_MCAP_MAGIC) or file.read() != _MCAP_MAGIC
    if head.startswith(b"SQLite format 3") and len(head) == 100:
        page_bytes, pages = struct.unpack_from(">H10xI", head, 16)
        return bool(size < pages * (65536 if page_bytes == 1 else page_bytes))
    return False


def write_ahead_log(path: Path) -> Path | None:
    """SQLite's log of messages that never reached the main file, which readers pass over."""
    log = path.with_name(f"{path.name}-wal")
    return log if log.exists() and log.stat().st_size else None


def merge_log(source: Path, log: Path, target: Path) -> None:
    shutil.copyfile(source, target)
    shutil.copyfile(log, target.with_name(f"{target.name}-wal"))
    with closing(sqlite3.connect(target)) as database:
        database.execute("PRAGMA journal_mode=DELETE")


def salvage(source: Path, target: Path) -> None:
    """Copy the messages of a truncated file that are whole."""
    if source.suffix == ".db3":
        _salvage_sqlite(source, target)
        return
    with source.open("rb") as cut, target.open("wb") as whole:
        whole.write(cut.read(len(_MCAP_MAGIC)))
        _copy_records(cut, whole, source.stat().st_size)
        whole.write(_MCAP_ENDING)


def _copy_records(cut: BinaryIO, whole: BinaryIO, size: int) -> None:
    while len(head := cut.read(9)) == 9:
        kind, length = struct.unpack("<BQ", head)
        if not 0 < kind < _MCAP_DATA_END:  # the index follows, or zeros that were never written
            return
        if length <= size - cut.tell():
            whole.write(head + cut.read(length))
            continue
        # An uncompressed chunk holds plain records after 40 bytes, so its start can be saved too.
        if kind != _MCAP_CHUNK or cut.read(40)[28:32] != bytes(4):
            return


def _salvage_sqlite(source: Path, target: Path) -> None:
    uri = f"{source.resolve().as_uri()}?immutable=1"
    with closing(sqlite3.connect(uri, uri=True)) as cut, closing(sqlite3.connect(target)) as whole:
        cut.execute("PRAGMA writable_schema=ON")  # lets SQLite open a file shorter than it claims
        schema = cut.execute("SELECT type, name, sql FROM sqlite_master WHERE sql > ''").fetchall()
        for kind, name, statement in schema:
            whole.execute(statement)
            if kind == "table":
                table = '"{}"'.format(name.replace('"', '""'))
                with suppress(sqlite3.DatabaseError):  # raised on reaching the missing pages
                    for row in cut.execute(f"SELECT * FROM {table}"):
                        whole.execute(
                            f"INSERT INTO {table} VALUES ({','.join('?' * len(row))})", row
                        )
        whole.commit()
