"""What a source's IR says of its kernels. A build without GPU code has no notes that say it."""

import re
from dataclasses import dataclass
from pathlib import Path

import msgspec

from patchkit.simulator.ir.entry import launch_bound
from patchkit.simulator.llvm import Llvm
from patchkit.simulator.sources import Sources, Unit
from patchkit.simulator.store import stored

_PRINTF = "__ockl_printf_begin"
_NODE = re.compile(r"Call graph node for function: '([^']+)'.*\n((?:  CS<.*\n)*)")
_CALL = re.compile(r"calls function '([^']+)'")
_KERNEL = re.compile(r'\ndefine [^@\n]*amdgpu_kernel [^@\n]*@"?([^"(]+).* (#\d+)')
_ATTRIBUTES = re.compile(r"\nattributes (#\d+) = (.*)")


@dataclass(frozen=True)
class Traits:
    most_threads: int
    can_print: bool


def kernel_traits(llvm: Llvm, sources: Sources, unit: Unit) -> dict[str, Traits]:
    """By the kernel's symbol."""

    def write_traits(listing: Path) -> None:
        module = listing.with_suffix(".ll")
        arguments = ["-passes=print-callgraph", "-S", "-o", module.name, str(sources.bitcode(unit))]
        printing = _printing(llvm.run("opt", arguments, listing.parent, f"the calls of {unit.command.file.name}"))
        text = module.read_text(errors="replace")
        bounds = {group: launch_bound(attributes) for group, attributes in _ATTRIBUTES.findall(text)}
        traits = {name: Traits(bounds[group], name in printing) for name, group in _KERNEL.findall(text)}
        listing.write_bytes(msgspec.json.encode(traits))

    return msgspec.json.decode(stored(f"{unit.key}.traits", write_traits).read_bytes(), type=dict[str, Traits])


def _printing(call_graph: str) -> set[str]:
    """Those that call printf, or a function that does. Deeper calls are mostly in branches that are never taken."""
    calls = {name: set(_CALL.findall(body)) for name, body in _NODE.findall(call_graph)}
    printers = {_PRINTF, *(name for name, called in calls.items() if _PRINTF in called)}
    return {name for name, called in calls.items() if called & printers}
