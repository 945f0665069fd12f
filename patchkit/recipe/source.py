"""A recipe's `source`."""

import re
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path

from patchkit.recipe.arguments import anchored, location_fault, ref_fault, word_fault
from patchkit.recipe.values import checked
from patchkit.support.yamldoc import Value


class SourceKind(StrEnum):
    """Each value is the recipe's key for the source's location."""

    GIT = "git"
    PYPI = "pypi"
    ARCHIVE = "archive"


@dataclass(frozen=True)
class Source:
    kind: SourceKind
    location: str
    """A URL, an absolute path, or the project's name on PyPI."""
    pin: str = ""
    track: str = ""
    sha256: str = ""
    subdir: str = ""


SOURCE_KEYS = {
    SourceKind.GIT: ("git", "pin", "track", "subdir"),
    SourceKind.PYPI: ("pypi", "pin", "track", "sha256", "subdir"),
    SourceKind.ARCHIVE: ("archive", "pin", "sha256", "subdir"),
}


def read_source(value: Value, folder: Path) -> Source:
    given = value.mapping(dict.fromkeys(key for keys in SOURCE_KEYS.values() for key in keys))
    kinds = [kind for kind in SOURCE_KEYS if kind in given]
    if len(kinds) != 1:
        raise value.error(f"needs exactly one of {', '.join(SOURCE_KEYS)}", "Write 'git: URL', for instance.")
    kind = kinds[0]
    for key in given.keys() - SOURCE_KEYS[kind]:
        raise given[key].error(f"does not go with `{kind}`", "Remove it.")
    value.mapping(required=["sha256" if kind == "archive" else "pin"])
    if kind == "pypi":
        location = checked(given[kind], word_fault, "Give the project's name alone; its version is the `pin`.")
    else:
        location = anchored(checked(given[kind], lambda text: location_fault(text, kind)), folder)
    refs = {key: checked(given[key], ref_fault) for key in ("pin", "track") if key in given}
    sha256 = given["sha256"].text().lower() if "sha256" in given else ""
    if sha256 and not re.fullmatch(r"[0-9a-f]{64}", sha256):
        raise given["sha256"].error("is not 64 hexadecimal digits", "Paste what `sha256sum FILE` prints.")
    is_whole = "subdir" not in given or given["subdir"].text() in (".", "./")
    return Source(kind, location, **refs, sha256=sha256, subdir="" if is_whole else given["subdir"].inner_path())
