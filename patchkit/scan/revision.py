"""A folder as one of its git revisions has it, read without touching the checkout."""

import io
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.source.gitcommand import GitFailure, git, git_bytes
from patchkit.support.files import decode, shown
from patchkit.support.trees import Entry, is_under
from patchkit.syntax.languages import Language, language_of


class Revision:
    """A tree of the C and CMake files, which are all that a scan reads."""

    def __init__(self, folder: Path, ref: str, flag: str) -> None:
        try:
            commit = git(folder, "rev-parse", "--verify", "--end-of-options", f"{ref}^{{commit}}").strip()
        except GitFailure:
            raise UsageError(
                f"{flag}: {shown(folder)} is in no git repository that has '{ref}'",
                "Check the name. In a shallow clone, fetch that revision first.",
            ) from None
        blobs = {}
        for record in decode(git_bytes(folder, "ls-tree", "-r", "-z", commit)).split("\0")[:-1]:
            description, _, path = record.partition("\t")
            mode, kind, blob = description.split()
            if kind == "blob" and language_of(path) in (Language.C, Language.CMAKE):
                blobs[path] = int(mode, 8), blob
        wanted = "".join(f"{blob}\n" for _, blob in blobs.values())
        answers = io.BytesIO(git_bytes(folder, "cat-file", "--batch", stdin=wanted.encode()))
        self._entries = {}
        for path, (number, _) in blobs.items():
            size = int(answers.readline().split()[-1])
            self._entries[path] = Entry(answers.read(size), number)
            answers.readline()

    def get(self, path: str) -> Entry | None:
        return self._entries.get(path)

    def paths(self, under: str = "") -> list[str]:
        return sorted(path for path in self._entries if is_under(path, under))
