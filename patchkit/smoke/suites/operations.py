"""Holds the back end to its claims: whatever it says that it supports must run, and agree with the CPU."""

from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import replace

from patchkit.results import CheckKind
from patchkit.simulator.findings import Line
from patchkit.simulator.traits import Traits
from patchkit.smoke.gpus import Gpu
from patchkit.smoke.kernel_ledger import KernelLedger
from patchkit.smoke.kernel_notes import KernelNotes, read_kernel_notes
from patchkit.smoke.latent import Occurrence, survived
from patchkit.smoke.memory import Memory
from patchkit.smoke.operations.choice import Wishes, choose_by_kernels, choose_for_a_card
from patchkit.smoke.operations.forks_own import try_operation, without_cases
from patchkit.smoke.operations.passes import Pass, Passes
from patchkit.smoke.operations.program import Record
from patchkit.smoke.operations.symptoms import Symptoms, is_wrong, is_wrong_on_the_cpu
from patchkit.smoke.programs import BACKEND_OPS, find_tool
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Skipped
from patchkit.support.wording import counted, listed

_DISPATCH, _VALUES = "GPU operations: dispatch", "GPU operations: values"
_CASES_ASKED_OF_THE_CPU = 3
_MOST_WORK_FOR_THE_CPU = 1e8
_MOST_SUSPECTS = 6
_FEW_CASES = 100  # as --case leaves


