"""A recipe's `files`: the user's own, and copies of upstream's."""

import os
from dataclasses import dataclass
from pathlib import Path

from patchkit.support.yamldoc import Value

FILE_KEYS = ("from", "from_tree", "to")


@dataclass(frozen=True)
class OwnFiles:
    """A file or folder of the user's, laid into the tree before the patches."""

    path: Path
    to: str


@dataclass(frozen=True)
class TreeCopy:
    """A file or folder of the tree, copied after the patches."""

    path: str
    to: str


@dataclass(frozen=True)
class Files:
    own: tuple[OwnFiles, ...] = ()
    copies: tuple[TreeCopy, ...] = ()

    def __bool__(self) -> bool:
        return bool(self.own or self.copies)


def read_files(value: Value) -> Files:
    own = []
    copies = []
    for item in value.items():
        keys = item.mapping(FILE_KEYS, required=["to"])
        if ("from" in keys) == ("from_tree" in keys):
            raise item.error("needs one of `from` and `from_tree`", "Write {from: YOURS, to: PATH}.")
        to = _destination(keys["to"])
        if "from" in keys:
            own.append(OwnFiles(_own_path(keys["from"]), to))
        else:
            copies.append(TreeCopy(keys["from_tree"].inner_path(), to))
    return Files(tuple(own), tuple(copies))


def _destination(value: Value) -> str:
    """Empty for the top of the tree."""
    if value.text() in (".", "./"):
        return ""
    return value.inner_path()


def _own_path(value: Value) -> Path:
    path = value.file.parent / value.text().replace("\\", "/")
    if not os.path.exists(path):
        hint = (
            f"Paths are relative to the recipe's folder, {value.file.parent}. For upstream's files, write `from_tree`."
        )
        raise value.error(f"'{value.text()}' does not exist", hint)
    return path.resolve()
