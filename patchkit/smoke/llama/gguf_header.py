"""Lists a GGUF file's tensors. The gguf package refuses a file that holds a type it does not know."""

import math
import struct
from pathlib import Path
from typing import BinaryIO, NamedTuple

from patchkit.smoke.verdicts import Failed

_STRING, _ARRAY = 8, 9
_SCALAR_BYTES = {0: 1, 1: 1, 2: 2, 3: 2, 4: 4, 5: 4, 6: 4, 7: 1, 10: 8, 11: 8, 12: 8}
_LONGEST_NAME = 1000
"""Far above ggml's own limit. It keeps a damaged length from being read as a name."""


class Tensor(NamedTuple):
    name: str
    shape: tuple[int, ...]
    type_id: int

    @property
    def weights(self) -> int:
        return math.prod(self.shape)

    @property
    def is_matrix(self) -> bool:
        return len(self.shape) > 1


def _number(stream: BinaryIO, code: str) -> int:
    return int(struct.unpack(f"<{code}", stream.read(struct.calcsize(code)))[0])


def _skip_value(stream: BinaryIO, kind: int, count: int = 1) -> None:
    if kind in _SCALAR_BYTES:
        stream.seek(_SCALAR_BYTES[kind] * count, 1)
        return
    for _ in range(count):
        if kind == _STRING:
            stream.seek(_number(stream, "Q"), 1)
        elif kind == _ARRAY:
            _skip_value(stream, _number(stream, "I"), _number(stream, "Q"))
        else:
            raise ValueError(kind)


def read_tensors(path: Path) -> list[Tensor]:
    try:
        with path.open("rb") as stream:
            if stream.read(8)[:4] != b"GGUF":
                raise ValueError(path)
            tensor_count, value_count = _number(stream, "Q"), _number(stream, "Q")
            for _ in range(value_count):
                _skip_value(stream, _STRING)
                _skip_value(stream, _number(stream, "I"))
            tensors = []
            for _ in range(tensor_count):
                name = stream.read(min(_number(stream, "Q"), _LONGEST_NAME)).decode()
                shape = tuple(_number(stream, "Q") for _ in range(_number(stream, "I")))
                tensors.append(Tensor(name, shape, _number(stream, "I")))
                _number(stream, "Q")  # its offset
            return tensors
    except (OSError, ValueError, OverflowError, RecursionError, struct.error):
        raise Failed(f"{path.name} is missing, or is not a whole GGUF file") from None
