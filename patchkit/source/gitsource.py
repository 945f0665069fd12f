"""Makes a snapshot of a git commit, with its submodules."""

import posixpath
import re
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote, location_fault
from patchkit.source.gitcommand import GitFailure, git, started
from patchkit.source.mirror import Mirror
from patchkit.source.snapshot import SnapshotWriter
from patchkit.support import cache
from patchkit.support.trees import EXECUTABLE, REGULAR, SYMLINK, Entry, is_under

_DEEPEST_SUBMODULE = 10


@contextmanager
def open_mirror(location: str, offline: bool, recorder: Recorder) -> Iterator[Mirror]:
    path = cache.cache_root() / "git" / cache.digest(re.sub(r"(?<=://)[^/]*@", "", location))
    with cache.locked(path, recorder):
        yield Mirror(path, location, offline)


class Exporter:
    """Blobs are copied as they were committed: no attribute, filter or hook of the source has a say."""

    def __init__(self, writer: SnapshotWriter, subdir: str, offline: bool, recorder: Recorder) -> None:
        self.writer, self.subdir, self.offline, self.recorder = writer, subdir, offline, recorder

    def export(self, locations: list[str], commit: str, prefix: str = "", depth: int = 0) -> None:
        """From the first of `locations` that has the commit."""
        for number, location in enumerate(locations, 1):
            with open_mirror(location, self.offline, self.recorder) as mirror:
                try:
                    mirror.resolve(commit)
                except SourceError:
                    if number == len(locations):
                        raise
                    continue
                submodules = self._copy_files(mirror.path, commit, prefix)
                urls = _submodule_urls(mirror.path, commit) if submodules else {}
            break
        for path, pinned in submodules.items():
            full = prefix + path
            if not (is_under(full, self.subdir) or is_under(f"{self.subdir}/", full)):
                continue
            if path not in urls or depth >= _DEEPEST_SUBMODULE:
                self.recorder.warning(f"the submodule {full} has no address in .gitmodules, so it stays empty")
                continue
            self.recorder.info(f"fetching the submodule {full}")
            self.export(_submodule_locations(locations[number - 1 :], path, urls[path]), pinned, f"{full}/", depth + 1)

    def _copy_files(self, repository: Path, commit: str, prefix: str) -> dict[str, str]:
        """Returns the submodules' paths and commits."""
        submodules = {}
        try:
            listing = git(repository, "ls-tree", "-r", "-z", commit)
        except GitFailure as failure:
            raise _damaged(repository, str(failure)) from None
        with started(repository, "cat-file", "--batch") as child:
            assert child.stdin and child.stdout
            for row in filter(None, listing.split("\0")):
                details, _, path = row.partition("\t")
                mode, kind, object_id = details.split()
                if kind == "commit":
                    submodules[path] = object_id
                    continue
                child.stdin.write(f"{object_id}\n".encode())
                child.stdin.flush()
                size = child.stdout.readline().split()[2:]
                if not size:
                    raise _damaged(repository, f"{path} is missing")
                self.writer.reserve(int(size[0]))
                data = child.stdout.read(int(size[0]) + 1)[:-1]
                self.writer.add(
                    prefix + path, Entry(data, {"120000": SYMLINK, "100755": EXECUTABLE}.get(mode, REGULAR))
                )
            child.communicate()
        return submodules


def _damaged(repository: Path, detail: str) -> SourceError:
    return SourceError(
        "the cached copy of the repository is damaged", f"Delete {repository}, then run it again.", detail
    )


def _submodule_urls(repository: Path, commit: str) -> dict[str, str]:
    try:
        listing = git(repository, "config", "-z", "--no-includes", "--list", "--blob", f"{commit}:.gitmodules")
    except GitFailure:
        return {}
    values = dict(row.partition("\n")[::2] for row in listing.split("\0"))
    paths = {key.removesuffix(".path"): path for key, path in values.items() if key.endswith(".path")}
    return {path: values[f"{name}.url"] for name, path in paths.items() if f"{name}.url" in values}


def _submodule_locations(parents: list[str], path: str, url: str) -> list[str]:
    """A local clone's own checkout of the submodule comes first, so that it serves without a network."""
    fault = location_fault(url, "git")
    is_relative = url.startswith(("./", "../"))
    if not is_relative and not is_remote(url) and is_remote(parents[0]):
        fault = "is a local path in a remote repository"
    if fault:
        raise SourceError(f"the address of the submodule {path}, '{url}', {fault}", "Check the fork's .gitmodules.")
    checkout = Path(parents[0].removeprefix("file://"), path)
    checkouts = [str(checkout)] if not is_remote(parents[0]) and (checkout / ".git").exists() else []
    return checkouts + ([_joined(parent, url) for parent in parents] if is_relative else [url])


def _joined(base: str, relative: str) -> str:
    found = re.fullmatch(r"([\w+.-]+://[^/]*|[^/:]{2,}:)?(.*)", base)
    assert found
    return (found[1] or "") + posixpath.normpath(posixpath.join(found[2], relative))
