"""A git repository in the work tree while a bump is stopped, so that `git diff` and `git mergetool` work there.

As in a rebase, HEAD is the new pin with the earlier patches, and the index holds the three sides of each conflict.
"""

import os
import shutil
from collections.abc import Iterator
from pathlib import Path

from patchkit.bump.carried import Carried
from patchkit.source.gitcommand import git, git_bytes
from patchkit.source.snapshot import Snapshot
from patchkit.support.cache import digest
from patchkit.support.files import encode
from patchkit.support.trees import Changes, Entry, Folder

_MARKER = "patchkit-bump"
_NO_ID = "0" * 40
_UPSTREAM = "refs/heads/upstream"
_BRANCH = "refs/heads/bump"
# Models and test data: nobody resolves a conflict in them, and copying them would take most of the time.
_LARGEST_FILE = 2 * 1024 * 1024
_CONFIG = """\
[core]
\trepositoryformatversion = 0
\tbare = false
\tautocrlf = false
\tcompression = 0
[merge]
\tconflictStyle = diff3
[mergetool]
\tkeepBackup = false
"""
# The files are upstream's blobs as they are, so its own .gitattributes must not convert them.
_ATTRIBUTES = "* -text -filter -ident -working-tree-encoding\n"
# Where git records what a person did, as opposed to what looking at the tree changes.
_HISTORY = ("HEAD", "config", "packed-refs", "refs/", "logs/", "hooks/")


class Repository:
    def __init__(self, tree: Path, bump_folder: Path) -> None:
        self.path = tree / ".git"
        self._parked = bump_folder / "git"
        """Where it waits between two stops, as only its first commit takes long."""

    @property
    def is_the_users(self) -> bool:
        return os.path.lexists(self.path) and not (self.path / _MARKER).is_file()

    @property
    def has_users_commits(self) -> bool:
        marker = self.path / _MARKER
        return marker.is_file() and marker.read_text() != _history_digest(self.path)

    def disown(self) -> None:
        (self.path / _MARKER).unlink()

    def park(self) -> None:
        """Take it out of the tree, if it is still as patchkit made it."""
        if (self.path / _MARKER).is_file() and not self.has_users_commits:
            shutil.rmtree(self._parked, ignore_errors=True)
            self._parked.parent.mkdir(exist_ok=True)
            self.path.rename(self._parked)

    def show(self, source: Snapshot, stopped: Carried) -> None:
        """It is made beside the tree and moved in whole, so a kill leaves none that is half made."""
        parked, merged = self._parked, stopped.merged
        if (parked / _MARKER).exists():
            (parked / _MARKER).unlink()
        else:
            self._create(source, stopped)

        sides: dict[tuple[str, int], Entry | None] = {}
        for path, conflict in merged.conflicts.items():
            sides |= {(path, 1): conflict.base, (path, 2): conflict.theirs, (path, 3): conflict.ours}
        # A merge that is only held for review stays out of the index, where plain `git diff` shows it.
        staged = {}
        if merged.conflicts:
            staged = {path: new for path, new in merged.changes.items() if path not in merged.conflicts}
        sides |= {(path, 0): new for path, new in staged.items()}
        stream = [b"blob\n" + _data(entry.data) for entry in sides.values() if entry]
        stream += _commit(_BRANCH, f"The patches before {stopped.patch.name}", stopped.before.changes, _UPSTREAM)
        git_bytes(parked, "fast-import", "--quiet", "--force", stdin=b"".join(stream))

        # Mode 0 takes a path out of the index, which it must be before it can have stages.
        rows = [f"0 {_NO_ID}\t{path}\0" for path in [*merged.conflicts, *staged]]
        rows += [f"{entry.mode:o} {entry.id} {stage}\t{path}\0" for (path, stage), entry in sides.items() if entry]
        git(parked, "read-tree", _BRANCH)
        git_bytes(parked, "update-index", "-z", "--index-info", stdin=encode("".join(rows)))
        (parked / _MARKER).write_text(_history_digest(parked))
        parked.rename(self.path)

    def _create(self, source: Snapshot, stopped: Carried) -> None:
        parked = self._parked
        shutil.rmtree(parked, ignore_errors=True)
        for folder in ("objects", "refs", "info"):
            (parked / folder).mkdir(parents=True)
        (parked / "HEAD").write_text(f"ref: {_BRANCH}\n")
        (parked / "config").write_text(_CONFIG)
        (parked / "info/attributes").write_text(_ATTRIBUTES)
        files: Changes = {}
        left_out = []
        for path in source.manifest:
            in_tree = self.path.parent / path
            is_large = in_tree.is_file() and in_tree.stat().st_size > _LARGEST_FILE
            if is_large and path not in stopped.merged.changes:
                left_out.append(path)
            else:
                files[path] = source.read(path)
        (parked / "info/exclude").write_bytes(encode("".join(f"/{path}\n" for path in left_out)))
        git_bytes(
            parked, "fast-import", "--quiet", "--depth=0", stdin=b"".join(_commit(_UPSTREAM, "The new pin", files))
        )


def _history_digest(repository: Path) -> str:
    files = Folder(repository)
    entries = {path: files.get(path) for path in files.paths() if path.startswith(_HISTORY)}
    return digest({path: entry.id for path, entry in entries.items() if entry})


def _commit(ref: str, message: str, changes: Changes, parent: str = "") -> Iterator[bytes]:
    """In the language of `git fast-import`."""
    yield encode(f"commit {ref}\ncommitter patchkit <patchkit@localhost> 0 +0000\n") + _data(encode(message))
    if parent:
        yield encode(f"from {parent}^0\n")
    # Removals go first: a file may be making way for a folder of its name.
    yield from (b"D %s\n" % _quoted(path) for path, entry in changes.items() if entry is None)
    for path, entry in changes.items():
        if entry:
            yield b"M %o inline %s\n%s" % (entry.mode, _quoted(path), _data(entry.data))
    yield b"\n"


def _data(data: bytes) -> bytes:
    return b"data %d\n%s\n" % (len(data), data)


def _quoted(path: str) -> bytes:
    escaped = path.replace("\\", "\\\\").replace('"', '\\"').replace("\n", "\\n")
    return encode(f'"{escaped}"')
