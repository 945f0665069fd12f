"""File names in diffs: quoting, prefixes, and which names are allowed."""

import re
from dataclasses import replace

from patchkit.errors import UsageError
from patchkit.patching.model import FileDiff
from patchkit.support.files import decode, encode, normal_path, path_fault
from patchkit.support.trees import Tree

QUOTED = r'"(?:[^"\\]|\\.)*"'
_ESCAPES = dict(zip(b'abtnvfr"\\', b'\a\b\t\n\v\f\r"\\', strict=True))
_ESCAPED = {byte: "\\" + chr(letter) for letter, byte in _ESCAPES.items()}
_PRINTABLE = range(ord(" "), ord("~") + 1)
# Above any system's longest path. Trying every space of a longer line would take quadratic time.
_LONGEST_NAME = 5000


def unquote(name: str) -> str:
    """git quotes an unusual name as C does a string."""
    if not re.fullmatch(QUOTED, name):
        return name
    return decode(re.sub(rb"\\(?:(?P<octal>[0-3][0-7]{2})|(?P<letter>.))", _unescaped, encode(name[1:-1])))


def _unescaped(escape: re.Match[bytes]) -> bytes:
    if escape["octal"]:
        return bytes([int(escape["octal"], 8)])
    letter = escape["letter"][0]
    return bytes([_ESCAPES.get(letter, letter)])


def quote(name: str) -> str:
    text = "".join(map(_escaped, encode(name)))
    return name if text == name else f'"{text}"'


def _escaped(byte: int) -> str:
    if byte in _ESCAPED:
        return _ESCAPED[byte]
    if byte in _PRINTABLE:
        return chr(byte)
    return f"\\{byte:03o}"


def stripped(name: str, count: int) -> str:
    """`name` without its first `count` folders, as with -pN. Empty where nothing is left."""
    if count == 0:
        return name
    return "".join(re.split("/+", name, maxsplit=count)[count:])


def differ_in_prefix(old: str, new: str) -> bool:
    """As `a/x` and `b/x` do."""
    return old != new and stripped(old, 1) == stripped(new, 1) != ""


def split_git_names(text: str) -> tuple[str, str] | None:
    """The two names of a `diff --git` line. They may hold spaces, so the split that makes them alike wins."""
    found = re.fullmatch(rf"({QUOTED}) (.+)", text) or re.fullmatch(rf"(.+?) ({QUOTED})", text)
    if found:
        return unquote(found[1]), unquote(found[2])
    for space in re.finditer(" ", text[:_LONGEST_NAME]):
        old, new = text[: space.start()], text[space.end() :]
        if old == new or differ_in_prefix(old, new):
            return old, new
    return None


def resolved_files(files: tuple[FileDiff, ...], tree: Tree) -> tuple[FileDiff, ...]:
    """`files` with every name relative to the tree, and checked."""
    guess = _guess_strip([file for file in files if file.strip is None], tree)
    resolved = []
    for file in files:
        count = guess if file.strip is None else file.strip
        if file.parent and not _is_in_parent(file, count, tree):
            count += len(file.parent.split("/"))
        resolved.append(_with_strip(file, count, tree))
    return tuple(resolved)


def _is_in_parent(file: FileDiff, count: int, tree: Tree) -> bool:
    """Whether the tree is the project around the submodule, and not the submodule itself."""
    names = [stripped(name, count) for name in file.paths]
    if any(map(path_fault, names)):
        return True  # so that the name is refused as it stands
    return any(tree.get(normal_path(name)) for name in names) or bool(tree.paths(file.parent))


def _with_strip(file: FileDiff, count: int, tree: Tree) -> FileDiff:
    old, new = file.old, file.new
    if old is not None and new is not None and not file.move:
        old = new = _one_name(old, new, count, tree)
    # The names of a rename or a copy come without the a/ and b/ that -pN counts.
    level = count + 1 if file.move else count
    old, new = _checked(old, count, file), _checked(new, count, file)
    return replace(file, old=old, new=new, strip=0, parent="", level=level)


def _one_name(old: str, new: str, count: int, tree: Tree) -> str:
    """`diff -u x.orig x` names one file twice; so does `diff -u x x.new`. The shorter that exists counts."""
    if stripped(old, count) == stripped(new, count):
        return new
    by_length = sorted((new, old), key=lambda name: len(stripped(name, count)))
    usable = [name for name in by_length if not path_fault(stripped(name, count))]
    existing = [name for name in usable if tree.get(normal_path(stripped(name, count)))]
    return [*existing, *usable, new][0]


def _checked(given: str | None, count: int, file: FileDiff) -> str | None:
    if given is None:
        return None
    name = stripped(given, count)
    if not name:
        raise UsageError(f"{file.place}: -p{count} leaves nothing of '{given}'", "Correct its -pN.")
    if fault := path_fault(name):
        raise UsageError(
            f"{file.place}: '{name}' {fault}",
            "A patch may only name files inside the tree. Cut it again from the tree's root, "
            "or give its -pN in a series file.",
        )
    return normal_path(name)


def _guess_strip(files: list[FileDiff], tree: Tree) -> int:
    """Names without git's a/ and b/ are either whole or have one folder too many: the tree knows which."""
    names = [name for file in files for name in file.paths]
    whole = _evidence(names, tree)
    shortened = _evidence([stripped(name, 1) for name in names], tree)
    start_with_dot = all(normal_path(name) == normal_path(stripped(name, 1)) for name in names)
    if whole == shortened and whole[0] and not start_with_dot:
        raise UsageError(
            f"{files[0].place}: its paths fit this tree both as they are and without their first folder",
            "List the patch in a series file with -p0 or -p1.",
        )
    return 1 if shortened > whole else 0


def _evidence(names: list[str], tree: Tree) -> tuple[int, int]:
    """How many of the files the tree has; and, where it has none, how many of their top folders."""
    paths = [normal_path(name) for name in names if not path_fault(name)]
    files = [path for path in paths if tree.get(path)]
    if files:
        return len(files), 0
    tops = [path.partition("/")[0] for path in paths if "/" in path]
    existing = {top for top in set(tops) if tree.paths(top)}
    return 0, len([top for top in tops if top in existing])
