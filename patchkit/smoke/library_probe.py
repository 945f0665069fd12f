"""Asks a built ggml library about its types. Runs as a script under any Python 3, with the standard library only.

Usage: library_probe.py list LIBRARY, or library_probe.py convert LIBRARY ID... ; files go to the current folder.
ggml aborts on what it does not support, so each question is asked in a child process.
"""

from __future__ import annotations

import ctypes
import json
import os
import struct
import sys
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path

ROW, ROWS = 1024, 16
HIGHEST_ID = 512
_CONVERTER = ctypes.CFUNCTYPE(None, c_void_p, c_void_p, c_int64)


class _Traits(ctypes.Structure):
    _fields_ = (
        ("name", c_char_p),
        ("block_size", c_int64),
        ("interleave", c_int64),
        ("type_size", c_size_t),
        ("is_quantized", c_bool),
        ("to_float", c_void_p),
        ("from_float", c_void_p),
    )


class _ContextOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


class _FileOptions(ctypes.Structure):
    _fields_ = (("no_alloc", c_bool), ("context", c_void_p))


def _in_child(work: Callable[[], None]) -> None:
    if (child := os.fork()) == 0:
        try:
            work()
        finally:
            os._exit(0)
    os.waitpid(child, 0)


def _load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    library.ggml_type_name.restype = c_char_p
    library.ggml_blck_size.restype = c_int64
    library.ggml_type_size.restype = library.ggml_row_size.restype = library.ggml_quantize_chunk.restype = c_size_t
    library.ggml_is_quantized.restype = library.ggml_quantize_requires_imatrix.restype = c_bool
    library.gguf_init_from_file.restype = c_void_p
    library.ggml_init(_ContextOptions(1 << 16, None, True))  # older releases fill their FP16 table here
    return library


def _describe(library: ctypes.CDLL, type_id: int) -> None:
    """No function gives the number of types, and most read past their table; the GGUF reader checks the id."""
    header = b"GGUF" + struct.pack("<IQQQ", 3, 1, 0, 1) + b"t" + struct.pack("<IQIQ", 1, ROW, type_id, 0)
    Path("trial.gguf").write_bytes(header.ljust(ROW * 9, b"\0"))
    if library.gguf_init_from_file(b"trial.gguf", _FileOptions(True, None)) and library.ggml_blck_size(type_id):
        facts = {
            "id": type_id,
            "name": library.ggml_type_name(type_id).decode(),
            "block_size": library.ggml_blck_size(type_id),
            "type_size": library.ggml_type_size(type_id),
            "row_size": library.ggml_row_size(type_id, c_int64(ROW)),
            "is_quantized": library.ggml_is_quantized(type_id),
        }
        Path(f"type-{type_id}.json").write_text(json.dumps(facts))


def _traits(library: ctypes.CDLL, type_id: int) -> _Traits | None:
    if not hasattr(library, "ggml_get_type_traits"):
        return None
    library.ggml_get_type_traits.restype = ctypes.POINTER(_Traits)
    traits: _Traits = library.ggml_get_type_traits(type_id).contents
    is_known_layout = (traits.block_size, traits.type_size) == (
        library.ggml_blck_size(type_id),
        library.ggml_type_size(type_id),
    )
    return traits if is_known_layout else None


def _convert(library: ctypes.CDLL, type_id: int) -> None:
    """Writes `packed-ID` and `unpacked-ID`. `began-ID` names the step under way, in case it never ends."""
    values, traits = Path("values").read_bytes(), _traits(library, type_id)
    began, packed_file = Path(f"began-{type_id}"), Path(f"packed-{type_id}")
    size = library.ggml_row_size(type_id, c_int64(ROW)) * ROWS
    packed = ctypes.create_string_buffer(size + ROW)
    if traits and traits.from_float and not library.ggml_quantize_requires_imatrix(type_id):
        began.write_text("quantizer")
        library.ggml_quantize_init(type_id)
        _CONVERTER(traits.from_float)(values, packed, ROW * ROWS)
    elif traits is None or traits.to_float:
        began.write_text("quantizer")
        weights = struct.pack("<f", 1) * ROW
        library.ggml_quantize_chunk(c_int(type_id), values, packed, c_int64(0), c_int64(ROWS), c_int64(ROW), weights)
    else:
        began.write_text("")
        return
    packed_file.write_bytes(packed.raw)
    if traits and traits.to_float:
        began.write_text("dequantizer")
        unpacked = ctypes.create_string_buffer(len(values))
        _CONVERTER(traits.to_float)(packed, unpacked, ROW * ROWS)
        Path(f"unpacked-{type_id}").write_bytes(unpacked.raw)
    began.write_text("")


def _convert_all(library: ctypes.CDLL, type_ids: list[int]) -> None:
    """In one process, as some types share tables that take seconds to make."""
    for type_id in type_ids:
        _convert(library, type_id)


def main(action: str, path: str, *type_ids: str) -> None:
    library = _load(path)
    for type_id in range(HIGHEST_ID) if action == "list" else ():
        _in_child(partial(_describe, library, type_id))
    pending = [int(type_id) for type_id in type_ids]
    while pending:
        _in_child(partial(_convert_all, library, pending))
        pending = [type_id for type_id in pending[1:] if not Path(f"began-{type_id}").exists()]


if __name__ == "__main__":
    main(*sys.argv[1:])
