"""Lets runs on one folder take turns."""

import hashlib
import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path

from patchkit.events import Recorder


@contextmanager
def folder_lock(folder: Path, recorder: Recorder, create: bool = False) -> Iterator[None]:
    waiting = f"waiting for another patchkit run on {folder}"
    while True:
        if create:
            folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            before = folder.stat()
            if not _lock_in_place(folder, stack, recorder, waiting):
                _lock_with_file(folder, stack, recorder, waiting)
            # The run that we waited for may have deleted the folder, and the lock with it.
            if folder.exists() and os.path.samestat(before, folder.stat()):
                yield
                return


def _lock_in_place(folder: Path, stack: ExitStack, recorder: Recorder, waiting: str) -> bool:
    """Locking the folder itself leaves no file in a user's tree, and needs no writable home."""
    if sys.platform == "win32":
        return False
    import fcntl

    descriptor = os.open(folder, os.O_RDONLY)
    stack.callback(os.close, descriptor)
    try:
        fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
    except BlockingIOError:
        recorder.info(waiting)
        fcntl.flock(descriptor, fcntl.LOCK_EX)
    except OSError:
        return False  # NFS cannot lock a folder
    return True


def _lock_with_file(folder: Path, stack: ExitStack, recorder: Recorder, waiting: str) -> None:
    import tempfile

    import filelock

    name = hashlib.sha256(os.fsencode(folder.resolve())).hexdigest()[:20]
    lock = filelock.FileLock(Path(tempfile.gettempdir()) / f"patchkit-{name}.lock")
    try:
        lock.acquire(timeout=0)
    except filelock.Timeout:
        recorder.info(waiting)
        lock.acquire()
    stack.callback(lock.release)
