"""Upstream's commits between two pins."""

import re
import shlex
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from patchkit.errors import SourceError
from patchkit.recipe.arguments import is_remote, local_path, without_login
from patchkit.recipe.source import Source
from patchkit.source.fetch import Fetcher
from patchkit.source.gitcommand import GitFailure, git, git_bytes
from patchkit.source.mirror import open_mirror
from patchkit.support.files import shown
from patchkit.support.trees import Entry

# Enough to see what happened to some lines, and few enough to read.
_MOST_COMMITS = 5
# Following lines through a long history is slow, and only a help.
_SECONDS = 10
_SHORT_ID = 9
_FORGE = re.compile(r"(?:https?://|ssh://)?(?:[\w.-]+@)?(?P<host>[\w.-]+)[:/](?P<path>[\w./-]+?)(?:\.git)?/?", re.ASCII)
_COMPARE_PAGES = {"github.com": "compare", "codeberg.org": "compare", "gitlab.com": "-/compare"}


@dataclass(frozen=True)
class Commit:
    id: str
    subject: str
    body: str

    def __str__(self) -> str:
        return f"{self.id[:_SHORT_ID]} {self.subject}"


@dataclass(frozen=True)
class History:
    """Best effort: with no history at hand, there are simply no commits."""

    fetcher: Fetcher
    source: Source
    old: str
    new: str

    @cached_property
    def commits(self) -> list[Commit]:
        """Newest first."""
        return self._log()

    def commits_at(self, path: str, start: int, end: int) -> list[Commit]:
        """Those that touched the new pin's lines from `start` to `end`, counted from 1; else those of the file."""
        path = self._in_repository(path)
        found = []
        if end:
            lines = f"-L{max(start, 1)},{max(end, start)}:{path}"
            found = self._log(f"-n{_MOST_COMMITS}", lines, "--no-patch", timeout=_SECONDS)
        return found or self._log(f"-n{_MOST_COMMITS}", "--", f":(literal){path}")

    def commits_removing(self, path: str, line: str) -> list[Commit]:
        """The last commit that changed how often the file has this text."""
        return self._log("-n1", f"-S{line}", "--", f":(literal){self._in_repository(path)}", timeout=_SECONDS)

    def show_command(self, commit: Commit, path: str) -> str:
        words = ["git", f"--git-dir={shown(self._repository)}", "show", commit.id[:_SHORT_ID]]
        return shlex.join([*words, "--", self._in_repository(path)])

    @property
    def is_forward(self) -> bool:
        """Whether the old pin is known to be an ancestor of the new one."""
        return self._repository.exists() and self._is_connected(self._repository)

    def line_of_descent(self) -> list[Commit]:
        """From the old pin's child to the new pin, along first parents. A merge stands for all that it brings."""
        descendants = set(self._log("--ancestry-path"))
        return [commit for commit in self._log("--first-parent", "--reverse") if commit in descendants]

    def file_at(self, revision: str, path: str) -> Entry | None:
        with suppress(GitFailure):
            listed = git(self._repository, "ls-tree", revision, "--", f":(literal){self._in_repository(path)}").split()
            if listed[1:2] == ["blob"]:
                return Entry(git_bytes(self._repository, "cat-file", "blob", listed[2]), int(listed[0], 8))
        return None

    def _in_repository(self, path: str) -> str:
        return f"{self.source.subdir}/{path}".lstrip("/")

    def _log(self, *arguments: str, timeout: float | None = None) -> list[Commit]:
        if not self._repository.exists():
            return []
        options = ("--no-show-signature", "--format=%x00%H%n%s%n%b", f"{self.old}..{self.new}")
        try:
            output = git(self._repository, "log", *options, *arguments, timeout=timeout)
        except GitFailure:
            return []
        return [Commit(*f"{record}\n\n".split("\n", 2)) for record in output.split("\0")[1:]]

    @cached_property
    def _repository(self) -> Path:
        location = self.fetcher.mirror or self.source.location
        if not is_remote(location):
            clone = local_path(location)
            return clone / ".git" if (clone / ".git").exists() else clone
        with open_mirror(location, self.fetcher.offline, self.fetcher.recorder) as mirror:
            if not self._is_connected(mirror.path):
                with suppress(GitFailure, SourceError):
                    mirror.fetch_between(self.old, self.new)
            return mirror.path

    def _is_connected(self, repository: Path) -> bool:
        try:
            git(repository, "merge-base", "--is-ancestor", self.old, self.new)
        except GitFailure:
            return False
        return True


def compare_url(location: str, old: str, new: str) -> str | None:
    """The page that shows the difference between two commits, on the hosts that are known to have one."""
    forge = _FORGE.fullmatch(without_login(location))
    if not is_remote(location) or not forge or forge["host"] not in _COMPARE_PAGES:
        return None
    return f"https://{forge['host']}/{forge['path']}/{_COMPARE_PAGES[forge['host']]}/{old}...{new}"
