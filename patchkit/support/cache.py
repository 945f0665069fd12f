"""The cache: downloads, unpacked sources, toolchains and compiler output."""

import hashlib
import json
import os
import shutil
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from pathlib import Path

from patchkit.events import Recorder
from patchkit.support.locks import folder_lock

_DIGEST_LENGTH = 20  # 80 bits: no collision in any cache, and short enough to read in a path


def cache_root() -> Path:
    if chosen := os.environ.get("PATCHKIT_CACHE"):
        return Path(chosen).expanduser().resolve()
    import platformdirs

    return platformdirs.user_cache_path("patchkit").resolve()


def digest(*parts: object) -> str:
    """A short, stable name for JSON-like values."""
    return hashlib.sha256(json.dumps(parts, sort_keys=True, default=str).encode()).hexdigest()[:_DIGEST_LENGTH]


@contextmanager
def locked(entry: Path, recorder: Recorder) -> Iterator[None]:
    lock = cache_root() / "locks" / f"{entry.parent.name}-{entry.name}"
    with folder_lock(lock, recorder, create=True):
        yield


def ensure_entry(entry: Path, fill: Callable[[Path], None], recorder: Recorder) -> Path:
    """Have `fill` make the folder `entry`, unless it exists. It appears whole or not at all."""
    if entry.is_dir():
        return entry
    with locked(entry, recorder):
        if not entry.is_dir():
            partial = entry.with_name(f"{entry.name}.partial")
            shutil.rmtree(partial, ignore_errors=True)
            partial.mkdir(parents=True)
            try:
                fill(partial)
                partial.rename(entry)
            finally:
                shutil.rmtree(partial, ignore_errors=True)
    return entry


def remove_entry(entry: Path, recorder: Recorder) -> None:
    """Renamed first, so that a half-deleted entry never passes for a whole one."""
    whole = entry.with_name(entry.name.removesuffix(".partial"))
    partial = entry.with_name(f"{whole.name}.partial")
    with locked(whole, recorder):
        shutil.rmtree(partial, ignore_errors=True)
        if entry == whole:
            entry.rename(partial)
            shutil.rmtree(partial, ignore_errors=True)
