"""Simulated cards: which targets get one, and what the simulator's findings mean for a check."""

from collections.abc import Hashable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field, replace

from patchkit.ggml.gpus import processor, runs_on
from patchkit.results import CheckKind, Status
from patchkit.simulator.card import Card, runs_quantized_products
from patchkit.simulator.catalogue import template_of
from patchkit.simulator.findings import Findings, Lack
from patchkit.simulator.simulator import IN_STEP, Simulator
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.distinct import distinct_targets
from patchkit.smoke.gpus import EXECUTION, Pair
from patchkit.smoke.kernel_ledger import KernelLedger
from patchkit.smoke.latent import EXCUSED, Latent, abort_key, survived, values_key
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Disagreement, Failed, Skipped
from patchkit.support.wording import listed
from patchkit.toolchain.cards import choose_cards

_SLOWDOWN = 12
"""How much longer than on a card a run may take. The first has its kernels compiled while it waits."""
_MOST_KERNELS = 8


@dataclass
class SimulatedGpu:
    ledger: KernelLedger
    binaries: Binaries
    simulated: str
    pairs: tuple[Pair, ...]
    latent: Latent = field(default_factory=Latent)
    findings: Mapping[str, Findings] = field(default_factory=dict)
    is_present: bool = True
    has_launched: bool = False
    cleared: set[str] = field(default_factory=set)
    """The kernels of the runs that passed."""
    runs: list[Findings] = field(default_factory=list)
    _has_tried_in_step: bool = False

    def recall(self, runs: Sequence[Findings]) -> bool:
        if not self.ledger.simulator.sources.unit_keys(self.simulated).issuperset(
            unit for run in runs for unit in run.units
        ):
            return False
        for run in runs:
            self._take_in(run)
            self.cleared.update(run.kernels)
        return True

    def _take_in(self, run: Findings) -> None:
        self.runs.append(run)
        self.ledger.executed.update(run.kernels)
        for occurrence in survived(run, self.ledger, self.simulated):
            self.latent.add(occurrence)
        if run.is_right_only_in_step:
            self.latent.add_race_of_a_model(map(template_of, run.kernels), self.simulated)

    @contextmanager
    def running(self, pair: Pair | None = None, *, is_probe: bool = False) -> Iterator[Binaries]:
        card = Card(self.simulated)
        binaries = replace(self.binaries, timeout=self.binaries.timeout * _SLOWDOWN)
        if pair:
            card = Card(self.simulated, devices=2, peer_access=pair == Pair.PEERS)
        if pair == Pair.PEERS:
            binaries = binaries.with_env({"GGML_CUDA_P2P": "1"})  # newer releases do not ask for it otherwise
        self.has_launched = False
        self._has_tried_in_step = False
        verdict = None  # it waits for the findings, which are whole only once the card is detached
        try:
            with self.ledger.simulator.attach(card) as run:
                try:
                    yield binaries.with_env(run.env)
                except (Failed, Skipped) as raised:
                    verdict = raised
        except Lack as lack:
            raise Skipped(f"the simulator lacks {lack}") from None
        self.findings = run.labelled
        for findings in run.labelled.values():
            self.ledger.executed.update(findings.kernels)
        self._take_in(replace(run.findings, is_right_only_in_step=self._has_tried_in_step and verdict is None))
        self._judge(run.findings, verdict)
        if not is_probe:
            self.cleared.update(run.findings.kernels)

    def in_step(self, binaries: Binaries) -> Binaries:
        self._has_tried_in_step = True
        return binaries.with_env(IN_STEP)

    def _judge(self, findings: Findings, verdict: Failed | Skipped | None) -> None:
        """The simulator ends a program at a lack or a fault, so these explain whatever else went wrong."""
        self.has_launched = bool(findings.kernels) and not findings.lacks
        if findings.lacks:
            raise Skipped(f"the simulator lacks {listed(findings.lacks)}")
        if (findings.faults or isinstance(verdict, Failed)) and (reason := self._excuse(findings, verdict)):
            raise Skipped(f"{EXCUSED}: {reason}")
        if findings.faults:
            raise Failed(self.ledger.readable(str(findings.faults[0])))
        if isinstance(verdict, Failed) and findings.refusals:
            verdict.args = (f"{findings.refusals[0]}, which HIP refuses. {verdict}",)
        elif isinstance(verdict, Failed) and findings.kernels and not verdict.abort and not _operation(verdict):
            verdict.args = (f"{verdict}. {self._suspects(findings.kernels)}",)
        if verdict:
            raise verdict

    def _excuse(self, findings: Findings, verdict: Failed | Skipped | None) -> str:
        keys: list[Hashable] = [(fault.kind, template_of(fault.kernel)) for fault in findings.faults]
        keys += findings.refusals
        if isinstance(verdict, Failed) and verdict.abort:
            keys.append(abort_key(verdict.abort))
        elif isinstance(verdict, Disagreement):
            keys += map(values_key, self._spoilers(findings.kernels, verdict.operation))
        return next(filter(None, map(self.latent.excuse, keys)), "")

    def _spoilers(self, kernels: tuple[str, ...], first_to_differ: str = "") -> list[str]:
        """The templates that no passing run used, and that cases show to be wrong."""
        templates = dict.fromkeys(template_of(kernel) for kernel in kernels if kernel not in self.cleared)
        return [name for name in templates if self.latent.could_spoil_a_model(values_key(name), first_to_differ)]

    def _suspects(self, kernels: tuple[str, ...]) -> str:
        if spoilers := self._spoilers(kernels):
            return f"It used {listed(spoilers)}, which the operations' cases show to be wrong"
        suspects = [self.ledger.readable(kernel) for kernel in kernels if kernel not in self.cleared]
        if not suspects:
            return "Each of its kernels was also used by a run that passed"
        if not self.cleared:
            return f"No run has passed, so it may be any of its kernels: {listed(suspects, len(suspects))}"
        return f"Kernels that no passing run used: {listed(suspects, _MOST_KERNELS)}"

    def unused(self, why: str) -> Failed | Skipped:
        return Failed(f"the simulated {self.simulated} was not used: {why}")


