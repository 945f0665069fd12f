"""The files that patchkit may rewrite for a user: a recipe, and the patches in its project."""

import itertools
import os
import re
from collections.abc import Callable, Mapping
from contextlib import suppress
from functools import cached_property
from pathlib import Path

from patchkit.errors import PatchkitError, UsageError
from patchkit.events import Recorder
from patchkit.patching.diff.reader import saved_with_crlf
from patchkit.patching.model import Patch
from patchkit.patching.series import PATCH_SUFFIXES, series_entry
from patchkit.recipe.editing import RecipeText, SavedText
from patchkit.recipe.load import load_recipe, patch_path
from patchkit.recipe.model import Recipe
from patchkit.support import journal, limits
from patchkit.support.bundled import PACKAGE
from patchkit.support.files import encode, shown, split_lines
from patchkit.support.locks import folder_lock
from patchkit.support.trees import REGULAR, Changes, Entry, read_entry


def project_root(recipe: Path) -> Path:
    """The git work tree around the recipe, else its folder."""
    folder = recipe.resolve().parent
    return next((path for path in (folder, *folder.parents) if (path / ".git").exists()), folder)


def recover_project(recipe: Path, recorder: Recorder) -> None:
    root = project_root(recipe)
    if (root / journal.JOURNAL).is_dir():
        with folder_lock(root, recorder):
            if journal.recover(root):
                recorder.notice("an earlier run was cut short while writing the recipe or its patches; that was undone")


def numbered(names: list[str], existing: list[str]) -> list[str]:
    """File names that sort after the numbered ones of a folder."""
    digits = [found[0] for name in existing if (found := re.match(r"\d{1,9}", name))]
    last, width = max(map(int, digits), default=0), max(map(len, digits), default=4)
    return [name if re.match(r"\d+-", name) else f"{last + n:0{width}}-{name}" for n, name in enumerate(names, 1)]


