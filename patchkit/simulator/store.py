"""The simulator's part of the cache. An entry is a file and its checksum, named by the digest of all its inputs."""

import hashlib
import tempfile
import threading
import zlib
from collections import defaultdict
from collections.abc import Callable, Iterable
from pathlib import Path

from patchkit.support.cache import cache_root

_locks: defaultdict[Path, threading.Lock] = defaultdict(threading.Lock)


def store_folder() -> Path:
    folder = cache_root() / "simulator"
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def stored(name: str, make: Callable[[Path], object]) -> Path:
    """Have `make` write the entry, unless it is there and whole.

    It gets a path in an empty folder, which it may use as it likes.
    Two processes may both make an entry. That costs only time, since it appears whole or not at all.
    """
    entry = store_folder() / name
    with _locks[entry]:
        if not is_intact(entry):
            with tempfile.TemporaryDirectory(dir=entry.parent, prefix="partial-") as scratch:
                partial = Path(scratch, name)
                make(partial)
                _sum_of(partial).write_bytes(_checksum(partial))
                _sum_of(partial).replace(_sum_of(entry))
                partial.replace(entry)
    return entry


def is_intact(entry: Path) -> bool:
    """A crash or a full disk can cut an entry short, and the build would be blamed for what it then does."""
    try:
        return _sum_of(entry).read_bytes() == _checksum(entry)
    except FileNotFoundError:
        return False


def _sum_of(entry: Path) -> Path:
    return entry.with_name(f"{entry.name}.sum")


def _checksum(path: Path) -> bytes:
    return b"%d" % zlib.crc32(path.read_bytes())


def content_hash(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