class OperationsSuite:
    def __init__(self, subject: Subject, memory: Memory) -> None:
        self._subject = subject
        self._verdicts = subject.verdicts
        self._latent = subject.verdicts.latent
        self.has_found_cases = False
        self._passes = Passes(subject.request, subject.binaries, subject.startup, memory)
        self._operations: list[str] = []
        self._claimed: dict[str, list[Record]] = {}
        self._with_cases: set[str] = set()
        self._notes: dict[str, dict[str, KernelNotes]] = {}
        self._on_cpu: dict[int, bool] = {}
        """Whether the CPU computes a case, for those that it was asked about."""

    def check_dispatch(self, gpu: Gpu) -> None:
        """A real card is only asked what it claims."""
        if not gpu.is_present or not self._subject.uses_ggml:
            return
        name = _DISPATCH if gpu.ledger else "GPU operations: claims"
        with self._verdicts.check(CheckKind.GPU_OPERATIONS, name, gpu.simulated) as outcome:
            result = self._passes.dispatch(gpu)
            outcome.is_remembered = bool(result.remembered)
            self._operations = result.operations
            made = [case for case in result.records if case.outcome != "build"]  # ggml itself refuses the others
            self._with_cases.update(case.operation for case in made)
            cases = [case for case in made if case.outcome != "unclaimed"]
            for case in cases:
                for parameter, value in case.parameters.items():
                    self._latent.tried[case.operation][parameter].add(value)
            if not self._subject.request.case:
                self._latent.targets.add(gpu.simulated)
            self.has_found_cases |= bool(cases)
            claimed = [case for case in cases if case.outcome == "claimed"]
            faults = []
            if gpu.ledger:
                gpu.ledger.catalogue = gpu.ledger.simulator.catalogue(result.catalogue)
                faults = self._beyond_limits(gpu, gpu.ledger, claimed)
            faults += self._crashes(gpu, result, cases)
            failing = {case.number for case, _ in faults}
            self._claimed[gpu.simulated] = [case for case in claimed if case.number not in failing]
            operations = len({case.operation for case in cases})
            outcome.detail = f"it claims {counted(len(cases), 'case')} of {counted(operations, 'operation')}"
            outcome.detail += self._tally(gpu, result, _DISPATCH, claimed if gpu.ledger else [], faults)

    def _symptoms(self, gpu: Gpu) -> Symptoms:
        if gpu.ledger:
            return Symptoms(gpu.simulated, gpu.ledger.definition_of, gpu.ledger.readable)
        return Symptoms("", lambda template: Line("", 0), str)

    def _beyond_limits(self, gpu: Gpu, ledger: KernelLedger, claimed: list[Record]) -> list[tuple[Record, Occurrence]]:
        subject = self._subject
        notes = read_kernel_notes(map(subject.binaries.toolchain.on_host, subject.startup.own), gpu.simulated)
        self._notes[gpu.simulated] = notes
        symptoms = self._symptoms(gpu)
        return [(case, one) for case in claimed for one in symptoms.of_launches(case, ledger.catalogue, notes)]

    def _crashes(self, gpu: Gpu, result: Pass, cases: Sequence[Record]) -> list[tuple[Record, Occurrence]]:
        """The GPU's own. Where the CPU refuses the cases too, ggml does not have the operation in that form."""
        symptoms = self._symptoms(gpu)
        causes: dict[Hashable, list[tuple[Record, Occurrence]]] = defaultdict(list)
        for case in sorted(cases, key=lambda case: case.work):
            findings = result.of(case)
            is_too_large = case.work > _MOST_WORK_FOR_THE_CPU and "out of memory" in case.detail
            if case.outcome == "gpu" and not findings.lacks and not is_too_large:
                occurrence = symptoms.of_crash(case, findings)
                # One line may refuse several types, of which the CPU has only some.
                causes[occurrence.key, case.operation, case.parameters.get("type")].append((case, occurrence))
        samples = {key: _spread([case for case, _ in found]) for key, found in causes.items()}
        asked = [case.number for sample in samples.values() for case in sample if case.number not in self._on_cpu]
        self._on_cpu |= self._passes.on_cpu(asked)
        faults = []
        for key, found in causes.items():
            if not samples[key] or any(self._on_cpu[case.number] for case in samples[key]):
                faults += [(case, one) for case, one in found if self._on_cpu.get(case.number, True)]
        return faults

    def check_values(self, gpu: Gpu) -> None:
        claimed = self._claimed.get(gpu.simulated)
        if not claimed:
            return
        with self._verdicts.check(CheckKind.GPU_OPERATIONS, _VALUES, gpu.simulated) as outcome:
            chosen = {case.number: case for case in self._choose(gpu, claimed)}
            result = self._passes.values(gpu, list(chosen.values()))
            records = result.records
            # The CPU may have computed a case only in its simpler way. With no dispatch pass, both may yet refuse it.
            settled = [case for case in records if gpu.ledger or case.outcome != "gpu"]
            self._on_cpu |= {case.number: case.outcome in ("gpu", "compared") for case in settled}
            compared = [case for case in records if case.outcome == "compared"]
            faults = self._crashes(gpu, result, records) + self._wrong_values(gpu, compared, chosen)
            faults += _survived(gpu, result)
            tally = self._tally(gpu, result, _VALUES, compared, faults)
            if not compared and not faults:
                raise Skipped(f"no case could be compared{tally}")
            outcome.detail = f"{counted(len(compared), 'case was', 'cases were')} compared with the CPU{tally}"
            if on_cpu := [case.operation for case in compared if is_wrong_on_the_cpu(case)]:
                operations = listed(list(dict.fromkeys(on_cpu)), 3)
                outcome.detail += f"; in {len(on_cpu)}, of {operations}, it is the CPU that is wrong"
            if untried := len(chosen) - len(records):
                outcome.detail += f"; the time ran out before {untried} more, which need a larger --timeout"
                self._latent.targets.discard(gpu.simulated)  # a known fault may be among them
            outcome.is_remembered = result.remembered == len(records)
            if 0 < result.remembered < len(records):
                outcome.detail += f"; {result.remembered} of {len(records)} are remembered"

    def check_forks_own(self, gpu: Gpu) -> None:
        if gpu.simulated not in self._claimed:
            return
        names = without_cases(self._operations, self._with_cases)
        if not names:
            return
        with self._verdicts.check(CheckKind.GPU_OPERATIONS, "GPU operations: others", gpu.simulated) as outcome:
            tool = find_tool(self._subject.request.folder, BACKEND_OPS)
            if tool is None:
                raise Skipped(f"patchkit has no cases for {listed(names, len(names))}, and {BACKEND_OPS} is not built")
            results = {name: try_operation(tool, name, gpu) for name in names}
            faults = [fault for _, fault in results.values() if fault]
            for fault in faults:
                self._latent.add(fault)
            counts = listed([f"{passed} of {name}" for name, (passed, _) in results.items()])
            outcome.detail = f"cases of {BACKEND_OPS} that agree with the CPU: {counts}"
            if faults:
                outcome.detail += f"; {counted(len(faults), 'latent fault')}"

    def _choose(self, gpu: Gpu, claimed: list[Record]) -> list[Record]:
        if gpu.ledger is None:
            return choose_for_a_card(claimed)
        subject, catalogue = self._subject, gpu.ledger.catalogue
        is_thorough = subject.request.is_thorough or len(claimed) <= _FEW_CASES
        suspects = [] if is_thorough else self._suspects(gpu.simulated, gpu.ledger, claimed)
        return choose_by_kernels(claimed, catalogue, Wishes(subject.types_under_test, suspects, is_thorough))

    def _suspects(self, target: str, ledger: KernelLedger, claimed: list[Record]) -> list[int]:
        """Those that are launched beyond their bound, and some that print.

        An instance that an #if has left empty prints that it is. Its siblings mostly cannot print.
        """
        launched = {number: ledger.catalogue[number] for case in claimed for number in case.launches}
        traits: Mapping[str, Traits | KernelNotes] = self._notes[target]
        if self._subject.request.build_tools:
            traits = ledger.simulator.traits([kernel for kernel in launched.values() if kernel.is_kernel], target)
        by_template = defaultdict(list)
        for number, threads in sorted(_largest_blocks(claimed).items()):
            kernel = launched[number]
            if known := traits.get(kernel.name):
                is_beyond = threads > known.most_threads
                if is_beyond or known.can_print:
                    by_template[kernel.template, is_beyond].append(number)
        return [number for numbers in by_template.values() for number in numbers[:_MOST_SUSPECTS]]

    def _wrong_values(
        self, gpu: Gpu, compared: list[Record], chosen: dict[int, Record]
    ) -> list[tuple[Record, Occurrence]]:
        catalogue = gpu.ledger.catalogue if gpu.ledger else []
        kernels = {case.number: [catalogue[number] for number in chosen[case.number].launches] for case in compared}
        passes = Counter(kernel for case in compared if not is_wrong(case) for kernel in kernels[case.number])
        symptoms = self._symptoms(gpu)
        wrong = sorted(filter(is_wrong, compared), key=lambda case: case.errors[0] < 1)
        return [(case, symptoms.of_wrong_values(case, kernels[case.number], passes)) for case in wrong]

    def _tally(
        self, gpu: Gpu, result: Pass, step: str, ran: list[Record], faults: list[tuple[Record, Occurrence]]
    ) -> str:
        """Hands the results over. Says how many faults there are, and how many cases the simulator could not run."""

        def trial(case: Record) -> str:
            return f"{step} {gpu.simulated} {case.operation} {case.description}"

        for case, occurrence in faults:
            self._latent.add(occurrence, trial(case))
        failing = {case.number for case, _ in faults}
        for case in ran:
            if case.number not in failing:
                self._latent.history.note_pass(trial(case))
        text = ""
        if faults:
            causes = len({occurrence.key for _, occurrence in faults})
            text += f"; {len({case.number for case, _ in faults})} show {counted(causes, 'latent fault')}"
        lacks = [lack for findings in result.findings.values() for lack in findings.lacks]
        if lacks:
            text += f"; for {len(lacks)} the simulator lacks {listed(list(dict.fromkeys(lacks)), 3)}"
        return text


def _largest_blocks(claimed: list[Record]) -> dict[int, int]:
    largest: dict[int, int] = defaultdict(int)
    for case in claimed:
        for kernel, (threads, _) in case.launches.items():
            largest[kernel] = max(largest[kernel], threads)
    return largest


def _survived(gpu: Gpu, result: Pass) -> list[tuple[Record, Occurrence]]:
    faults = []
    for case in result.records:
        for one in survived(result.of(case), gpu.ledger, gpu.simulated) if gpu.ledger else ():
            faults.append((case, replace(one, operation=case.operation, parameters=case.parameters)))
    return faults


def _spread(cases: list[Record]) -> list[Record]:
    """A few, from the smallest to the largest that the CPU can be asked about."""
    small = [case for case in cases if case.work <= _MOST_WORK_FOR_THE_CPU]
    return small[:: len(small) // _CASES_ASKED_OF_THE_CPU + 1]
