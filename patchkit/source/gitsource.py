"""Makes a snapshot of a git commit, with its submodules."""

from dataclasses import dataclass, field
from pathlib import Path
from typing import IO, NamedTuple

from patchkit.errors import SourceError, UsageError, suggest
from patchkit.events import Recorder
from patchkit.recipe.source import Source
from patchkit.source.gitcommand import GitFailure, git, started
from patchkit.source.mirror import open_mirror
from patchkit.source.snapshot import SnapshotWriter, is_inside_git
from patchkit.source.submodules import Submodule, addresses, is_at_or_under, is_wanted, read_submodules
from patchkit.support.trees import EXECUTABLE, REGULAR, SYMLINK

_GITLINK = 0o160000
# Far deeper than real projects nest them.
_DEEPEST_SUBMODULE = 10


class _Item(NamedTuple):
    """A line of `git ls-tree`."""

    mode: int
    id: str
    path: str


@dataclass(frozen=True)
class _Part:
    """The files of one repository: the source's own, or a submodule's."""

    location: str
    prefix: str
    files: list[_Item]


@dataclass
class Checkout:
    """Blobs are copied as they were committed: no attribute, filter or hook of the source has a say."""

    source: Source
    offline: bool
    recorder: Recorder
    missing: dict[str, str] = field(default_factory=dict)
    """The submodules that could not be fetched, each with the reason."""
    _parts: list[_Part] = field(default_factory=list)
    _seen: list[str] = field(default_factory=list)

    def fetch(self, location: str, commit: str) -> None:
        """Bring the commit and its submodules into their mirrors."""
        self._fetch([location], commit, "", 0)
        for named in self.source.submodules or ():
            # Only a submodule that was not entered can hide further ones.
            entered = {part.prefix for part in self._parts}
            is_hidden = any(is_at_or_under(named, path) for path in self._seen if f"{path}/" not in entered)
            if not is_hidden and not any(is_at_or_under(path, named) for path in self._seen):
                hint = suggest(named, self._seen) if self._seen else "It has none, so remove the key."
                raise UsageError(f"source.submodules: the source has no submodule '{named}'", hint)

    def write(self, writer: SnapshotWriter) -> None:
        for part in self._parts:
            with open_mirror(part.location, self.offline, self.recorder) as mirror:
                _copy_files(mirror.path, part, writer)

    def _fetch(self, locations: list[str], commit: str, prefix: str, depth: int) -> None:
        """From the first of `locations` that has the commit."""
        location, *fallbacks = locations
        try:
            with open_mirror(location, self.offline, self.recorder) as mirror:
                mirror.resolve(commit)
                items = _list_tree(mirror.path, commit)
                pinned = {item.path: item.id for item in items if item.mode == _GITLINK}
                submodules = read_submodules(mirror.path, commit, pinned)
        except SourceError:
            if not fallbacks:
                raise
            self._fetch(fallbacks, commit, prefix, depth)
            return
        self._parts.append(_Part(location, prefix, [item for item in items if item.mode != _GITLINK]))
        for submodule in submodules:
            self._fetch_submodule(submodule, locations, prefix + submodule.path, depth + 1)

    def _fetch_submodule(self, submodule: Submodule, parents: list[str], path: str, depth: int) -> None:
        self._seen.append(path)
        if not is_wanted(submodule, path, self.source):
            return
        if not submodule.url:
            # No clone has anything there, so the source is whole without it.
            self.recorder.warning(f"the submodule {path} has no address in .gitmodules, so it stays empty")
            return
        if depth > _DEEPEST_SUBMODULE:
            self.missing[path] = f"submodules nest deeper than the limit of {_DEEPEST_SUBMODULE}"
            return
        self.recorder.info(f"fetching the submodule {path}")
        try:
            self._fetch(addresses(submodule, parents), submodule.commit, f"{path}/", depth)
        except SourceError as error:
            self.missing[path] = error.message


def _list_tree(repository: Path, commit: str) -> list[_Item]:
    try:
        listing = git(repository, "ls-tree", "-r", "-z", commit)
    except GitFailure as failure:
        raise _damaged(repository, str(failure)) from None
    items = []
    for row in listing.split("\0")[:-1]:
        details, _, path = row.partition("\t")
        mode, _, object_id = details.split()
        items.append(_Item(int(mode, 8), object_id, path))
    return items


def _copy_files(repository: Path, part: _Part, writer: SnapshotWriter) -> None:
    with started(repository, "cat-file", "--batch") as child:
        assert child.stdin and child.stdout
        for item in part.files:
            name = part.prefix + item.path
            if is_inside_git(name):
                continue
            child.stdin.write(f"{item.id}\n".encode())
            child.stdin.flush()
            try:
                _copy_blob(child.stdout, name, item.mode, writer)
            except EOFError:
                raise _damaged(repository, f"{item.path} is missing") from None
        child.communicate()


def _copy_blob(answers: IO[bytes], name: str, mode: int, writer: SnapshotWriter) -> None:
    """An answer is the line `ID blob SIZE`, the content, and a newline."""
    _, is_blob, size = answers.readline().partition(b" blob ")
    if not is_blob:
        raise EOFError
    if mode == SYMLINK:
        writer.add_link(name, writer.read_link(name, answers, int(size)))
    else:
        writer.add_file(name, answers, int(size), EXECUTABLE if mode == EXECUTABLE else REGULAR)
    answers.readline()


def _damaged(repository: Path, detail: str) -> SourceError:
    return SourceError(
        "the cached copy of the repository is damaged", f"Delete {repository}, then run it again.", detail
    )
