"""Turns the files and folders that a user names into a series of patches."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.events import Recorder
from patchkit.patching.diff.reader import parse_diffs
from patchkit.patching.model import Patch, Step
from patchkit.support import limits
from patchkit.support.files import path_fault, read_saved_text

RULE_SUFFIXES = (".yaml", ".yml")
PATCH_SUFFIXES = (".patch", ".diff", *RULE_SUFFIXES)
_NO_PATCHES = re.compile(r"(?i)\..*|readme.*|licen[cs]e.*|series|.*\.md|.*~")


def load_series(paths: Iterable[Path], recorder: Recorder) -> list[Patch]:
    patches: list[Patch] = []
    for path in paths:
        if path.is_dir():
            patches += _folder(path, recorder)
        elif path.name == "series" and path.is_file():
            patches += _listed(path, recorder)
        elif path.exists():
            patches.append(load_patch(path, path.name, recorder))
        else:
            raise UsageError(f"{path}: no such patch file or folder", missing_hint(path))
    seen: set[Path] = set()
    for patch in patches:
        if patch.path.resolve() in seen:
            raise UsageError(f"{patch.path}: the series names this patch twice", "Remove one of the entries.")
        seen.add(patch.path.resolve())
    return patches


def missing_hint(path: Path) -> str:
    siblings = sorted(child.name for child in path.parent.iterdir()) if path.parent.is_dir() else []
    guess = suggest(path.name, siblings)
    return guess if guess.startswith("Did") else "Check the path."


def load_patch(
    path: Path, name: str, recorder: Recorder, series_file: Path | None = None, strip: int | None = None
) -> Patch:
    steps: tuple[Step, ...]
    if path.suffix.lower() in RULE_SUFFIXES:
        from patchkit.patching.rule.reader import read_rule
        from patchkit.support import yamldoc

        steps = (read_rule(yamldoc.load(path)),)
    else:
        steps = parse_diffs(read_saved_text(path, limits.PATCH_BYTES), str(path), strip, recorder.warning)
    return Patch(name, path, steps, series_file, strip)


def _folder(folder: Path, recorder: Recorder) -> list[Patch]:
    children = sorted(folder.iterdir(), key=lambda child: child.name)
    children = [child for child in children if not _NO_PATCHES.fullmatch(child.name) or _is_patch(child)]
    if (folder / "series").is_file():
        patches, reason = list(_listed(folder / "series", recorder)), "not in its series file"
        children = [child for child in children if _is_patch(child)]
    else:
        patches = [load_patch(child, child.name, recorder) for child in children if _is_patch(child)]
        reason = f"not named *{', *'.join(PATCH_SUFFIXES)}"
    used = {patch.path for patch in patches}
    if ignored := [child.name for child in children if child not in used]:
        recorder.notice(f"{folder}: left out, as {reason}: {', '.join(ignored)}")
    if not patches:
        recorder.notice(f"{folder}: no patches in this folder")
    return patches


def _is_patch(path: Path) -> bool:
    return path.suffix.lower() in PATCH_SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def series_entry(line: str) -> tuple[str, list[str]]:
    """The name and the options on one line of a quilt series file."""
    name, *options = re.split(r"\s+(?=-)", re.sub(r"(^|\s)#.*", "", line).strip())
    return name, options


def _listed(series_file: Path, recorder: Recorder) -> Iterator[Patch]:
    for number, line in enumerate(read_saved_text(series_file, limits.YAML_BYTES).split("\n"), 1):
        name, options = series_entry(line)
        if not name:
            continue
        place, path = f"{series_file}:{number}", series_file.parent / name
        if fault := path_fault(name):
            raise UsageError(f"{place}: '{name}' {fault}", "Name a file inside this folder.")
        if not path.is_file():
            raise UsageError(f"{place}: '{name}' does not exist", missing_hint(path))
        strip = None
        for option in options:
            level = re.fullmatch(r"-p ?(\d{1,2})", option, re.ASCII)
            if not level:
                raise UsageError(f"{place}: unknown option '{option}'", "Only -pN is understood.")
            strip = int(level[1])
        yield load_patch(path, name, recorder, series_file, strip)
