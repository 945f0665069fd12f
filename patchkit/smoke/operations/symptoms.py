"""Turns what went wrong with a case into an occurrence of a cause."""

import math
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from patchkit.simulator.card import LOCAL_BYTES
from patchkit.simulator.catalogue import Symbol, template_of
from patchkit.simulator.findings import Findings, Line
from patchkit.smoke.aborts import read_abort
from patchkit.smoke.kernel_notes import KernelNotes
from patchkit.smoke.latent import ABORT, RACE, REFUSED, WRONG_VALUES, Occurrence, abort_key, global_race_key, values_key
from patchkit.smoke.operations.program import LEAST_BOUND, Record

# Products round their factors to 8 bits, each side in its own way.
_BOUND_OF_PRODUCTS = 1e-3
_PRODUCTS = ("MUL_MAT", "MUL_MAT_ID", "FLASH_ATTN_EXT", "OUT_PROD", "FUSED_UP_GATE", "MOE_FUSED_UP_GATE")
# Two quantizers may round a tie apart, and one step of a coarse type is much.
_BOUND_OF_QUANTIZING = 2e-3
_LONGEST_QUOTE = 110


def is_wrong(compared: Record) -> bool:
    return not any(error <= _bound(compared) for error in compared.errors)


def is_wrong_on_the_cpu(compared: Record) -> bool:
    return not compared.errors[0] <= _bound(compared) and not is_wrong(compared)


def _bound(case: Record) -> float:
    if case.operation in _PRODUCTS:
        return _BOUND_OF_PRODUCTS
    if case.operation in ("CPY", "SET_ROWS"):
        made = case.parameters.get("type_to", case.parameters["type"])
        return LEAST_BOUND if made in ("f32", "f16", "bf16", "i32") else _BOUND_OF_QUANTIZING
    return LEAST_BOUND


@dataclass(frozen=True)
class Symptoms:
    target: str
    definition_of: Callable[[str], Line]
    """Of a kernel template."""
    readable: Callable[[str], str]

    def _of(self, case: Record, kind: str, key: object, problem: str, place: Line) -> Occurrence:
        return Occurrence(kind, key, problem, case.operation, case.parameters, self.target, *place)

    def of_crash(self, case: Record, findings: Findings) -> Occurrence:
        if findings.faults:
            fault = findings.faults[0]
            template = template_of(fault.kernel)
            problem = self.readable(str(fault))[: 2 * _LONGEST_QUOTE]
            return self._of(case, REFUSED, (fault.kind, template), problem, self.definition_of(template))
        ending, _, output = case.detail.partition("\n")
        abort = read_abort(output)
        if abort is None:
            said = "".join(output.strip().split("\n")[-1:])[:_LONGEST_QUOTE]
            problem = f"the host code crashes ({': '.join(filter(None, [ending, said]))})"
            return self._of(case, ABORT, (ending, case.operation), problem, Line("", 0))
        place = Line(abort.file, abort.line)
        if findings.refusals:
            return self._of(case, REFUSED, findings.refusals[0], f"HIP refuses it: {findings.refusals[0]}", place)
        return self._of(case, ABORT, abort_key(abort), f"aborts: {abort.text[:_LONGEST_QUOTE]}", place)

    def of_launches(
        self, case: Record, catalogue: Sequence[Symbol], notes: Mapping[str, KernelNotes]
    ) -> Iterator[Occurrence]:
        """A rehearsal has no kernel's code, so it cannot know these limits itself."""
        for number, (threads, local_bytes) in case.launches.items():
            kernel = catalogue[number]
            noted = notes.get(kernel.name)
            if noted and threads > noted.most_threads:
                problem = f"is launched with {threads} threads in a block, beyond its bound of {noted.most_threads}"
            elif noted and local_bytes + noted.local_bytes > LOCAL_BYTES:
                problem = f"needs {local_bytes + noted.local_bytes} bytes of local memory, and has {LOCAL_BYTES}"
            else:
                continue
            problem = f"{self.readable(kernel.readable)} {problem}"
            yield self._of(case, REFUSED, ("limit", kernel.template), problem, self.definition_of(kernel.template))

    def of_wrong_values(self, case: Record, kernels: Sequence[Symbol], passes: Counter[Symbol]) -> Occurrence:
        """The suspect is the kernel that has passed the fewest other cases."""
        error = case.errors[0]
        problem = "gives NaN or infinity" if math.isnan(error) else f"differs from the CPU by {math.sqrt(error):.0%}"
        if error < 1e-3:
            problem = f"differs from the CPU by {math.sqrt(error):.1%}"
        found = self._of(case, WRONG_VALUES, values_key(case.operation), problem, Line("", 0))
        if not kernels:
            return found
        template = min(kernels, key=lambda kernel: passes[kernel]).template
        file, line = self.definition_of(template)
        found = replace(found, file=file, line=line)
        if case.error_in_step <= _bound(case):
            problem = f"{template} has a race in global memory: it {problem} unless all its blocks keep step"
            return replace(found, kind=RACE, key=global_race_key(template), problem=problem)
        return replace(found, key=values_key(template), problem=f"{template} {problem}")
