"""Cuts one kernel out of its source's device code, and compiles it for this CPU."""

import hashlib
import json
import os
import re
import tempfile
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from patchkit.simulator.catalogue import Symbol
from patchkit.simulator.findings import Line
from patchkit.simulator.ir.locations import lines_of_sites
from patchkit.simulator.ir.translate import translate
from patchkit.simulator.ir.votes import VOTES
from patchkit.simulator.llvm import FOR_THIS_CPU, Llvm
from patchkit.simulator.names import Names
from patchkit.simulator.runtime import Runtime
from patchkit.simulator.sources import Sources, Unit
from patchkit.simulator.store import content_hash, is_intact, stored
from patchkit.support.cache import digest

# All is inlined into the kernel, so that its meetings have one order, and each access to local memory is known as one.
# instcombine is left out: it would bring in intrinsics that the source does not use.
_SIMPLIFY = "sroa,early-cse,sccp,instsimplify,simplifycfg"
_PASSES = (
    f"forceattrs,internalize,globaldce,function({_SIMPLIFY}),cgscc(inline,function({_SIMPLIFY})),"
    "function(infer-address-spaces,adce,loop-simplify),globaldce"
)
_INLINE_ALL = ("-force-remove-attribute=noinline", "-force-remove-attribute=optnone", "-inline-threshold=100000000")
_TO_LIBRARY = ("-O1", "-w", *FOR_THIS_CPU, "-shared", "-nostdlib", "-fuse-ld=lld")


@dataclass(frozen=True)
class KernelCompiler:
    llvm: Llvm
    runtime: Runtime
    sources: Sources

    @cached_property
    def names(self) -> Names:
        return Names(self.llvm)

    def library(self, symbol: Symbol, target: str) -> Path:
        """A note, named by the source, leads to the library, which is named by the symbol's own code.

        So an edit, or another target, costs new machine code only for the kernels that it changes.
        """
        unit = self.sources.unit(symbol.siblings, target)

        def write_note(note: Path) -> None:
            note.write_text(self._build(unit, symbol, note.parent).name)

        note = stored(f"{digest(unit.key, symbol.name, self._version)}.name", write_note)
        library = note.with_name(note.read_text())
        if not is_intact(library):
            with tempfile.TemporaryDirectory(dir=note.parent, prefix="partial-") as scratch:
                library = self._build(unit, symbol, Path(scratch))
        return library

    def lines(self, kernel: Symbol, target: str, sites: list[int]) -> list[tuple[Line, ...]]:
        """Of some of its accesses to local memory. Line tables slow every step down, so they are made only for this."""
        unit = self.sources.unit(kernel.siblings, target, with_lines=True)

        def write_lines(listing: Path) -> None:
            text = self._cut(self.sources.bitcode(unit), kernel, listing.parent)
            listing.write_text(json.dumps(lines_of_sites(text, kernel.name, sites)))

        listing = stored(f"{digest(unit.key, kernel.name, sites, self._version)}.json", write_lines)
        found = []
        for chain in json.loads(listing.read_text()):
            lines = [Line(os.path.normpath(unit.command.directory / file), number) for file, number in chain]
            own = [line for line in lines if not re.search(r"/include/(hip|c\+\+)/|/lib/clang/", line.file)] or lines
            found.append(tuple(dict.fromkeys([*own[:1], *own[-1:]])))
        return found

    @cached_property
    def _version(self) -> str:
        """Changes with anything of the simulator's own that goes into a library."""
        here = Path(__file__)
        intrinsics = sorted(name for name in self.runtime.functions if name.startswith("sim_"))
        return digest(content_hash([here, *here.parent.glob("ir/*.py")]), self._device_code, intrinsics)

    @cached_property
    def _device_code(self) -> str:
        return content_hash([self.runtime.device_bitcode])

    def _build(self, unit: Unit, symbol: Symbol, scratch: Path) -> Path:
        for_gpu = self._cut(self.sources.bitcode(unit), symbol, scratch)
        for_cpu = translate(for_gpu, symbol.name, digest(unit.command.file.name, unit.key), self.runtime.functions)

        def compile_library(library: Path) -> None:
            source = library.with_suffix(".ll")
            source.write_text(for_cpu)
            intrinsics = ["-Xclang", "-mlink-builtin-bitcode", "-Xclang", str(self.runtime.device_bitcode)]
            arguments = [*_TO_LIBRARY, *intrinsics, source.name, "-o", library.name]
            self.llvm.run("clang", arguments, library.parent, f"a translation of {symbol.readable}")

        code = hashlib.sha256(for_cpu.encode()).hexdigest()
        return stored(f"{digest(code, self._device_code, _TO_LIBRARY)}.so", compile_library)

    def _cut(self, bitcode: Path, symbol: Symbol, scratch: Path) -> str:
        """The symbol with all that it needs. Linking reads no more of the bitcode than that."""
        if symbol.is_kernel:
            wanted = f'declare void @"{symbol.name}"()\n@wanted = global ptr @"{symbol.name}"\n'
        else:
            wanted = f'@"{symbol.name}" = external global i8\n@wanted = global ptr @"{symbol.name}"\n'
        (scratch / "wanted.ll").write_text(wanted + VOTES)
        purpose = f"a way to cut {symbol.readable} out of its source"
        self.llvm.run("llvm-link", ["--only-needed", "wanted.ll", bitcode, "-o", "cut.bc"], scratch, purpose)
        keep = f"-internalize-public-api-list={symbol.name}"
        self.llvm.run(
            "opt", [f"-passes={_PASSES}", keep, *_INLINE_ALL, "cut.bc", "-S", "-o", "cut.ll"], scratch, purpose
        )
        return (scratch / "cut.ll").read_text(errors="replace")
