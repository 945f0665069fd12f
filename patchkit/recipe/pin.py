"""A pin that is kept outside the recipe: in a variable, in a file of its own, or as a submodule."""

import os
import re
import shlex
from dataclasses import dataclass
from pathlib import Path

from patchkit.errors import UsageError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.recipe import pinfile
from patchkit.recipe.arguments import is_relative_address, joined_address, ref_fault
from patchkit.recipe.editing import SavedText
from patchkit.support import process
from patchkit.support.files import shown
from patchkit.support.gitline import git_line, submodule_settings
from patchkit.support.yamldoc import Value
from patchkit.syntax.c.tokens import line_number

PIN_KEYS = ("file", "variable", "submodule")
# Nothing in it means anything to Make, a shell or CMake. A tag's name is upstream's text, and could.
_PLAIN_PIN = re.compile(r"\w[\w./+@-]*", re.ASCII)
_GITLINK = re.compile(r"160000 (?P<commit>[0-9a-f]+) 0\t(?P<path>[^\0]*)\0")


@dataclass(frozen=True)
class PinPlace:
    path: str
    """The absolute path of the file or the submodule."""
    variable: str = ""
    is_submodule: bool = False

    def read(self) -> str:
        if self.is_submodule:
            return _read_gitlink(Path(self.path)).commit
        text = SavedText(Path(self.path)).text
        start, end = self._spans(text)[0]
        return text[start:end]

    def file_edits(self, pin: str) -> dict[Path, bytes]:
        """The file with `pin` in it, and every other byte as it was. A submodule's pin is in no file: see `stage`."""
        if self.is_submodule:
            return {}
        if not _PLAIN_PIN.fullmatch(pin):
            raise UsageError(f"'{pin}' cannot be written safely into {shown(Path(self.path))}", "Give its commit id.")
        saved = SavedText(Path(self.path))
        for start, end in sorted(self._spans(saved.text), reverse=True):
            saved.splice(start, end, pin)
        return {saved.path: saved.data}

    def stage(self, commit: str, recorder: Recorder) -> None:
        """Point a submodule's entry in git's index at `commit`. Its checkout is the user's, and stays as it is."""
        if not self.is_submodule:
            return
        gitlink = _read_gitlink(Path(self.path))
        if gitlink.commit == commit:
            return
        _git(gitlink.repository, "update-index", "--cacheinfo", f"160000,{commit},{gitlink.path}")
        name = shown(Path(self.path))
        recorder.notice(
            f"staged the submodule {name} at {commit}. "
            f"Run `git submodule update --init {shlex.quote(name)}` before you commit, to move its checkout too."
        )

    def submodule_address(self) -> str:
        gitlink = _read_gitlink(Path(self.path))
        listing = _git(gitlink.repository, "config", "-z", "--no-includes", "--list", "--file", ".gitmodules")
        url = submodule_settings(listing).get(gitlink.path, {}).get("url")
        if not url:
            raise UsageError(f".gitmodules has no address for {gitlink.path}", "Add 'git: URL' to the source.")
        if not is_relative_address(url):
            return url
        # As in git: relative to the origin, or to the repository itself where it has none.
        origin = _git(gitlink.repository, "config", "--default", str(gitlink.repository), "remote.origin.url")
        return joined_address(origin.strip(), url)

    def _spans(self, text: str) -> list[pinfile.Span]:
        """Every place that holds the pin. They agree, or nobody could tell which one a build uses."""
        name = shown(Path(self.path))
        if self.variable:
            spans = pinfile.assigned_values(text, self.variable, self.path)
            if not spans:
                raise UsageError(f"{name} does not set {self.variable}", "Check `variable`; its case matters.")
        else:
            spans = pinfile.only_lines(text)
            if len(spans) != 1:
                raise UsageError(f"{name} has {len(spans)} lines, not one", "Give the `variable` that holds the pin.")
        first = text[spans[0].start : spans[0].end]
        for start, end in spans:
            place = f"{name}:{line_number(text, start)}"
            value = text[start:end]
            if not _PLAIN_PIN.fullmatch(value) or ref_fault(value):
                raise UsageError(
                    f"{place}: '{value}' is not a plain commit, tag or version",
                    "patchkit runs nothing in that file. Give the `variable` that holds the pin as it is.",
                )
            if value != first:
                raise UsageError(
                    f"{place}: {self.variable} is set to both '{first}' and '{value}'", "Set it in one place."
                )
        return spans


def read_pin_place(value: Value) -> PinPlace:
    keys = value.mapping(PIN_KEYS)
    if ("file" in keys) == ("submodule" in keys):
        raise value.error("needs exactly one of file and submodule", "Write {file: Makefile, variable: NAME}, say.")
    if "submodule" in keys:
        if "variable" in keys:
            raise keys["variable"].error("does not go with `submodule`", "Remove it.")
        return PinPlace(_path(keys["submodule"]), is_submodule=True)
    path = _path(keys["file"])
    if not os.path.isfile(path):
        hint = f"Paths are relative to the recipe's folder, {value.file.parent}."
        raise keys["file"].error(f"'{keys['file'].text()}' is not a file", hint)
    if "variable" in keys:
        return PinPlace(path, keys["variable"].text().strip())
    return PinPlace(path)


def _path(value: Value) -> str:
    return str((value.file.parent / value.text().replace("\\", "/")).resolve())


@dataclass(frozen=True)
class _Gitlink:
    """A submodule's entry in the index of the repository around it."""

    repository: Path
    path: str
    commit: str


def _read_gitlink(submodule: Path) -> _Gitlink:
    hint = "Give the submodule's folder, relative to the recipe's. It must be added to git, and not in conflict."
    repositories = [folder for folder in submodule.parents if (folder / ".git").exists()]
    if not repositories:
        raise UsageError(f"{shown(submodule)} is not inside a git repository", hint)
    path = submodule.relative_to(repositories[0]).as_posix()
    entry = _GITLINK.fullmatch(_git(repositories[0], "ls-files", "--stage", "-z", "--", f":(literal){path}"))
    if not entry or entry["path"] != path:
        raise UsageError(f"{shown(submodule)} is not a submodule", hint)
    return _Gitlink(repositories[0], path, entry["commit"])


def _git(repository: Path, *arguments: str) -> str:
    result = process.run(process.Command(git_line(*arguments), repository))
    if not result.ok:
        raise_if_disk_full(result.output)
        raise UsageError(f"`git {arguments[0]}` failed in {shown(repository)}", "See git's message.", result.tail())
    return result.output
