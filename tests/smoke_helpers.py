"""Stand-ins for the smoke tests. They wrap real tools, and change one thing about them."""

import struct
import subprocess
from pathlib import Path

from helpers import need, write

from patchkit.smoke import library
from patchkit.smoke.latent import ABORT, Occurrence
from patchkit.smoke.verdicts import Failed, Skipped
from patchkit.toolchain import cards


def script(path, body):
    write(".", {str(path): f"#!/bin/bash\n{body}\n"})
    Path(path).chmod(0o755)


def wrap(real, tools=("quantize", "perplexity"), **scripts):
    """Makes `bin`, with a script for each tool. In a script's body, REAL is the tool in the folder `real`."""
    for tool in tools:
        program = f'"{real}/llama-{tool}"'
        body = scripts.get(tool, 'exec REAL "$@"').replace("REAL", program)
        script(f"bin/llama-{tool}", f'[ "$1" = --help ] && exec {program} "$@"\n{body}')
    return "bin"


def without_library_checks(monkeypatch):
    """The slowest types take half a minute to convert, which one test pays."""

    def skip(*given):
        raise Skipped("not in this test")

    monkeypatch.setattr(library, "Library", skip)


def compile_c(output, source, *flags):
    need("cc")
    Path(output).parent.mkdir(parents=True, exist_ok=True)
    subprocess.run(["cc", "-w", "-x", "c", "-", "-x", "none", "-o", output, *flags], input=source.encode(), check=True)
    return Path(output).absolute()


def library_with_code_for(path, target, *flags):
    """A library with a code object bundle as clang lays it out, and four bytes for the code."""
    need("objcopy")
    compile_c(path, "int x;", "-shared", "-fPIC", *flags)
    name = f"hipv4-amdgcn-amd-amdhsa--{target}".encode()
    table = b"__CLANG_OFFLOAD_BUNDLE__" + struct.pack("<QQQQ", 1, 128, 4, len(name)) + name
    write(".", {"bundle": table.ljust(128, b"\0") + b"code"})
    subprocess.run(["objcopy", "--add-section", ".hip_fatbin=bundle", path], check=True)


def machine_with(monkeypatch, *versions):
    """Cards as the driver lists them: 110000 is a gfx1100."""
    files = {"dev/kfd": "", "dev/dri/renderD128": ""}
    for number, version in enumerate(versions, 1):
        files[f"sys/class/kfd/kfd/topology/nodes/{number}/properties"] = f"gfx_target_version {version}\n"
    monkeypatch.setattr(cards, "MACHINE", write("machine", files).absolute())
    for name in ("HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES", "HSA_OVERRIDE_GFX_VERSION"):
        monkeypatch.delenv(name, raising=False)


def statuses(outcome, kind):
    return {check["name"]: check["status"] for check in outcome.json["checks"] if check["kind"] == kind}


def attention(head, target="gfx1100", line=65):
    return Occurrence(ABORT, line, "aborts", "FLASH_ATTN_EXT", {"head": str(head)}, target, "tile.cu", line)


def verdict_of(function, *arguments, **more):
    """What a check makes of a call: its detail, or `Failed: why`, or `Skipped: why`."""
    try:
        return function(*arguments, **more)
    except (Failed, Skipped) as reason:
        return f"{type(reason).__name__}: {reason}"
