"""Turns the files and folders that a user names into a series of patches."""

import re
from collections.abc import Callable, Iterable
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.events import Recorder
from patchkit.patching.diff.reader import parse_diffs
from patchkit.patching.model import Patch, Step
from patchkit.support import limits
from patchkit.support.files import path_fault, read_saved_text

RULE_SUFFIXES = (".yaml", ".yml")
PATCH_SUFFIXES = (".patch", ".diff", *RULE_SUFFIXES)
SERIES_FILE = "series"
# Files that belong in a patch folder, so that leaving them out is worth no word.
_COMPANION = re.compile(r"(?i)\..*|readme.*|licen[cs]e.*|series|.*\.md|.*~")
_STRIP_OPTION = re.compile(r"-p ?(\d{1,2})", re.ASCII)


def load_series(paths: Iterable[Path], recorder: Recorder) -> list[Patch]:
    patches: list[Patch] = []
    folders = []
    for path in paths:
        if path.is_dir():
            patches += _load_folder(path, path, recorder)
            folders.append(path)
        elif path.name == SERIES_FILE and path.is_file():
            patches += _load_folder(path.parent, path.parent, recorder)
            folders.append(path.parent)
        elif path.exists():
            patches.append(load_patch(path, path.name, recorder))
        else:
            raise UsageError(f"{path}: no such patch file or folder", missing_hint(path))

    used: set[Path] = set()
    for patch in patches:
        path = patch.path.resolve()
        if path in used:
            raise UsageError(f"{patch.path}: the series names this patch twice", "Remove one of the entries.")
        used.add(path)
    for folder in folders:
        _report_unused(folder, used, recorder)
    return patches


def missing_hint(path: Path) -> str:
    if not path.parent.is_dir():
        return "Check the path."
    guess = suggest(path.name, sorted(child.name for child in path.parent.iterdir()))
    return guess if guess.startswith("Did") else "Check the path."


def load_patch(
    path: Path, name: str, recorder: Recorder, series_file: Path | None = None, strip: int | None = None
) -> Patch:
    limit = limits.YAML_BYTES if _is_rule(path.name) else limits.PATCH_BYTES
    text = read_saved_text(path, limit)
    if not _is_rule(path.name):
        if not text.strip():  # as `git diff > FILE` leaves once upstream has taken the change
            recorder.warning(f"{path} is empty, so it changes nothing. Cut it again, or remove it.")
            return Patch(name, path, (), series_file, strip)
        _require_newlines(text, path)
    steps = parse_steps(text, str(path), strip, recorder.warning)
    return Patch(name, path, steps, series_file, strip)


def parse_steps(
    text: str, name: str, strip: int | None = None, warn: Callable[[str], None] = lambda warning: None
) -> tuple[Step, ...]:
    """The steps in the text of the file `name`. This is the one place that knows the kinds of step."""
    if _is_rule(name):
        # Imported here, so that a series of diffs loads neither YAML nor the C parser.
        from patchkit.patching.rule.reader import read_rule
        from patchkit.support import yamldoc

        return (read_rule(yamldoc.parse(text, Path(name))),)
    return parse_diffs(text, name, strip, warn)


def _require_newlines(text: str, path: Path) -> None:
    """Such a file would read as one line; in a series file, as one comment."""
    if "\r" in text.strip() and "\n" not in text.strip():
        raise UsageError(f"{path}:1: its lines end in CR alone", "Save it with LF or CRLF.")


def _is_rule(name: str) -> bool:
    return name.lower().endswith(RULE_SUFFIXES)


def _is_patch(path: Path) -> bool:
    return path.suffix.lower() in PATCH_SUFFIXES and not path.name.startswith(".") and not path.is_dir()


def _is_subfolder(path: Path) -> bool:
    """Hidden folders are tools' own, such as quilt's `.pc`. A link could lead in a circle."""
    return path.is_dir() and not path.is_symlink() and not path.name.startswith(".")


def _children(folder: Path) -> list[Path]:
    return sorted(folder.iterdir(), key=lambda child: child.name)


def _files_below(folder: Path) -> list[Path]:
    files = []
    for child in _children(folder):
        if _is_subfolder(child):
            files += _files_below(child)
        else:
            files.append(child)
    return files


def patch_files(folder: Path) -> list[Path]:
    """The patch files in and below `folder`, by name."""
    return [path for path in _files_below(folder) if _is_patch(path)]


def has_series_file(folder: Path) -> bool:
    """An empty one does not count: it only keeps a folder with no patches in git."""
    path = folder / SERIES_FILE
    return path.is_file() and bool(read_saved_text(path, limits.YAML_BYTES).strip())


def _load_folder(folder: Path, top: Path, recorder: Recorder) -> list[Patch]:
    """In the order of its series file; else by name, with each subfolder in its name's place."""
    if has_series_file(folder):
        return _load_listed(folder / SERIES_FILE, recorder)
    patches = []
    for child in _children(folder):
        if _is_subfolder(child):
            patches += _load_folder(child, top, recorder)
        elif _is_patch(child):
            patches.append(load_patch(child, child.relative_to(top).as_posix(), recorder))
    return patches


def _report_unused(folder: Path, used: set[Path], recorder: Recorder) -> None:
    unlisted = []
    misnamed = []
    is_used = False
    for path in _files_below(folder):
        name = path.relative_to(folder).as_posix()
        if path.resolve() in used:
            is_used = True
        elif _is_patch(path):
            unlisted.append(name)
        elif not _COMPANION.fullmatch(path.name):
            misnamed.append(name)
    if unlisted:
        # A warning, since those are shown even under --quiet.
        recorder.warning(f"{folder}: left out, as not in its series file: {', '.join(unlisted)}")
    if misnamed and not has_series_file(folder):
        recorder.notice(f"{folder}: left out, as not named *{', *'.join(PATCH_SUFFIXES)}: {', '.join(misnamed)}")
    if not is_used:
        recorder.notice(f"{folder}: no patches in this folder")


def series_entry(line: str) -> tuple[str, list[str]]:
    """The name and the options on one line of a quilt series file."""
    without_comment = re.sub(r"(^|\s)#.*", "", line).strip()
    name, *options = re.split(r"\s+(?=-)", without_comment)
    return name, options


def _load_listed(series_file: Path, recorder: Recorder) -> list[Patch]:
    text = read_saved_text(series_file, limits.YAML_BYTES)
    _require_newlines(text, series_file)
    patches = []
    for number, line in enumerate(text.split("\n"), 1):
        name, options = series_entry(line)
        if not name:
            continue
        place = f"{series_file}:{number}"
        path = series_file.parent / name
        if fault := path_fault(name):
            raise UsageError(f"{place}: '{name}' {fault}", "Name a file inside this folder.")
        if not path.is_file():
            raise UsageError(f"{place}: '{name}' does not exist", missing_hint(path))
        patches.append(load_patch(path, name, recorder, series_file, _strip_level(options, place)))
    return patches


def _strip_level(options: list[str], place: str) -> int | None:
    strip = None
    for option in options:
        level = _STRIP_OPTION.fullmatch(option)
        if not level:
            raise UsageError(f"{place}: unknown option '{option}'", "Only -pN is understood.")
        strip = int(level[1])
    return strip
