"""What the code generator has noted of each kernel in a build's code objects."""

import io
from collections.abc import Iterable
from contextlib import suppress
from pathlib import Path

import msgspec
from elftools.common.exceptions import ELFError
from elftools.elf.elffile import ELFFile

from patchkit.smoke.code_objects import code_objects, fat_binary

_NOTE_HEAD = 20  # three sizes, and the owner AMDGPU


class _Argument(msgspec.Struct):
    kind: str = msgspec.field(name=".value_kind")


class KernelNotes(msgspec.Struct):
    name: str = msgspec.field(name=".name")
    local_bytes: int = msgspec.field(name=".group_segment_fixed_size")
    most_threads: int = msgspec.field(name=".max_flat_workgroup_size")
    registers: int = msgspec.field(name=".vgpr_count", default=0)
    spilled_registers: int = msgspec.field(name=".vgpr_spill_count", default=0)
    scratch_bytes: int = msgspec.field(name=".private_segment_fixed_size", default=0)
    arguments: list[_Argument] = msgspec.field(name=".args", default_factory=list)

    @property
    def can_print(self) -> bool:
        return any(argument.kind == "hidden_hostcall_buffer" for argument in self.arguments)


class _Notes(msgspec.Struct):
    kernels: list[KernelNotes] = msgspec.field(name="amdhsa.kernels")


def read_kernel_notes(files: Iterable[Path], chip: str) -> dict[str, KernelNotes]:
    """By the kernel's symbol. Empty where the files have no code for the chip."""
    found: dict[str, KernelNotes] = {}
    for file in files:
        for code in code_objects(fat_binary(file) or b"", chip):
            with suppress(ELFError, msgspec.DecodeError):
                section = ELFFile(io.BytesIO(code)).get_section_by_name(".note")
                note = section.data() if section else b""
                content = note[_NOTE_HEAD : _NOTE_HEAD + int.from_bytes(note[4:8], "little")]
                found |= {kernel.name: kernel for kernel in msgspec.msgpack.decode(content, type=_Notes).kernels}
    return found
