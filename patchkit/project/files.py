"""The files that patchkit may rewrite for a user: a recipe, and the patches in its project."""

import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import NamedTuple

from patchkit.errors import PatchkitError, UsageError
from patchkit.events import Recorder
from patchkit.patching.diff.reader import saved_with_crlf
from patchkit.patching.model import Patch
from patchkit.patching.series import has_series_file, load_series, patch_files, series_entry
from patchkit.recipe.editing import RecipeText, SavedText
from patchkit.recipe.load import load_recipe, patch_path
from patchkit.recipe.model import Recipe
from patchkit.support import journal, limits
from patchkit.support.aside import Shelf
from patchkit.support.bundled import PACKAGE
from patchkit.support.files import encode, shown, split_lines
from patchkit.support.locks import folder_lock
from patchkit.support.trees import REGULAR, Changes, Entry, read_entry

_SERIES = "series"
_NUMBER_WIDTH = 4  # as `git format-patch` numbers its mails


def project_root(recipe: Path) -> Path:
    """The git work tree around the recipe, else its folder."""
    folder = recipe.resolve().parent
    for candidate in (folder, *folder.parents):
        if (candidate / ".git").exists():
            return candidate
    return folder


def default_work_root(recipe: Recipe) -> Path:
    return Path(".patchkit", recipe.name)


def recover_project(recipe: Path, recorder: Recorder) -> None:
    root = project_root(recipe)
    if (root / journal.JOURNAL).is_dir():
        with folder_lock(root, recorder):
            if journal.recover(root):
                recorder.notice("an earlier run was cut short while writing the recipe or its patches; that was undone")


def numbered(names: list[str], existing: list[str]) -> list[str]:
    """File names that sort after the numbered ones of a folder. A name that has a number keeps it."""
    digits = [found[0] for name in existing if (found := re.match(r"\d{1,9}", name))]
    last = max(map(int, digits), default=0)
    width = max(map(len, digits), default=_NUMBER_WIDTH)
    result = []
    for number, name in enumerate(names, last + 1):
        if re.match(r"\d+-", name):
            result.append(name)
        else:
            result.append(f"{number:0{width}}-{name}")
    return result


class _Listed(NamedTuple):
    path: Path
    members: list[Patch]
    with_strip: set[Path]
    """The members that need the -pN of their series file."""