def _operation(failure: Failed) -> str:
    return failure.operation if isinstance(failure, Disagreement) else ""


def targets_to_simulate(request: SmokeRequest, hip_targets: tuple[str, ...]) -> list[str]:
    """Unless the user chose: each of the build's targets that neither a card here nor another target stands for."""
    if request.wanted.simulate is not None:
        return list(dict.fromkeys(map(processor, request.wanted.simulate)))
    if request.launcher or not hip_targets:
        return []
    chips = [card.target for card in choose_cards(hip_targets).used]
    tested = [processor(target) for target in hip_targets if any(runs_on(target, chip) for chip in chips)]
    candidates = [*tested, *sorted(map(processor, hip_targets))]
    return [target for target in distinct_targets(candidates, request.compile_commands) if target not in tested]


def simulated_gpus(subject: Subject, hip_targets: tuple[str, ...]) -> list[SimulatedGpu]:
    request, binaries, verdicts = subject.request, subject.binaries, subject.verdicts
    targets = targets_to_simulate(request, hip_targets)
    if not targets:
        return []
    if not hip_targets or request.compile_commands is None:
        why = "the simulator runs only HIP builds"
        if hip_targets:
            why = "the simulator needs the build's compile_commands.json, in the folder of binaries or above it"
        verdicts.add(CheckKind.GPU_EXECUTION, EXECUTION, Status.SKIPPED, why, simulated=", ".join(targets))
        return []
    simulator = Simulator(request.toolchain, request.compile_commands, binaries.folder, verdicts.recorder)
    gpus = [
        SimulatedGpu(KernelLedger(simulator, subject.type_names), binaries, target, (), verdicts.latent)
        for target in targets
    ]
    # What two devices add is host code, which is the same for every family.
    next((gpu for gpu in gpus if runs_quantized_products(gpu.simulated)), gpus[0]).pairs = tuple(Pair)
    return gpus
