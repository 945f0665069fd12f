"""Asks a built ggml library about its types. Runs as a script under any Python 3, with the standard library only.

Usage: library_probe.py list LIBRARY, or library_probe.py convert LIBRARY ID... ; files go to the current folder.
ggml aborts on what it does not support, so each question is asked in a child process.
"""

from __future__ import annotations

import ctypes
import json
import os
import re
import resource
import signal
import struct
import sys
from collections.abc import Callable
from ctypes import c_bool, c_char_p, c_int, c_int64, c_size_t, c_void_p
from functools import partial
from pathlib import Path

ROW = 1024
ROWS = 16
"""Some forks interleave as many."""
GUARD_BYTES = 1024
"""Left after the packed rows, to show a quantizer that writes too much."""
_HIGHEST_ID = 512
"""ik_llama.cpp's ids go up to 399, with wide gaps."""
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
        ("more", c_void_p * 32),  # room for what older releases return after these
    )


class _ContextOptions(ctypes.Structure):
    _fields_ = (("size", c_size_t), ("buffer", c_void_p), ("no_alloc", c_bool))


class _FileOptions(ctypes.Structure):
    _fields_ = (("no_alloc", c_bool), ("context", c_void_p))


def _aborts(work: Callable[[], None]) -> bool:
    """Does the work in a child process. Returns whether ggml refused it, rather than finished or crashed."""
    child = os.fork()
    if child == 0:
        try:
            work()
        finally:
            os._exit(0)
    _, status = os.waitpid(child, 0)
    return os.WIFSIGNALED(status) and os.WTERMSIG(status) == signal.SIGABRT


def _load(path: str) -> ctypes.CDLL:
    library = ctypes.CDLL(path)
    library.ggml_type_name.restype = c_char_p
    library.ggml_blck_size.restype = c_int64
    library.ggml_type_size.restype = library.ggml_row_size.restype = library.ggml_quantize_chunk.restype = c_size_t
    library.ggml_is_quantized.restype = library.ggml_quantize_requires_imatrix.restype = c_bool
    library.gguf_init_from_file.restype = c_void_p
    library.ggml_init(_ContextOptions(1 << 16, None, True))  # older releases fill their FP16 table here
    return library


def _has_reference_converters(library: ctypes.CDLL) -> bool:
    return hasattr(library, "ggml_get_type_traits")


def _describe(library: ctypes.CDLL, type_id: int) -> None:
    """No function gives the number of types, and most read past their table; the GGUF reader checks the id."""
    if not library.ggml_blck_size(type_id):  # a gap between ids, on which some readers abort too
        return
    header = b"GGUF" + struct.pack("<IQQQ", 3, 1, 0, 1) + b"t" + struct.pack("<IQIQ", 1, ROW, type_id, 0)
    Path("trial.gguf").write_bytes(header.ljust(ROW * 9, b"\0"))
    if library.gguf_init_from_file(b"trial.gguf", _FileOptions(True, None)):
        facts = {
            "id": type_id,
            "name": library.ggml_type_name(type_id).decode(),
            "block_size": library.ggml_blck_size(type_id),
            "type_size": library.ggml_type_size(type_id),
            "row_size": library.ggml_row_size(type_id, c_int64(ROW)),
            "is_quantized": library.ggml_is_quantized(type_id),
            "has_reference_converters": _has_reference_converters(library),
        }
        Path(f"type-{type_id}.json").write_text(json.dumps(facts))


def _list(library: ctypes.CDLL) -> None:
    for type_id in range(_HIGHEST_ID):
        if _aborts(partial(_describe, library, type_id)):  # older readers do so on an id past the last
            return