class Project:
    """Collects edits in memory. `commit` writes them, all or nothing."""

    def __init__(
        self, recipe: Recipe, recorder: Recorder, work_root: Path | None = None, new_text: str | None = None
    ) -> None:
        """`new_text` is that of a recipe which is not on disk yet."""
        self.recipe = recipe
        self.recorder = recorder
        self.root = project_root(recipe.path)
        self.recipe_text = RecipeText(recipe.path.resolve(), new_text=new_text)
        self._work_root = (work_root or default_work_root(recipe)).resolve()
        self._texts: dict[Path, SavedText] = {self.recipe_text.path: self.recipe_text}
        self._files: dict[Path, bytes | None] = {}
        self._leaving: set[Path] = set()
        """Patches that the recipe's own list is to lose. It is edited once, since each edit parses it again."""
        self.moves_pin = False

    @cached_property
    def _shared(self) -> dict[Path, str]:
        """The files and folders that the recipes beside this one name, each with such a recipe."""
        found: dict[Path, str] = {}
        for path in sorted(self.recipe.path.parent.glob("*.y*ml"), reverse=True):
            if path.resolve() != self.recipe_text.path:
                with suppress(PatchkitError):
                    found |= dict.fromkeys(map(_covered_by, load_recipe(path).patches), path.name)
        return found

    @cached_property
    def _entry_of(self) -> dict[Path, "_Listed"]:
        """For each patch, the entry of the recipe's list that brings it in."""
        found: dict[Path, _Listed] = {}
        for path in map(patch_path, self.recipe_text.patch_entries()):
            members = load_series([path], Recorder())
            stripped = {member.path for member in members if member.strip not in (None, 1)}
            found |= dict.fromkeys([member.path for member in members], _Listed(path, members, stripped))
        return found

    def not_ours(self, path: Path) -> str | None:
        """Why `path` may not be rewritten or deleted."""
        path = path.resolve()
        if path.is_relative_to(PACKAGE):
            return "is part of the installed patchkit"
        if path == self.recipe_text.path:
            return None
        if not path.is_relative_to(self.root):
            return "lies outside the recipe's project"
        for place in (path, *path.parents):
            if place in self._shared:
                return f"is also used by {self._shared[place]}"
        return None

    def require_ours(self, path: Path) -> None:
        if reason := self.not_ours(path):
            raise UsageError(
                f"{shown(path)} would have to be rewritten, but it {reason}",
                "Copy it into a folder of this recipe's own, and name the copy instead.",
            )

    def text_of(self, path: Path) -> SavedText:
        """A file of the project, to be edited in place."""
        path = path.resolve()
        if path not in self._texts:
            self._texts[path] = SavedText(path)
        return self._texts[path]

    def create(self, path: Path, data: bytes) -> None:
        if os.path.lexists(path):
            raise UsageError(f"{shown(path)} exists already", "Choose another name.")
        self._files[path] = data

    def set_pin(self, pin: str) -> None:
        """Wherever the recipe keeps it. A submodule is in no file: after `commit`, call `stage` on its place."""
        place = self.recipe.source.pin_place
        if place is None:
            self.recipe_text.set_source("pin", pin)
            return
        for path, data in place.file_edits(pin).items():
            self.text_of(path).set_data(data)

    def rewrite(self, patch: Patch, text: str) -> None:
        """In the encoding and with the line endings that the file had."""
        self.require_ours(patch.path)
        saved = SavedText(patch.path, limits.PATCH_BYTES)
        if saved_with_crlf(saved.text):
            text = text.replace("\n", "\r\n")
        saved.text = text
        self._files[patch.path.resolve()] = saved.data
        if patch.strip not in (None, 1):
            self._edit_series_line(patch, lambda line: re.sub(r"(?<=\s)-p ?\d+", "-p1", line, count=1))

    def _edit_series_line(self, patch: Patch, edit: Callable[[str], str]) -> None:
        assert patch.series_file
        series = self.text_of(patch.series_file)
        lines = split_lines(series.text)
        for index, line in enumerate(lines):
            if series_entry(line)[0] == patch.name:
                lines[index] = edit(line)
        series.text = "".join(lines)

    def delete(self, patch: Patch) -> None:
        """With its line in a series file or in the recipe."""
        folder = patch.path.parent.resolve()
        self._files[folder / patch.path.name] = None
        if patch.series_file:
            self._edit_series_line(patch, lambda line: "")
        elif patch.path in self.recipe.patches:
            self._leaving.add(patch.path)
        elif all(path in self._files for path in folder.iterdir()):
            # The recipe names this folder, and git would not keep an empty one.
            self._files[folder / ".gitkeep"] = b""

    def drop(self, patch: Patch) -> bool:
        """Take a patch that others share out of this recipe alone. An entry for its folder becomes the other files.

        Returns False, and changes nothing, where those need the -pN of their series file.
        """
        entry = self._entry_of.get(patch.path)
        if entry is None or entry.with_strip - self._leaving - {patch.path}:
            return False
        self._leaving.add(patch.path)
        return True

    def _edit_list(self) -> None:
        if not self._leaving:
            return
        touched = {self._entry_of[path].path: self._entry_of[path].members for path in self._leaving}
        replacements = {}
        for index, entry in enumerate(self.recipe_text.patch_entries()):
            if members := touched.get(patch_path(entry)):
                folder = entry.text().removesuffix(f"/{_SERIES}").rstrip("/")
                replacements[index] = [f"{folder}/{one.name}" for one in members if one.path not in self._leaving]
        self.recipe_text.replace_patches(replacements)
        self._leaving.clear()
        del self._entry_of

    def add(self, patches: Mapping[str, str]) -> list[Path]:
        """New patches at the end of the series: in its last folder if that is ours, else in a new one."""
        self._edit_list()
        folder = self._last_folder()
        if folder is None:
            self.require_ours(self.recipe.path)
            folder = self.new_folder()
            self.recipe_text.add_patch(self.as_entry(folder))
        existing = _patch_names(folder)
        names = numbered(list(patches), existing)
        for name, text in zip(names, patches.values(), strict=True):
            self.create(folder / name, encode(text))
        if has_series_file(folder):
            for name in names:
                self.text_of(folder / _SERIES).append_line(name)
        elif existing + names != sorted(existing + names):
            self._files[folder / _SERIES] = encode("".join(f"{name}\n" for name in existing + names))
        return [folder / name for name in names]

    def as_entry(self, path: Path) -> str:
        """`path` as the recipe would write it."""
        return Path(os.path.relpath(path, self.recipe.path.parent.resolve())).as_posix()

    def _last_folder(self) -> Path | None:
        if not self.recipe.patches:
            return None
        folder = _covered_by(self.recipe.patches[-1])
        if folder.is_dir() and not self.not_ours(folder):
            return folder
        return None

    def new_folder(self) -> Path:
        """A free place for this recipe's patches: patches/NAME, unless `patches` is a series itself."""
        beside = self.recipe_text.path.parent
        if beside.name == "recipes" and beside != self.root:
            beside = beside.parent
        patches = beside / "patches"
        first = patches / self.recipe.name
        is_a_series = any("/" not in name for name in _patch_names(patches)) or (patches / _SERIES).exists()
        if is_a_series or self.not_ours(patches):
            first = beside / f"{self.recipe.name}-patches"
        folder = first
        number = 1
        while os.path.lexists(folder):
            number += 1
            folder = first.with_name(f"{first.name}-{number}")
        return folder

    def changes(self) -> Changes:
        """By their paths below `root`."""
        self._edit_list()
        contents: dict[Path, bytes | None] = {
            path: saved.data for path, saved in self._texts.items() if saved.data != saved.original
        }
        for path in contents:
            self.require_ours(path)
        changes: Changes = {}
        for path, data in (contents | self._files).items():
            old = read_entry(path)
            new = None
            if data is not None:
                new = Entry(data, old.mode if old else REGULAR)
            if new != old:
                changes[path.relative_to(self.root).as_posix()] = new
        return changes

    def commit(self) -> None:
        with folder_lock(self.root, self.recorder, create=True):
            journal.recover(self.root)
            for saved in self._texts.values():
                saved.require_unchanged()
            changes = self.changes()
            self._keep_old_patches(changes)
            journal.commit(self.root, changes)
        for path, new in sorted(changes.items()):
            self.recorder.report.written.append(str(self.root / path))
            self.recorder.info(f"{'wrote' if new else 'deleted'} {shown(self.root / path)}")

    def _keep_old_patches(self, changes: Changes) -> None:
        """A patch may be a person's own writing, and in no commit."""
        replaced = [path for path in changes if self.root / path in self._files and os.path.lexists(self.root / path)]
        if replaced:
            shelf = Shelf(self._work_root, self.root, sorted(replaced))
            self.recorder.notice(f"the old pin's {shelf.listing}" if self.moves_pin else shelf.announcement)
            shelf.copy_in()


def _patch_names(folder: Path) -> list[str]:
    """In the order in which a folder with no series file is applied."""
    if not folder.is_dir():
        return []
    return [path.relative_to(folder).as_posix() for path in patch_files(folder)]


def _covered_by(entry: Path) -> Path:
    """The file or folder that an entry of a recipe's `patches` stands for."""
    if entry.name == _SERIES:
        return entry.parent
    return entry
