"""Gives the pristine source of a recipe, from the cache where it can. The heavy libraries load only on a miss."""

import re
import tempfile
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import TYPE_CHECKING

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote, local_path, without_login
from patchkit.recipe.source import Source, SourceKind
from patchkit.source.mirror import FULL_ID, Resolved, cache_name, open_mirror
from patchkit.source.snapshot import Snapshot, has_snapshot, make_snapshot, open_snapshot
from patchkit.support import cache
from patchkit.support.records import read_cached, write_record

if TYPE_CHECKING:
    import requests

ARCHIVE_NAME = re.compile(r"\.(tar|tgz|tar\.\w{2,3}|zip)($|[?#])")
_MACOS_LITTER = re.compile(r"\._.*|\.DS_Store|__MACOSX")


@dataclass(frozen=True)
class Fetched:
    tree: Snapshot
    pin: str
    """The whole commit id, the version, or for an archive without a pin its hash."""
    sha256: str = ""
    moves: bool = False
    """It was named by a branch."""


@dataclass(frozen=True)
class _KnownRelease:
    """The record of which file a version on PyPI turned out to be."""

    sha256: str


@dataclass(frozen=True)
class Fetcher:
    recorder: Recorder
    mirror: str | None = None
    offline: bool = False
    _incomplete: dict[tuple[str, str], Snapshot] = field(default_factory=dict, repr=False, compare=False)
    """Snapshots that lack a submodule, so that one command waits only once for its server."""

    def fetch(self, source: Source) -> Fetched:
        """A pypi source without a pin is its newest release; one without a hash takes the index's."""
        if source.kind == SourceKind.GIT:
            return self._git(source)
        if source.kind == SourceKind.PYPI:
            source = self._release(source)
        elif not source.sha256 or not has_snapshot(source.sha256):
            source = replace(source, sha256=self._download(source, self.mirror or source.location))
        tree = _inside_top_folder(open_snapshot(source.sha256), source.subdir)
        return Fetched(tree, source.pin or source.sha256, source.sha256)

    def _git(self, source: Source) -> Fetched:
        location = self.mirror or source.location
        resolved = self._resolve(location, source.pin)
        # Keyed by the recipe's address too, so that a wrong one is not hidden by another recipe's fetch.
        key = cache.digest("git", cache_name(source.location), resolved.commit, source.subdir)
        if source.submodules is not None:
            key = cache.digest(key, source.submodules)
        if has_snapshot(key):
            whole = open_snapshot(key)
        else:
            whole = self._incomplete.get((key, location)) or self._check_out(source, location, resolved.commit, key)
        tree = whole.below(source.subdir)
        for path, reason in whole.missing.items():
            self.recorder.warning(
                f"the submodule {path} is missing: {reason}. To leave it out on purpose, set `source.submodules`."
            )
        return Fetched(tree, resolved.commit, moves=resolved.moves)

    def _check_out(self, source: Source, location: str, commit: str, key: str) -> Snapshot:
        from patchkit.source.gitsource import Checkout

        self.recorder.info(f"fetching {commit[:12]} from {location}")
        checkout = Checkout(source, self.offline, self.recorder)
        checkout.fetch(location, commit)
        if not checkout.missing:
            make_snapshot(key, location, checkout.write, self.recorder)
            return open_snapshot(key)
        # Under a key of its own, so that it never passes for whole and the next run tries the submodule again.
        partial_key = cache.digest(key, "without", sorted(checkout.missing))
        make_snapshot(partial_key, location, checkout.write, self.recorder)
        self._incomplete[key, location] = replace(open_snapshot(partial_key), missing=checkout.missing)
        return self._incomplete[key, location]

    def _resolve(self, location: str, ref: str) -> Resolved:
        if FULL_ID.fullmatch(ref.lower()):
            return Resolved(ref.lower())
        record = _record_path(SourceKind.GIT, location, ref)
        known = read_cached(record, Resolved)
        if known and self._still_holds(known, location, ref):
            if known.moves:
                self.recorder.notice(f"offline: '{ref}' is assumed to be at the commit that was last fetched")
            return known
        with open_mirror(location, self.offline, self.recorder) as mirror:
            resolved = mirror.resolve(ref)
        write_record(record, resolved)
        return resolved

    def _still_holds(self, known: Resolved, location: str, ref: str) -> bool:
        if known.moves and not self.offline:
            return False
        is_abbreviation = known.commit.startswith(ref.lower())
        # A local repository costs nothing to ask, and its owner may well move a tag.
        is_at_hand = not is_remote(location) and local_path(location).exists()
        return is_abbreviation or not is_at_hand

    def _release(self, source: Source) -> Source:
        """`source` with its version and hash, and its snapshot in the cache."""
        known = read_cached(_record_path(source.kind, source.location, source.pin), _KnownRelease)
        # A hash that belongs to another release must not pass for this one.
        if source.pin and known and source.sha256 in ("", known.sha256) and has_snapshot(known.sha256):
            return replace(source, sha256=known.sha256)
        if self.mirror and ARCHIVE_NAME.search(self.mirror):
            source = replace(source, sha256=self._download(source, self.mirror))
        else:
            source = self._from_index(source)
        write_record(_record_path(source.kind, source.location, source.pin), _KnownRelease(source.sha256))
        return source

    def _from_index(self, source: Source) -> Source:
        from patchkit.source.download import file_name
        from patchkit.source.pypi import find_release

        if self.offline and (not self.mirror or is_remote(self.mirror)):
            raise _not_cached(source)
        series = "" if source.track == "latest" else source.track
        release = find_release(source.location, source.pin, self.mirror, series, self.recorder)
        source = replace(source, pin=source.pin or release.version, sha256=source.sha256 or release.sha256)
        if release.sha256:
            _verify(file_name(release.url), release.sha256, source.sha256)
            if has_snapshot(release.sha256):
                return source
        return replace(source, sha256=self._download(source, release.url, release.session))

    def _download(self, source: Source, location: str, session: "requests.Session | None" = None) -> str:
        """Makes the snapshot of an archive, and returns the archive's sha256."""
        from patchkit.source.archive import unpack
        from patchkit.source.download import download, file_name

        if self.offline and is_remote(location):
            raise _not_cached(source)
        name = file_name(location)
        cache.cache_root().mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryDirectory(dir=cache.cache_root(), prefix="download-") as folder:
            file = Path(folder, "archive")
            found = download(location, file, self.recorder, session)
            _verify(name, found, source.sha256 or found)
            make_snapshot(found, name, lambda writer: unpack(file, writer), self.recorder)
        return found


