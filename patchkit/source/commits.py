"""Single commits of a repository: which a ref names, each as a mail, and the tree before each."""

import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from patchkit.errors import SourceError, UsageError
from patchkit.recipe.arguments import is_remote, local_path
from patchkit.source.fetch import Fetcher
from patchkit.source.gitcommand import GitFailure, git, git_bytes
from patchkit.source.mirror import FULL_ID, open_mirror
from patchkit.source.snapshot import Snapshot, Stamp
from patchkit.support.trees import Entry, is_under

_PULL_REQUEST = re.compile(r"refs/(pull|merge-requests)/\d+/head")
_PULL_NUMBER = re.compile(r"(?:#|pull/)(\d+)")
# Whatever the user's settings say, the mail must be one that patchkit and `git am` read.
_AS_MAIL = (
    *("log", "-n1", "--format=email", "--no-show-signature", "--no-notes", "--patch-with-stat", "--binary"),
    *("--no-color", "--no-ext-diff", "--no-textconv", "--src-prefix=a/", "--dst-prefix=b/", "-U3", "-M"),
)


@dataclass
class Repository:
    location: str
    fetcher: Fetcher

    @cached_property
    def path(self) -> Path:
        """A local clone is read where it lies."""
        if not is_remote(self.location):
            clone = local_path(self.location)
            if not clone.is_dir():
                raise SourceError(f"{clone} is not a folder", "Check the path.")
            return clone / ".git" if (clone / ".git").exists() else clone
        with open_mirror(self.location, self.fetcher.offline, self.fetcher.recorder) as mirror:
            return mirror.path

    def named_by(self, ref: str) -> list[str]:
        """Oldest first. A pull request's commits are those that the default branch lacks."""
        if number := _PULL_NUMBER.fullmatch(ref):
            ref = f"refs/pull/{number[1]}/head"
        start, dots, end = ref.partition("..")
        if _PULL_REQUEST.fullmatch(ref):
            start, end = "HEAD", ref
        elif not dots:
            return [self._single(ref)]
        elif not start or not end or end.startswith("."):
            raise UsageError(f"'{ref}' is not a range", "Write OLD..NEW, for the commits after OLD up to NEW.")
        span = f"{self.resolve(start)}..{self.resolve(end)}"
        commits = self._git("rev-list", "--reverse", "--topo-order", "--no-merges", span).split()
        if not commits:
            hint = "Write OLD..NEW." if dots else "It has been merged. Pick its commits by their ids, or bump."
            raise UsageError(f"{ref} holds no commit to pick", hint)
        if self._git("rev-list", "-n1", "--merges", span).strip():
            self.fetcher.recorder.warning(f"the merge commits of {ref} are left out, with any change made in them")
        return commits

    def resolve(self, ref: str) -> str:
        name = re.split("[~^]", ref)[0]
        suffix = ref.removeprefix(name)
        if is_remote(self.location):
            with open_mirror(self.location, self.fetcher.offline, self.fetcher.recorder) as mirror:
                name = mirror.resolve(name).commit
                if not self.fetcher.offline:
                    mirror.fetch_history()
        try:
            return git(self.path, "rev-parse", "--verify", "--end-of-options", f"{name}{suffix}^{{commit}}").strip()
        except GitFailure:
            hint = "Check the name. If it is in another repository, give that with --from."
            raise SourceError(f"{self.location} has no commit, branch or tag named '{ref}'", hint) from None

    def title(self, commit: str) -> str:
        """Its subject, as a file name."""
        return self._git("log", "-n1", "--no-show-signature", "--format=%f", commit).strip()

    def mail(self, commit: str, subdir: str) -> str:
        """Of its changes below `subdir`. It has no diff where there are none."""
        if is_remote(self.location) and FULL_ID.fullmatch(commit) and not self._has(f"{commit}^"):
            self.resolve(commit)  # the cache was cleaned since the pick began
        below = [f"--relative={subdir}/"] if subdir else []
        return self._git(*_AS_MAIL, *below, commit)

    def tree_before(self, commit: str, subdir: str, near: Snapshot) -> "CommitTree":
        listing = self._git("ls-tree", "-r", "-z", f"{commit}^", "--", f":(literal){subdir or '.'}")
        stamps = {}
        for row in listing.split("\0")[:-1]:
            details, _, path = row.partition("\t")
            mode, kind, blob = details.split()
            if kind == "blob":
                stamps[path.removeprefix(f"{subdir}/") if subdir else path] = Stamp(int(mode, 8), blob)
        return CommitTree(self, stamps, near)

    def blob(self, blob: str) -> bytes:
        try:
            return git_bytes(self.path, "cat-file", "blob", blob)
        except GitFailure as failure:
            raise self._incomplete(failure) from None

    def _single(self, ref: str) -> str:
        commit = self.resolve(ref)
        if self._has(f"{commit}^2"):
            short = commit[:12]
            raise UsageError(f"{ref} is a merge commit", f"Pick the commits that it brought in: {short}^..{short}^2")
        if not self._has(f"{commit}^"):
            raise UsageError(f"{ref} has no parent in {self.location}", "If the clone is shallow, deepen it.")
        return commit

    def _has(self, revision: str) -> bool:
        try:
            git(self.path, "cat-file", "-e", revision)
        except GitFailure:
            return False
        return True

    def _git(self, *arguments: str) -> str:
        try:
            return git(self.path, *arguments)
        except GitFailure as failure:
            raise self._incomplete(failure) from None

    def _incomplete(self, failure: GitFailure) -> SourceError:
        return SourceError(f"git cannot read {self.location}", "Give a whole clone with --from.", str(failure))


class CommitTree:
    """A commit's files, read one by one, and from `near` where that has the same."""

    def __init__(self, repository: Repository, stamps: dict[str, Stamp], near: Snapshot) -> None:
        self._repository, self._stamps, self._near = repository, stamps, near
        self._read: dict[str, Entry] = {}

    @property
    def changed(self) -> list[str]:
        """The files of `near` that are not as here."""
        return [path for path, stamp in self._near.manifest.items() if self._stamps.get(path) != stamp]

    def get(self, path: str) -> Entry | None:
        stamp = self._stamps.get(path)
        if stamp is None:
            return None
        if self._near.manifest.get(path) == stamp:
            return self._near.get(path)
        if path not in self._read:
            self._read[path] = Entry(self._repository.blob(stamp.id), stamp.mode)
        return self._read[path]

    def paths(self, under: str = "") -> list[str]:
        return sorted(path for path in self._stamps if is_under(path, under))
