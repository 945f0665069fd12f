"""File names in diffs: quoting, prefixes, and which names are allowed."""

import re
from collections.abc import Callable
from dataclasses import replace
from types import SimpleNamespace

from patchkit.errors import UsageError
from patchkit.patching.model import FileDiff, Step
from patchkit.support.files import decode, encode, normal_path, path_fault
from patchkit.support.trees import Tree

QUOTED = r'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))
_ESCAPED = {byte: "\\" + chr(letter) for letter, byte in _ESCAPES.items()}


def unquote(name: str) -> str:
    if not re.fullmatch(QUOTED, name):
        return name

    def unescape(match: re.Match[bytes]) -> bytes:
        return bytes([int(match[1], 8) if len(match[1]) == 3 else _ESCAPES.get(match[1][0], match[1][0])])

    return decode(re.sub(rb"\\([0-3][0-7]{2}|.)", unescape, encode(name[1:-1])))


def quote(name: str) -> str:
    text = "".join(_ESCAPED.get(byte, chr(byte) if 32 <= byte < 127 else f"\\{byte:03o}") for byte in encode(name))
    return name if text == name else f'"{text}"'


def stripped(name: str, count: int) -> str:
    parts = re.split("/+", name, maxsplit=count) if count else [name]
    return parts[count] if len(parts) > count else ""


def split_git_names(text: str) -> tuple[str, str] | None:
    """The two names of a `diff --git` line. They may hold spaces, so the split that makes them alike wins."""
    if found := re.fullmatch(rf"({QUOTED}) (.+)", text) or re.fullmatch(rf"(.+?) ({QUOTED})", text):
        return unquote(found[1]), unquote(found[2])
    halves = [(text[: space.start()], text[space.end() :]) for space in re.finditer(" ", text[:5000])]
    alike = [(old, new) for old, new in halves if old == new or stripped(old, 1) == stripped(new, 1) != ""]
    return alike[0] if alike else None


def _check(name: str, file: FileDiff) -> None:
    if fault := path_fault(name):
        raise UsageError(
            f"{file.place}: '{name}' {fault}",
            "A patch may only name files inside the tree. Cut it again from the tree's root, "
            "or give its -pN in a series file.",
        )


def _with_strip(file: FileDiff, count: int, exists: Callable[[str], bool]) -> FileDiff:
    old, new = (name and stripped(name, count) for name in (file.old, file.new))
    if old is not None and new is not None and not file.move:
        # `diff -u x.orig x` names one file twice; so does `diff -u x x.new`.
        usable = [name for name in sorted((new, old), key=len) if not path_fault(name)]
        old = new = next((name for name in usable if exists(normal_path(name))), usable[0] if usable else new)
    return replace(file, old=old, new=new, strip=0)


def _guess_strip(files: list[FileDiff], tree: Tree) -> int:
    """Names without git's a/ and b/ are either whole or have one folder too many: the tree knows which."""

    def evidence(count: int) -> tuple[int, int]:
        names = [stripped(name, count) for file in files for name in file.paths]
        names = [normal_path(name) for name in names if not path_fault(name)]
        if found := sum(bool(tree.get(name)) for name in names):
            return found, 0
        return 0, sum(bool(tree.paths(name.partition("/")[0])) for name in names if "/" in name)

    whole, shortened = evidence(0), evidence(1)
    is_in_tree = all(normal_path(name) == normal_path(stripped(name, 1)) for file in files for name in file.paths)
    if whole == shortened and whole[0] and not is_in_tree:
        raise UsageError(
            f"{files[0].place}: its paths fit this tree both as they are and without their first folder",
            "List the patch in a series file with -p0 or -p1.",
        )
    return int(shortened > whole)


def resolve_names(step: Step, tree: Tree) -> SimpleNamespace:
    return SimpleNamespace(files=step.file_diffs(tree))


def resolved_files(given_files: tuple[FileDiff, ...], tree: Tree) -> tuple[FileDiff, ...]:
    """`diff` with every name relative to the tree, and checked."""
    undecided = [file for file in given_files if file.strip is None]
    guess = _guess_strip(undecided, tree) if undecided else 0
    files = []
    for file in given_files:
        count = guess if file.strip is None else file.strip
        plain = _with_strip(file, count, lambda name: bool(tree.get(name)))
        for name, given in ((plain.old, file.old), (plain.new, file.new)):
            if name == "":
                raise UsageError(f"{file.place}: -p{count} leaves nothing of '{given}'", "Correct its -pN.")
            if name is not None:
                _check(name, file)
        files.append(replace(plain, old=plain.old and normal_path(plain.old), new=plain.new and normal_path(plain.new)))
    return tuple(files)
