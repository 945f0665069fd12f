"""Offload bundles, laid out here as clang does, and what the checks make of their targets."""

import struct
import zlib

import pytest
import zstandard
from smoke_helpers import verdict_of

from patchkit.smoke.code_objects import bundle_targets, code_objects
from patchkit.smoke.hip import HipFile


def plain(**codes):
    table, body = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<Q", len(codes) + 1), b""
    entries = {"host-x86_64-unknown-linux-gnu": b"host"}
    entries |= {f"hipv4-amdgcn-amd-amdhsa--{target}": code for target, code in codes.items()}
    for name, code in entries.items():
        table += struct.pack("<QQQ", 512 + len(body), len(code), len(name)) + name.encode()
        body += code
    return table.ljust(512, b"\0") + body


def compressed(bundle, version, method):
    packed = zstandard.compress(bundle) if method else zlib.compress(bundle)
    sizes = {
        1: struct.pack("<I", len(bundle)),
        2: struct.pack("<II", 24 + len(packed), len(bundle)),
        3: struct.pack("<QQ", 32 + len(packed), len(bundle)),
    }
    return b"CCOB" + struct.pack("<HH", version, method) + sizes[version] + bytes(8) + packed


# Code may hold any bytes, a bundle's mark among them.
FIRST = plain(gfx1100=b"one __CLANG_OFFLOAD_BUNDLE__", gfx906=b"other")
SECOND = plain(gfx1100=b"second")


@pytest.mark.parametrize(("version", "method"), [(0, 0), (1, 0), (2, 0), (2, 1), (3, 1)])
def test_each_form_gives_its_targets_and_its_code(version, method):
    section = b"pad" + b"".join(compressed(one, version, method) if version else one for one in (FIRST, SECOND))
    assert bundle_targets(section) == [{"gfx1100", "gfx906"}, {"gfx1100"}]
    assert list(code_objects(section, "gfx1100")) == [b"one __CLANG_OFFLOAD_BUNDLE__", b"second"]
    assert list(code_objects(section, "gfx906")) == [b"other"]


def test_code_that_is_empty_blanked_or_cut_off_is_not_there():
    bundle = plain(gfx900=b"", gfx906=b"\0\0\0\0x", gfx908=b"\0\0\0x", gfx942=b"cut off")
    assert bundle_targets(bundle[:-1]) == [{"gfx908"}]


def test_a_damaged_table_fails():
    assert verdict_of(bundle_targets, b"pad" + FIRST[:40]) == "Failed: the code object bundle at offset 3 is damaged"


@pytest.mark.parametrize(
    ("target", "expected"),
    [
        ("gfx90a", "in every bundle of lib.so (2)"),
        ("gfx90a:xnack-:sramecc+", "in every bundle of lib.so (2)"),
        ("gfx906", "Failed: only 1 of the 2 bundles in lib.so have code for gfx906"),
        ("gfx90a:xnack+", "Failed: lib.so has no code for gfx90a:xnack+; it has gfx906, gfx90a:sramecc+:xnack-"),
    ],
)
def test_every_bundle_must_have_the_target(target, expected):
    file = HipFile("lib.so", [{"gfx906", "gfx90a:sramecc+:xnack-"}, {"gfx90a:sramecc+:xnack-"}])
    assert verdict_of(file.check_target, target) == expected
