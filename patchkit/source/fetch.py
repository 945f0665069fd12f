"""Gives the pristine source of a recipe, from the cache where it can. The heavy libraries load only on a miss."""

import re
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote
from patchkit.recipe.source import Source
from patchkit.source.snapshot import Snapshot, SnapshotWriter, ensure_snapshot, snapshot_path
from patchkit.support import cache
from patchkit.support.files import read_json, write_json

ARCHIVE_NAME = re.compile(r"\.(tar|tgz|tar\.\w{2,3}|zip)($|[?#])")


@dataclass(frozen=True)
class Fetched:
    tree: Snapshot
    pin: str
    """The whole commit id, the version, or for an archive without a pin its hash."""
    sha256: str = ""
    moves: bool = False
    """It was named by a branch."""


@dataclass(frozen=True)
class Fetcher:
    recorder: Recorder
    mirror: str | None = None
    offline: bool = False

    def fetch(self, source: Source) -> Fetched:
        """A pypi source without a pin is its newest release; one without a hash takes the index's."""
        return self._git(source) if source.kind == "git" else self._archive(source)

    def _remembered(self, *question: str) -> Path:
        path = cache.cache_root() / "names" / f"{cache.digest(*question)}.json"
        path.parent.mkdir(parents=True, exist_ok=True)
        return path

    def _git(self, source: Source) -> Fetched:
        location = self.mirror or source.location
        commit, moves = self._commit(location, source.pin)

        def fill(writer: SnapshotWriter) -> None:
            from patchkit.source.gitsource import Exporter

            self.recorder.info(f"fetching {commit[:12]} from {location}")
            Exporter(writer, source.subdir, self.offline, self.recorder).export([location], commit)

        # Keyed by the recipe's address too, so that a wrong one is not hidden by another recipe's fetch.
        key = cache.digest("git", re.sub(r"(?<=://)[^/]*@", "", source.location), commit, source.subdir)
        return Fetched(ensure_snapshot(key, location, fill, self.recorder).below(source.subdir), commit, moves=moves)

    def _commit(self, location: str, ref: str) -> tuple[str, bool]:
        if re.fullmatch(r"[0-9a-fA-F]{40}|[0-9a-fA-F]{64}", ref):
            return ref.lower(), False
        record = self._remembered("git", location, ref)
        known = read_json(record)
        is_at_hand = not is_remote(location) and Path(location.removeprefix("file://")).exists()
        is_settled = known and (known["commit"].startswith(ref.lower()) or not is_at_hand)
        if is_settled and (not known["moves"] or self.offline):
            if known["moves"]:
                self.recorder.notice(f"offline: '{ref}' is taken to be where it was last seen")
            return known["commit"], known["moves"]
        from patchkit.source.gitsource import open_mirror

        with open_mirror(location, self.offline, self.recorder) as mirror:
            resolved = mirror.resolve(ref)
        write_json(record, vars(resolved))
        return resolved.commit, resolved.moves

    def _archive(self, source: Source) -> Fetched:
        is_pypi = source.kind == "pypi"
        record = self._remembered(source.kind, source.location, source.pin) if is_pypi and source.pin else None
        seen = read_json(record).get("sha256", "") if record else ""
        sha256 = source.sha256 or seen
        # A hash that belongs to another release must not pass for this one.
        if not sha256 or not snapshot_path(sha256).is_dir() or (is_pypi and seen != sha256):
            source = self._download(source)
            sha256 = source.sha256
            if is_pypi:
                write_json(self._remembered(source.kind, source.location, source.pin), {"sha256": sha256})
        whole = ensure_snapshot(sha256, source.location, lambda writer: None, self.recorder)
        return Fetched(_inside_top_folder(whole, source.subdir), source.pin or sha256, sha256)

    def _download(self, source: Source) -> Source:
        from patchkit.source.archive import unpack
        from patchkit.source.download import download

        location, listed, session = self.mirror or source.location, "", None
        is_file = source.kind == "archive" or bool(self.mirror and ARCHIVE_NAME.search(self.mirror))
        if self.offline and (is_remote(location) or not (is_file or self.mirror)):
            raise SourceError(f"{source.location} {source.pin} is not in the cache", "Run it once without --offline.")
        if not is_file:
            from patchkit.source.pypi import find_release

            release = find_release(
                source.location, source.pin or None, self.mirror, "" if source.track == "latest" else source.track
            )
            location, listed, session = release.url, release.sha256, release.session
            source = replace(source, pin=source.pin or release.version)
        name = location.partition("?")[0].rpartition("/")[2]
        expected = source.sha256 or listed
        if listed:
            _verify(name, listed, expected)
            if snapshot_path(listed).is_dir():
                return replace(source, sha256=listed)
        cache.cache_root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.cache_root(), prefix="download-") as folder:
            file = Path(folder, "archive")
            found = download(location, file, self.recorder, session)
            _verify(name, found, expected or found)
            ensure_snapshot(found, name, lambda writer: unpack(file, writer), self.recorder)
        return replace(source, sha256=found)


def _verify(name: str, found: str, expected: str) -> None:
    if found != expected:
        raise SourceError(
            f"{name} has the wrong sha256",
            "If you changed the pin or the address on purpose, put the new hash in the recipe; else distrust the file.",
            f"expected {expected}\nfound    {found}",
        )


def _inside_top_folder(whole: Snapshot, subdir: str) -> Snapshot:
    """An archive's single top folder is not part of the tree. `subdir` may name it all the same."""
    tops = {path.partition("/")[0] for path in whole.manifest}
    top = tops.pop() if len(tops) == 1 and not tops & whole.manifest.keys() else ""
    names_top = subdir.partition("/")[0] == top and not whole.paths(f"{top}/{subdir}")
    return whole.below(subdir) if names_top else whole.below(top).below(subdir)