def _converters(library: ctypes.CDLL, type_id: int) -> _Traits | None:
    """None where the library does not say, or says it in a layout that is not known."""
    if _has_reference_converters(library):
        library.ggml_get_type_traits.restype = ctypes.POINTER(_Traits)
        traits: _Traits = library.ggml_get_type_traits(type_id).contents
    elif hasattr(library, "ggml_internal_get_type_traits"):
        library.ggml_internal_get_type_traits.restype = _Traits
        traits = library.ggml_internal_get_type_traits(type_id)
        traits.from_float = None  # here it is the one for activations, whose layout is the CPU's own affair
    else:
        return None
    if (traits.block_size, traits.type_size) != (library.ggml_blck_size(type_id), library.ggml_type_size(type_id)):
        return None
    return traits


def _pack(library: ctypes.CDLL, type_id: int, traits: _Traits | None) -> bytes | None:
    values = Path("values").read_bytes()
    packed = ctypes.create_string_buffer(library.ggml_row_size(type_id, c_int64(ROW)) * ROWS + GUARD_BYTES)
    if traits and traits.from_float and not library.ggml_quantize_requires_imatrix(type_id):
        library.ggml_quantize_init(type_id)
        _CONVERTER(traits.from_float)(values, packed, ROW * ROWS)
    elif traits is None or traits.to_float:
        weights = struct.pack("<f", 1) * ROW
        sizes = c_int64(0), c_int64(ROWS), c_int64(ROW)
        # ik_llama.cpp takes one more pointer, which may be null. The others never look at it.
        library.ggml_quantize_chunk(c_int(type_id), values, packed, *sizes, weights, None)
    else:
        return None
    return packed.raw


def _unpack(library: ctypes.CDLL, type_id: int, to_float: int, packed: bytes) -> bytes:
    """A row at a time, as a row may start with its own scale; or as many as the type interleaves, such as q4_k_r4."""
    interleaved = re.search(rb"_r(\d+)$", library.ggml_type_name(type_id))
    rows = int(interleaved[1]) if interleaved else 1
    row_size = library.ggml_row_size(type_id, c_int64(ROW))
    unpacked = b""
    for first in range(0, ROWS, rows):
        values = ctypes.create_string_buffer(rows * ROW * struct.calcsize("f"))
        _CONVERTER(to_float)(packed[first * row_size :], values, rows * ROW)
        unpacked += values.raw
    return unpacked


def _step(type_id: int) -> Path:
    """This file names the step under way, in case it never ends. It is left empty."""
    return Path(f"step-{type_id}")


def _convert(library: ctypes.CDLL, type_ids: list[int]) -> None:
    """Writes `packed-ID` and `unpacked-ID`. In one process, as some types share tables that take seconds to make."""
    for type_id in type_ids:
        traits = _converters(library, type_id)
        _step(type_id).write_text("quantizer")
        packed = _pack(library, type_id, traits)
        if packed is not None:
            Path(f"packed-{type_id}").write_bytes(packed)
            if traits and traits.to_float:
                _step(type_id).write_text("dequantizer")
                Path(f"unpacked-{type_id}").write_bytes(_unpack(library, type_id, traits.to_float, packed))
        _step(type_id).write_text("")


def _convert_all(library: ctypes.CDLL, pending: list[int]) -> None:
    # ggml_quantize_chunk aborts on a type that no file holds. Only newer libraries tell those apart beforehand.
    may_refuse = not _has_reference_converters(library)
    while pending:
        has_aborted = _aborts(partial(_convert, library, pending))
        begun = [type_id for type_id in pending if _step(type_id).exists()] or pending[:1]
        last = begun[-1]
        if has_aborted and may_refuse and not Path(f"packed-{last}").exists():
            _step(last).write_text("")
        pending = pending[len(begun) :]


def main(action: str, path: str, *type_ids: str) -> None:
    # An abort must be cheap: no core file, and no debugger for ggml to find.
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    os.putenv("PATH", os.devnull)
    library = _load(path)
    if action == "list":
        _list(library)
    else:
        _convert_all(library, [int(type_id) for type_id in type_ids])


if __name__ == "__main__":
    main(*sys.argv[1:])
