"""The upstream commits behind a conflict."""

from contextlib import suppress
from pathlib import Path

from patchkit.errors import SourceError
from patchkit.events import Recorder
from patchkit.recipe.arguments import is_remote
from patchkit.source.gitcommand import GitFailure, git
from patchkit.source.gitsource import open_mirror

_MOST_COMMITS = 5
_SECONDS = 10


class History:
    """Best effort: with no history at hand, there are simply no commits to show."""

    def __init__(self, location: str, old: str, new: str, offline: bool, recorder: Recorder) -> None:
        self.range = f"{old}..{new}"
        if not is_remote(location):
            clone = Path(location.removeprefix("file://"))
            self.repository = clone / ".git" if (clone / ".git").exists() else clone
            return
        with open_mirror(location, offline, recorder) as mirror:
            self.repository = mirror.path
            with suppress(GitFailure, SourceError):
                mirror.fetch_between(old, new)

    def commits(self, path: str, start: int, end: int) -> list[str]:
        """Those that touched the new revision's lines from `start` to `end`, else those that touched the file."""
        for where in (
            [f"-L{max(start, 1)},{max(end, start, 1)}:{path}", "-s"] if end else [],
            ["--", f":(literal){path}"],
        ):
            with suppress(GitFailure):
                arguments = (
                    "log",
                    "--no-show-signature",
                    f"-n{_MOST_COMMITS}",
                    "--format=%x00%h %s",
                    self.range,
                    *where,
                )
                found = (
                    git(self.repository, *arguments, timeout=_SECONDS).split("\0")[1:]
                    if where and self.repository.exists()
                    else []
                )
                if found:
                    return [commit.partition("\n")[0] for commit in found]
        return []
