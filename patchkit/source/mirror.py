"""The cache's bare copy of one git repository, holding no more of it than was asked for."""

import re
import shutil
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from patchkit.errors import SourceError, suggest
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote, without_login
from patchkit.source.gitcommand import GitFailure, git
from patchkit.source.giterrors import explained
from patchkit.source.retries import PassingError, with_retries
from patchkit.support import cache

_SHA256_DIGITS = 64
FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_ID = re.compile(r"[0-9a-f]{4,39}")
# A list of refs is small, so a server that takes longer over it is not answering.
_ANSWER_SECONDS = 25


@dataclass(frozen=True)
class Resolved:
    commit: str
    moves: bool = False
    """The name was a branch."""


@dataclass(frozen=True)
class _Listing:
    refs: dict[str, str]
    default_branch: str


def cache_name(location: str) -> str:
    """What names a repository in the cache: the same for every user of it."""
    return re.sub(r"(?<=://)[^/]*@", "", without_login(location))


@contextmanager
def open_mirror(location: str, offline: bool, recorder: Recorder) -> Iterator["Mirror"]:
    path = cache.cache_root() / "git" / cache.digest(cache_name(location))
    with cache.locked(path, recorder):
        yield Mirror(path, location, offline, recorder)


class Mirror:
    """Callers hold the cache's lock on `path`. The address is never stored there, as it may hold a login."""

    def __init__(self, path: Path, location: str, offline: bool, recorder: Recorder) -> None:
        self.path = path
        self.location = location
        self.offline = offline
        self.recorder = recorder
        if not (path / "HEAD").exists():
            self._create()
        for left_by_a_kill in path.glob("*.lock"):
            left_by_a_kill.unlink()

    @property
    def refs(self) -> dict[str, str]:
        """The remote's branches and tags, each with its commit; `HEAD` too."""
        return self._listing.refs

    def default_branch(self) -> str:
        return self._listing.default_branch

    def resolve(self, ref: str) -> Resolved:
        """The commit that `ref` names at the remote, fetched."""
        digits = ref.lower()
        if FULL_ID.fullmatch(digits):
            return Resolved(self._obtain(digits, digits))
        for name in (ref, f"refs/tags/{ref}", f"refs/heads/{ref}"):
            if name in self.refs:
                return Resolved(self._obtain(self.refs[name], name), moves=not name.startswith("refs/tags/"))
        if ref.startswith("refs/"):  # a pull request, say
            listing = self._git("ls-remote", "--", self.location, ref, timeout=_ANSWER_SECONDS).split()
            if listing:
                return Resolved(self._obtain(listing[0], ref), moves=True)
        if _SHORT_ID.fullmatch(digits):
            return Resolved(self._expand(digits))
        names = [name.split("/", 2)[-1] for name in self.refs]
        hint = suggest(ref, names) if names else "The repository is empty."
        raise SourceError(f"{self.location} has no tag, branch or commit named '{ref}'", hint)

    def fetch_history(self) -> None:
        if not self.refs:
            return
        options = ["--prune"]
        if self._is_shallow():
            options.append("--unshallow")
        self._fetch(options, "+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*")

    def fetch_between(self, old: str, new: str) -> None:
        """The history of `new`, back to the date of `old`."""
        if self._is_shallow() and self.refs:
            since = git(self.path, "log", "-n1", "--no-show-signature", "--format=%ct", old).strip()
            self._fetch([f"--shallow-since=@{int(since) - 1} +0000"], new)

    def _create(self, *options: str) -> None:
        self.path.mkdir(parents=True, exist_ok=True)
        self._git("init", "--quiet", "--bare", "--template=", *options)

    def _is_shallow(self) -> bool:
        return (self.path / "shallow").exists()

    def _git(self, *arguments: str, timeout: float | None = None) -> str:
        def attempt() -> str:
            try:
                return git(self.path, *arguments, timeout=timeout)
            except GitFailure as failure:
                raise explained(failure, self.location) from None

        return with_retries(attempt, self.recorder)

    def _fetch(self, options: list[str], *refspecs: str) -> None:
        # FETCH_HEAD and a reflog would record the address.
        no_record = ("-c", "core.logAllRefUpdates=false", "fetch", "--no-write-fetch-head")
        only_these = ("--no-tags", "--no-recurse-submodules")
        self._git(*no_record, "--quiet", *only_these, *options, "--", self.location, *refspecs)

    @cached_property
    def _listing(self) -> _Listing:
        if self.offline and is_remote(self.location):
            raise SourceError(f"{self.location} is not in the cache at this pin", "Run it once without --offline.")
        wanted = ("HEAD", "refs/heads/*", "refs/tags/*")
        output = self._git("ls-remote", "--symref", "--", self.location, *wanted, timeout=_ANSWER_SECONDS)
        refs = {}
        default_branch = ""
        for line in output.splitlines():
            value, _, name = line.partition("\t")
            if FULL_ID.fullmatch(value):
                refs[name.removesuffix("^{}")] = value  # a tag's commit follows the tag's own id
            elif name == "HEAD":
                default_branch = value.removeprefix("ref: refs/heads/")
        # Only the listing tells which hash the remote uses, and a repository can hold just one.
        uses_sha256 = any(len(commit) == _SHA256_DIGITS for commit in refs.values())
        if uses_sha256 and "sha256" not in (self.path / "config").read_text():
            shutil.rmtree(self.path)
            self._create("--object-format=sha256")
        return _Listing(refs, default_branch)

    def _commit(self, name: str) -> str | None:
        try:
            return git(self.path, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        except GitFailure as failure:
            if "is ambiguous" in str(failure):
                raise SourceError(f"the pin {name} fits more than one commit", "Give the whole commit id.") from None
            return None

    def _expand(self, digits: str) -> str:
        tips = [commit for commit in set(self.refs.values()) if commit.startswith(digits)]
        if len(tips) == 1:
            return self._obtain(tips[0], tips[0])
        self.fetch_history()  # a server cannot look an abbreviation up
        return self._keep(digits)

    def _obtain(self, commit: str, name: str) -> str:
        if found := self._commit(_keeper(commit)):
            return found
        if self.refs:
            try:
                self._fetch(self._depth_for(commit), f"+{name}:{_keeper(commit)}")
            except PassingError:
                raise
            except SourceError:
                pass  # some servers give only branches and tags, or cannot cut history short
        if not self._commit(_keeper(commit)) or not self._commit(commit):
            self.fetch_history()
        return self._keep(commit)

    def _depth_for(self, commit: str) -> list[str]:
        """The history of a commit that is here already is not cut off."""
        if self._commit(commit):
            return []
        return ["--depth=1"]

    def _keep(self, name: str) -> str:
        commit = self._commit(name)
        if commit is None:
            raise SourceError(
                f"the commit {name} is not in {self.location}",
                "Check the pin. If a force-push dropped it, give a clone that has it with --source, or pin another.",
            )
        self._git("update-ref", _keeper(commit), commit)
        return commit


def _keeper(commit: str) -> str:
    """The ref that is written once a commit has come whole. A fetch that was cut short leaves none."""
    return f"refs/pins/{commit}"
