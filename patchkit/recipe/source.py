"""A recipe's `source`."""

import re
from dataclasses import dataclass, field
from enum import StrEnum
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.recipe.arguments import anchored, location_fault, ref_fault, word_fault
from patchkit.recipe.pin import PinPlace, read_pin_place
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
    submodules: tuple[str, ...] | None = None
    """The paths of those to fetch. None stands for those that `git clone --recursive` would."""
    pin_place: PinPlace | None = field(default=None, compare=False)
    """Where the pin was read, if not in the recipe."""


SOURCE_KEYS = {
    SourceKind.GIT: ("git", "pin", "track", "subdir", "submodules"),
    SourceKind.PYPI: ("pypi", "pin", "track", "sha256", "subdir"),
    SourceKind.ARCHIVE: ("archive", "pin", "sha256", "subdir"),
}


def read_source(value: Value, folder: Path) -> Source:
    given = value.mapping(dict.fromkeys(key for keys in SOURCE_KEYS.values() for key in keys))
    place = None
    if "pin" in given and given["pin"].is_mapping:
        place = read_pin_place(given["pin"])
    kind = _read_kind(value, given, place)
    for key, item in given.items():
        if key not in SOURCE_KEYS[kind]:
            raise item.error(f"does not go with `{kind}`", "Remove it.")
    value.mapping(required=["sha256" if kind == SourceKind.ARCHIVE else "pin"])

    pin = _read_pin(given.get("pin"), place, kind)
    return Source(
        kind,
        _read_location(given, kind, place, folder),
        pin,
        track=_read_ref(given.get("track")),
        sha256=_read_sha256(given.get("sha256")),
        subdir=_read_subdir(given.get("subdir")),
        submodules=_read_submodules(given.get("submodules")),
        pin_place=place,
    )


def _read_kind(value: Value, given: dict[str, Value], place: PinPlace | None) -> SourceKind:
    kinds = [kind for kind in SourceKind if kind in given]
    if not kinds and place and place.is_submodule:
        return SourceKind.GIT
    if len(kinds) != 1:
        raise value.error(f"needs exactly one of {', '.join(SourceKind)}", "Write 'git: URL', for instance.")
    return kinds[0]


def _read_location(given: dict[str, Value], kind: SourceKind, place: PinPlace | None, folder: Path) -> str:
    if kind == SourceKind.PYPI:
        return checked(given[kind], word_fault, "Give the project's name alone; its version is the `pin`.")
    if kind in given:
        return anchored(checked(given[kind], lambda text: location_fault(text, kind)), folder)
    assert place
    address = place.submodule_address()
    if fault := location_fault(address, kind):
        raise given["pin"].error(f"the submodule's address, '{address}', {fault}", "Add 'git: URL' to the source.")
    return anchored(address, folder)


def _read_pin(value: Value | None, place: PinPlace | None, kind: SourceKind) -> str:
    if value is None or place is None:
        return _read_ref(value)
    if kind == SourceKind.ARCHIVE:
        raise value.error(
            "is only a label for an archive, so it cannot be read from another file", "Write the label here."
        )
    if place.is_submodule and kind != SourceKind.GIT:
        raise value.error(f"a submodule does not go with `{kind}`", "Use `git`, or give a `file`.")
    try:
        return place.read()
    except UsageError as error:
        raise value.error("\n".join([error.message, error.detail]).strip(), error.hint) from None


def _read_ref(value: Value | None) -> str:
    if value is None:
        return ""
    return checked(value, ref_fault)


def _read_sha256(value: Value | None) -> str:
    if value is None:
        return ""
    if not re.fullmatch(r"[0-9a-fA-F]{64}", value.text()):
        raise value.error("is not 64 hexadecimal digits", "Paste what `sha256sum FILE` prints.")
    return value.text().lower()


def _read_subdir(value: Value | None) -> str:
    if value is None or value.text() in (".", "./"):
        return ""
    return value.inner_path()


def _read_submodules(value: Value | None) -> tuple[str, ...] | None:
    if value is None or value.as_switch():
        return None
    if value.as_switch() is False:
        return ()
    return tuple(sorted({item.inner_path() for item in value.one_or_more()}))