class Project:
    """Collects edits in memory. `commit` writes them, all or nothing."""

    def __init__(self, recipe: Recipe, recorder: Recorder) -> None:
        self.recipe, self.recorder = recipe, recorder
        self.root = project_root(recipe.path)
        self.recipe_text = RecipeText(recipe.path.resolve())
        self._texts: dict[Path, SavedText] = {self.recipe_text.path: self.recipe_text}
        self._files: dict[Path, bytes | None] = {}

    @cached_property
    def _siblings(self) -> list[Recipe]:
        found = []
        for path in sorted(self.recipe.path.parent.glob("*.y*ml")):
            with suppress(PatchkitError):
                found += [load_recipe(path)] if path.resolve() != self.recipe_text.path else []
        return found

    def not_ours(self, path: Path) -> str | None:
        """Why `path` may not be rewritten or deleted."""
        path = path.resolve()
        if path.is_relative_to(PACKAGE):
            return "is part of the installed patchkit"
        if not path.is_relative_to(self.root):
            return "lies outside the recipe's project"
        sharers = (
            other for other in self._siblings if any(path.is_relative_to(_home(entry)) for entry in other.patches)
        )
        return next((f"is also used by {other.path.name}" for other in sharers), None)

    def require_ours(self, path: Path) -> None:
        is_recipe = path.resolve() == self.recipe_text.path
        if (reason := self.not_ours(path)) and (not is_recipe or path.resolve().is_relative_to(PACKAGE)):
            raise UsageError(
                f"{shown(path)} would have to be rewritten, but it {reason}",
                "Copy it into a folder of this recipe's own, and name the copy instead.",
            )

    def _text(self, path: Path) -> SavedText:
        return self._texts.setdefault(path.resolve(), SavedText(path.resolve()))

    def rewrite(self, patch: Patch, text: str) -> None:
        """In the encoding and with the line endings that the file had."""
        self.require_ours(patch.path)
        saved = SavedText(patch.path, limits.PATCH_BYTES)
        saved.text = text.replace("\n", "\r\n") if saved_with_crlf(saved.text) else text
        self._files[patch.path.resolve()] = saved.data
        if patch.strip not in (None, 1):
            self._edit_series_line(patch, lambda line: re.sub(r"(?<=\s)-p ?\d+", "-p1", line, count=1))

    def _edit_series_line(self, patch: Patch, edit: Callable[[str], str]) -> None:
        assert patch.series_file
        series = self._text(patch.series_file)
        series.text = "".join(
            edit(line) if series_entry(line)[0] == patch.name else line for line in split_lines(series.text)
        )

    def delete(self, patch: Patch) -> None:
        """With its line in a series file or in the recipe. An emptied folder keeps a series file, so git keeps it."""
        self._files[patch.path.parent.resolve() / patch.path.name] = None
        entries = [patch_path(entry) for entry in self.recipe_text.patch_entries()]
        if patch.series_file:
            self._edit_series_line(patch, lambda line: "")
        elif patch.path in entries:
            self.recipe_text.remove_patch(entries.index(patch.path))
        elif all(path in self._files for path in patch.path.parent.iterdir() if path.suffix.lower() in PATCH_SUFFIXES):
            self._files[patch.path.parent / "series"] = b""

    def add(self, patches: Mapping[str, str]) -> list[Path]:
        """New patches at the end of the series: in its last folder if that is ours, else in a new one."""
        last = self.recipe.patches[-1] if self.recipe.patches else None
        folder = _home(last) if last else None
        if folder is None or not folder.is_dir() or self.not_ours(folder):
            self.require_ours(self.recipe.path)
            folder = self._new_folder()
            self.recipe_text.add_patch(Path(os.path.relpath(folder, self.recipe.path.parent.resolve())).as_posix())
        existing = sorted(path.name for path in folder.glob("*") if path.suffix.lower() in PATCH_SUFFIXES)
        names = numbered(list(patches), existing)
        if not (folder / "series").exists() and existing + names != sorted(existing + names):
            self._files[folder / "series"] = encode("".join(f"{name}\n" for name in existing + names))
        for name, text in zip(names, patches.values(), strict=True):
            if os.path.lexists(folder / name):
                raise UsageError(f"{shown(folder / name)} exists already", "Choose another name.")
            self._files[folder / name] = encode(text)
            if (folder / "series").exists():
                self._text(folder / "series").append_line(name)
        return [folder / name for name in names]

    def _new_folder(self) -> Path:
        home, name = self.recipe_text.path.parent, self.recipe.name
        patches = home.parent / "patches" if home.name == "recipes" and home != self.root else home / "patches"
        is_a_series = any(path.suffix.lower() in PATCH_SUFFIXES or path.name == "series" for path in patches.glob("*"))
        first = patches.with_name(f"{name}-patches") if is_a_series or self.not_ours(patches) else patches / name
        candidates = (first.with_name(first.name + f"-{number}" * (number > 1)) for number in itertools.count(1))
        return next(path for path in candidates if not os.path.lexists(path))

    def changes(self) -> Changes:
        """By their paths below `root`."""
        changes: Changes = {}
        for path, data in {**{path: saved.data for path, saved in self._texts.items()}, **self._files}.items():
            old = read_entry(path)
            new = None if data is None else Entry(data, old.mode if old else REGULAR)
            if new != old:
                if path == self.recipe_text.path:
                    self.require_ours(path)
                changes[path.relative_to(self.root).as_posix()] = new
        return changes

    def commit(self) -> None:
        changes = self.changes()
        with folder_lock(self.root, self.recorder):
            journal.recover(self.root)
            journal.commit(self.root, changes)
        self.recorder.report.written += [str(self.root / path) for path in sorted(changes)]
        for path, new in sorted(changes.items()):
            self.recorder.info(f"{'wrote' if new else 'deleted'} {shown(self.root / path)}")


def _home(entry: Path) -> Path:
    return entry.parent if entry.name == "series" else entry
