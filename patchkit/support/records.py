"""patchkit's own stored state: dataclasses kept as JSON, and checked against their types when read."""

import json
from pathlib import Path
from typing import Any, TypeVar

from patchkit.errors import UsageError
from patchkit.support.files import shown, write_atomically

Record = TypeVar("Record")


def write_record(path: Path, record: Any) -> None:
    import msgspec

    # The json module, since msgspec's own encoder refuses file names that are not UTF-8.
    write_atomically(path, json.dumps(msgspec.to_builtins(record)).encode())


def read_record(path: Path, shape: type[Record], hint: str) -> Record | None:
    """None where there is no such file. `hint` is what to do about one of another shape or format."""
    try:
        return _parse(path.read_bytes(), shape)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except ValueError as error:
        raise UsageError(f"{shown(path)} is damaged, or from a newer patchkit", hint, str(error)) from None


def read_cached(path: Path, shape: type[Record]) -> Record | None:
    """For a record that can be made again: a damaged one counts as missing."""
    try:
        return _parse(path.read_bytes(), shape)
    except (FileNotFoundError, NotADirectoryError, ValueError):
        return None


def _parse(data: bytes, shape: type[Record]) -> Record:
    import msgspec

    try:
        return msgspec.convert(json.loads(data), shape, str_keys=True)
    except (msgspec.ValidationError, RecursionError) as error:
        raise ValueError(str(error)) from None
