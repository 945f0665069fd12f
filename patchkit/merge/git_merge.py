"""git's own three-way merge of one file, as a second opinion."""

import tempfile
from functools import lru_cache
from pathlib import Path

from patchkit.errors import SourceError, raise_if_disk_full
from patchkit.support import process
from patchkit.support.files import decode

_MOST_CONFLICTS = 127  # the exit code counts them, up to this


@lru_cache(maxsize=64)
def git_merge(base: bytes, ours: bytes, theirs: bytes) -> bytes | None:
    """None where git finds a conflict."""
    with tempfile.TemporaryDirectory(prefix="patchkit-merge-") as name:
        folder = Path(name)
        for side, data in (("base", base), ("ours", ours), ("theirs", theirs)):
            (folder / side).write_bytes(data)
        # The user's conflict style would change what git counts as a conflict.
        argv = ["git", "-c", "merge.conflictStyle=merge", "merge-file", "--stdout", "--quiet", "theirs", "base", "ours"]
        # To a new file: some file systems flush one that is overwritten, which costs more than the merge.
        try:
            with process.started(process.Command(argv, folder), folder / "merged") as git:
                code = git.wait()
        except FileNotFoundError as error:
            raise _failure(f"git: {error.strerror}") from error
        output = (folder / "merged").read_bytes()
    if not 0 <= code <= _MOST_CONFLICTS:
        raise_if_disk_full(decode(output))
        raise _failure(decode(output))
    return None if code else output


def _failure(details: str) -> SourceError:
    return SourceError("git could not be run to merge a file", "Install git, then run it again.", details)
