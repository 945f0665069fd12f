"""The simulator's part of the cache. Each entry is one file, named by the digest of all that it is made from."""

import hashlib
import tempfile
import threading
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
    """Have `make` write the entry, unless it exists. It gets a path in an empty folder, which it may use as it likes.

    Two processes may both make an entry. That costs only time, since it appears whole or not at all.
    """
    entry = store_folder() / name
    with _locks[entry]:
        if not entry.exists():
            with tempfile.TemporaryDirectory(dir=entry.parent, prefix="partial-") as scratch:
                partial = Path(scratch, name)
                make(partial)
                partial.replace(entry)
    return entry


def content_hash(files: Iterable[Path]) -> str:
    return hashlib.sha256(b"".join(path.read_bytes() for path in sorted(files))).hexdigest()
