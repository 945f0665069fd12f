"""The cache's bare copy of one git repository, holding no more of it than was asked for."""

import re
import shutil
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from patchkit.errors import SourceError, suggest
from patchkit.recipe.arguments import is_remote
from patchkit.source.gitcommand import GitFailure, git

FULL_ID = re.compile(r"[0-9a-f]{40}|[0-9a-f]{64}")
_SHORT_ID = re.compile(r"[0-9a-f]{4,39}")
_ANSWER_SECONDS = 25
_CAUSES = {
    r"Authentication failed|could not read (Username|Password)|Permission denied|error: 40[13]": (
        "the repository does not exist, or needs a login",
        "Check the address. For a private repository, set up a git credential helper or an ssh key.",
    ),
    r"Host key verification": ("its ssh host key is not known", "Connect to it once with ssh."),
    r"not found|not appear to be a git repo|does not exist|error: 404|not valid: is this a git": (
        "there is no git repository there",
        "Check the address.",
    ),
    r"resolve|connect|timed out|no answer|unreachable|too slow": (
        "it cannot be reached",
        "Check the network, or give a mirror or a local clone with --source.",
    ),
}


@dataclass(frozen=True)
class Resolved:
    commit: str
    moves: bool = False
    """The name was a branch."""


class Mirror:
    """Callers hold the cache's lock on `path`."""

    def __init__(self, path: Path, location: str, offline: bool) -> None:
        self.path, self.location, self.offline = path, location, offline
        if not (path / "HEAD").exists():
            path.mkdir(parents=True, exist_ok=True)
            self._git("init", "--quiet", "--bare", "--template=")
        for left_by_a_kill in path.glob("*.lock"):
            left_by_a_kill.unlink()

    def _git(self, *arguments: str, timeout: float | None = None) -> str:
        try:
            return git(self.path, *arguments, timeout=timeout)
        except GitFailure as failure:
            said = str(failure)
            known = (answer for sign, answer in _CAUSES.items() if re.search(sign, said, re.IGNORECASE))
            cause, hint = next(known, ("git failed", "See git's message above."))
            raise SourceError(f"cannot fetch {self.location}: {cause}", hint, said) from None

    @cached_property
    def refs(self) -> dict[str, str]:
        """The remote's branches and tags, each with its commit; `HEAD` too."""
        if self.offline and is_remote(self.location):
            raise SourceError(f"{self.location} is not in the cache at this pin", "Run it once without --offline.")
        wanted = ("HEAD", "refs/heads/*", "refs/tags/*")
        listing = self._git("ls-remote", "--symref", "--", self.location, *wanted, timeout=_ANSWER_SECONDS)
        rows = [line.split("\t") for line in listing.splitlines()]
        self._head = next((row[0].removeprefix("ref: refs/heads/") for row in rows if row[0].startswith("ref: ")), "")
        refs = {row[1].removesuffix("^{}"): row[0] for row in rows if FULL_ID.fullmatch(row[0])}
        if any(len(commit) == 64 for commit in refs.values()) and "sha256" not in (self.path / "config").read_text():
            shutil.rmtree(self.path)
            self.path.mkdir()
            self._git("init", "--quiet", "--bare", "--template=", "--object-format=sha256")
        return refs

    def default_branch(self) -> str:
        return self._head if self.refs else ""

    def _commit(self, name: str) -> str | None:
        try:
            return git(self.path, "rev-parse", "--verify", "--end-of-options", f"{name}^{{commit}}").strip()
        except GitFailure as failure:
            if "is ambiguous" in str(failure):
                raise SourceError(f"the pin {name} fits more than one commit", "Give the whole commit id.") from None
            return None

    def _fetch(self, *refspecs: str, options: tuple[str, ...] = ()) -> None:
        quiet = ("--quiet", "--no-tags", "--no-write-fetch-head", "--no-recurse-submodules")
        self._git("fetch", *quiet, *options, "--", self.location, *refspecs)

    def fetch_history(self) -> None:
        deepen = ("--unshallow",) if (self.path / "shallow").exists() else ()
        if self.refs:
            self._fetch("+refs/heads/*:refs/heads/*", "+refs/tags/*:refs/tags/*", options=("--prune", *deepen))

    def fetch_between(self, old: str, new: str) -> None:
        """The history of `new`, back to the date of `old`."""
        if (self.path / "shallow").exists() and self.refs:
            since = git(self.path, "log", "-n1", "--no-show-signature", "--format=%ct", old).strip()
            self._fetch(new, options=(f"--shallow-since=@{int(since) - 1} +0000",))

    def resolve(self, ref: str) -> Resolved:
        """The commit that `ref` names at the remote, fetched."""
        lower = ref.lower()
        if FULL_ID.fullmatch(lower):
            return Resolved(self._obtain(lower, lower))
        for name in (ref, f"refs/tags/{ref}", f"refs/heads/{ref}"):
            if name in self.refs:
                return Resolved(self._obtain(self.refs[name], name), moves=not name.startswith("refs/tags/"))
        if ref.startswith("refs/"):  # a pull request, say
            listing = self._git("ls-remote", "--", self.location, ref, timeout=_ANSWER_SECONDS).split()
            if listing:
                return Resolved(self._obtain(listing[0], ref), moves=True)
        if _SHORT_ID.fullmatch(lower):
            tips = {commit for commit in self.refs.values() if commit.startswith(lower)}
            if len(tips) == 1:
                return Resolved(self._obtain(*tips, *tips))
            self.fetch_history()  # a server cannot look an abbreviation up
            if commit := self._commit(lower):
                return Resolved(commit)
            raise self._lost(ref)
        names = [name.split("/", 2)[-1] for name in self.refs]
        hint = suggest(ref, names) if names else "The repository is empty."
        raise SourceError(f"{self.location} has no tag, branch or commit named '{ref}'", hint)

    def _obtain(self, commit: str, name: str) -> str:
        # The ref is written last, so it proves that the commit came whole.
        keeper = f"refs/pins/{commit}"
        if found := self._commit(keeper):
            return found
        if self.refs and not self._commit(commit):
            with suppress(SourceError):
                self._fetch(f"+{name}:{keeper}", options=("--depth=1",))
        if not self._commit(commit):
            self.fetch_history()  # some servers give only branches and tags, or cannot cut history short
        if not (found := self._commit(commit)):
            raise self._lost(commit)
        return found

    def _lost(self, pin: str) -> SourceError:
        return SourceError(
            f"the commit {pin} is not in {self.location}",
            "Check the pin. If a force-push dropped it, give a clone that has it with --source, or pin another.",
        )
