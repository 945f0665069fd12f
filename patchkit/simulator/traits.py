"""Which of a source's kernels print, by its IR. A build without GPU code has no notes that say so."""

import re
from pathlib import Path

from patchkit.simulator.llvm import Llvm
from patchkit.simulator.sources import Sources, Unit
from patchkit.simulator.store import stored

_PRINTF = "__ockl_printf_begin"
_NODE = re.compile(r"Call graph node for function: '([^']+)'.*\n((?:  CS<.*\n)*)")
_CALL = re.compile(r"calls function '([^']+)'")


def printing_functions(llvm: Llvm, sources: Sources, unit: Unit) -> set[str]:
    """Those that call printf, or a function that does. Deeper calls are mostly in branches that are never taken."""

    def write_names(listing: Path) -> None:
        arguments = ["-passes=print-callgraph", "-disable-output", str(sources.bitcode(unit))]
        graph = llvm.run("opt", arguments, listing.parent, f"the calls of {unit.command.file.name}")
        calls = {name: set(_CALL.findall(body)) for name, body in _NODE.findall(graph)}
        printers = {_PRINTF, *(name for name, called in calls.items() if _PRINTF in called)}
        listing.write_text("\n".join(name for name, called in calls.items() if called & printers))

    return set(stored(f"{unit.key}.printing", write_names).read_text().split())
