"""git's own three-way merge of one file, as a second opinion."""

import tempfile
from functools import lru_cache
from pathlib import Path

from patchkit.errors import SourceError, raise_if_disk_full
from patchkit.support import process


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
        result = process.run(process.Command(["sh", "-c", 'exec "$@" > merged', "sh", *argv], folder))
        if result.ok:
            return (folder / "merged").read_bytes()
    # The exit code counts the conflicts, so only its words tell that git did not run.
    if result.output:
        raise_if_disk_full(result.output)
        raise SourceError("git could not be run to merge a file", "Install git, then run it again.", result.output)
    return None
