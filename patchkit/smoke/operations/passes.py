"""Runs cases of the operations program, but for those whose result is remembered."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

from patchkit.simulator.findings import Findings
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.gpus import Gpu
from patchkit.smoke.memory import Memory
from patchkit.smoke.operations.program import Mode, Program, Record
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.startup import Startup

_PATIENCE = 10  # one run has thousands of cases


@dataclass(frozen=True)
class Pass:
    records: list[Record] = field(default_factory=list)
    findings: dict[str, Findings] = field(default_factory=dict)
    """By the number of the case."""
    catalogue: str = ""
    operations: list[str] = field(default_factory=list)
    remembered: int = 0

    def of(self, case: Record) -> Findings:
        return self.findings.get(str(case.number), Findings())

    def only(self, records: list[Record]) -> "Pass":
        return replace(self, records=records, findings={str(case.number): self.of(case) for case in records})

    def joined(self, other: "Pass") -> "Pass":
        records = {case.number: case for case in [*self.records, *other.records]}
        findings = self.findings | {str(case.number): other.of(case) for case in other.records}
        return replace(self, records=[records[number] for number in sorted(records)], findings=findings)


@dataclass
class Passes:
    request: SmokeRequest
    binaries: Binaries
    startup: Startup
    memory: Memory

    @cached_property
    def _program(self) -> Program:
        return Program(self.request, self.binaries, self.startup)

    def dispatch(self, gpu: Gpu) -> Pass:
        """It runs no kernel, so only new host code changes its result."""
        name = self._name(Mode.DISPATCH, gpu.simulated)
        earlier = self.memory.recall(name, Pass)
        if earlier and gpu.recall([earlier.findings.get("", Findings())]):
            return replace(earlier, remembered=len(earlier.records))
        program = self._program
        with gpu.running() as binaries:
            records = program.run(binaries, Mode.DISPATCH if gpu.ledger else Mode.CLAIMS)
        made = Pass(records, dict(gpu.findings), program.catalogue() if gpu.ledger else "", program.operations())
        self.memory.keep(name, made)
        return made

    def values(self, gpu: Gpu, cases: Sequence[Record]) -> Pass:
        name = self._name(Mode.VALUES, gpu.simulated)
        earlier = self.memory.recall(name, Pass) or Pass()
        remembered = self._still_true(earlier, {case.number for case in cases}, gpu)
        done = {case.number for case in remembered.records}
        pending = [case for case in cases if case.number not in done]
        if not pending:
            return remembered
        if gpu.ledger:
            kernels = dict.fromkeys(gpu.ledger.catalogue[number] for case in pending for number in case.launches)
            gpu.ledger.simulator.prepare(list(kernels), gpu.simulated)
        with gpu.running() as binaries:
            numbers = [case.number for case in pending]
            patience = binaries.timeout * _PATIENCE
            if gpu.ledger:
                records = self._program.run(replace(binaries, timeout=patience), Mode.VALUES, numbers)
            else:
                # A driver takes up to a second to start anew after a crash, and some trees claim thousands of those.
                seconds = patience if self.request.is_thorough else binaries.timeout
                records = self._program.run_for(seconds, binaries, Mode.REPLAYED, numbers)
        made = Pass(records, dict(gpu.findings))
        self.memory.keep(name, earlier.joined(made))
        return remembered.joined(made)

    def on_cpu(self, numbers: Collection[int]) -> dict[int, bool]:
        """Whether the CPU computes each case."""
        name = self._name(Mode.REFERENCE, "")
        known = self.memory.recall(name, dict[int, bool]) or {}
        if pending := [number for number in numbers if number not in known]:
            for record in self._program.run(self.binaries.on_cpu(), Mode.REFERENCE, pending):
                known[record.number] = record.outcome == "computed"
            self.memory.keep(name, known)
        return {number: known[number] for number in numbers if number in known}

    def _name(self, mode: Mode, target: str) -> str:
        return " ".join([mode, target, *self.request.case])

    @staticmethod
    def _still_true(earlier: Pass, numbers: Collection[int], gpu: Gpu) -> Pass:
        if not earlier.records or gpu.ledger is None:
            return Pass()
        current = gpu.ledger.simulator.sources.unit_keys(gpu.simulated)
        records = []
        for case in earlier.records:
            seen = earlier.of(case)
            # A lack may be the machine's, and a crash of the CPU's side only a time-out on a busy one.
            is_settled = not seen.lacks and case.outcome != "cpu"
            if case.number in numbers and is_settled and current.issuperset(seen.units):
                records.append(case)
                gpu.ledger.executed.update(seen.kernels)
        return replace(earlier.only(records), remembered=len(records))
