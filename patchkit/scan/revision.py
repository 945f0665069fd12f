"""A folder as one of its git revisions has it, read without touching the checkout."""

import io
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.source.gitcommand import GitFailure, git_bytes
from patchkit.support import process
from patchkit.support.files import decode, shown
from patchkit.support.gitline import git_line
from patchkit.support.trees import Entry, is_under
from patchkit.syntax.languages import Language, language_of


def _locate(folder: Path, ref: str, flag: str) -> tuple[Path, str]:
    """The repository, and git's name for the folder in that revision."""
    asked = ["rev-parse", "--absolute-git-dir", "--show-prefix", "--verify", "--end-of-options", f"{ref}^{{commit}}"]
    answer = process.run(process.Command(git_line("-C", str(folder), *asked)))
    if not answer.ok:
        raise UsageError(
            f"{flag}: {shown(folder)} is in no git repository that has '{ref}'",
            "Check the name. In a shallow clone, fetch that revision first.",
        )
    repository, prefix, commit = answer.output.splitlines()[-3:]
    return Path(repository), f"{commit}:{prefix}"


class Revision:
    """A tree of the C and CMake files, which are all that a scan reads, with the submodules that are checked out."""

    def __init__(self, folder: Path, ref: str, flag: str) -> None:
        repository, top = _locate(folder, ref, flag)
        try:
            listing = decode(git_bytes(repository, "ls-tree", "-r", "-z", "--full-tree", top))
        except GitFailure:
            raise UsageError(f"{flag}: '{ref}' does not have {shown(folder)}", "Name a later revision.") from None
        blobs, submodules = {}, {}
        for record in listing.split("\0")[:-1]:
            description, _, path = record.partition("\t")
            mode, kind, blob = description.split()
            if kind == "blob" and language_of(path) in (Language.C, Language.CMAKE):
                blobs[path] = int(mode, 8), blob
            elif kind == "commit" and (folder / path / ".git").exists():
                submodules[path] = blob
        wanted = "".join(f"{blob}\n" for _, blob in blobs.values())
        answers = io.BytesIO(git_bytes(repository, "cat-file", "--batch", stdin=wanted.encode()))
        self._entries: dict[str, Entry] = {}
        for path, (number, _) in blobs.items():
            size = answers.readline().split()[-1]
            if not size.isdigit():
                raise UsageError(f"{flag}: this clone lacks {path} of '{ref}'", "Fetch that revision in full.")
            self._entries[path] = Entry(answers.read(int(size)), number)
            answers.readline()
        for path, commit in submodules.items():
            inner = Revision(folder / path, commit, flag)
            self._entries |= {f"{path}/{name}": entry for name, entry in inner._entries.items()}

    def get(self, path: str) -> Entry | None:
        return self._entries.get(path)

    def paths(self, under: str = "") -> list[str]:
        return sorted(path for path in self._entries if is_under(path, under))