def _record_path(kind: SourceKind, location: str, pin: str) -> Path:
    """Where the cache keeps what a pin was found to mean."""
    folder = cache.cache_root() / "names"
    folder.mkdir(parents=True, exist_ok=True)
    return folder / f"{cache.digest(kind, without_login(location), pin)}.json"


def _not_cached(source: Source) -> SourceError:
    name = f"{source.location} {source.pin}".rstrip()
    return SourceError(f"{name} is not in the cache", "Run it once without --offline.")


def _verify(name: str, found: str, expected: str) -> None:
    if found != expected:
        raise SourceError(
            f"{name} has the wrong sha256",
            "If you changed the pin or the address on purpose, "
            "put the new hash in the recipe; otherwise do not trust the file.",
            f"expected {expected}\nfound    {found}",
        )


def _inside_top_folder(whole: Snapshot, subdir: str) -> Snapshot:
    """An archive's single top folder is not part of the tree. `subdir` may name it all the same."""
    names = {path.partition("/")[0] for path in whole.manifest}
    tops = [name for name in names if not _MACOS_LITTER.fullmatch(name)]
    if len(tops) != 1 or tops[0] in whole.manifest:
        return whole.below(subdir)
    top = tops[0]
    if subdir.partition("/")[0] == top and not whole.paths(f"{top}/{subdir}"):
        return whole.below(subdir)
    return whole.below(top).below(subdir)
