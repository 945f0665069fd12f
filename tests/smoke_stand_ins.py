"""A simulator and an operations program that answer as they are told. The real ones need minutes of ggml's build."""

from contextlib import contextmanager
from dataclasses import dataclass, field
from pathlib import Path

from helpers import write

from patchkit.events import Recorder
from patchkit.simulator.catalogue import Symbol
from patchkit.simulator.findings import Findings
from patchkit.simulator.simulator import Run
from patchkit.simulator.traits import Traits
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.kernel_ledger import KernelLedger
from patchkit.smoke.operations.program import Mode, Record
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.simulated import SimulatedGpu
from patchkit.smoke.startup import Startup
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Verdicts


@dataclass
class ScriptedSimulator:
    labelled: dict = field(default_factory=dict)
    """What the next run shows."""
    units: set = field(default_factory=lambda: {"unit"})
    printers: set = field(default_factory=set)
    bounds: dict = field(default_factory=dict)
    cards: list = field(default_factory=list)

    @property
    def sources(self):
        return self

    @contextmanager
    def attach(self, card):
        self.cards.append(card)
        run = Run({})
        yield run
        run.labelled, self.labelled = self.labelled, {}

    def unit_keys(self, target):
        return self.units

    def catalogue(self, text):
        return [Symbol(name, name, True, ()) for name in text.split()]

    def traits(self, kernels, target):
        return {
            kernel.name: Traits(self.bounds.get(kernel.name, 1024), kernel.name in self.printers) for kernel in kernels
        }

    def prepare(self, kernels, target):
        pass

    def command(self, siblings):
        return None

    def files_of(self, command):
        return []


@dataclass
class Case:
    operation: str
    dispatch: str = "claimed 0:32:0"
    values: str = "compared 0"
    reference: str = "computed"
    """Each is the outcome in that mode, and then its detail."""
    findings: Findings = field(default_factory=Findings)
    work: float = 1
    words: str = ""


@dataclass
class ScriptedProgram:
    cases: list
    simulator: ScriptedSimulator
    kernels: str = "first second"
    asked: list = field(default_factory=list)

    def run(self, binaries, mode, numbers=None):
        numbers = list(range(len(self.cases)) if numbers is None else numbers)
        self.asked.append((str(mode), numbers))
        answer = {Mode.CLAIMS: "dispatch", Mode.REPLAYED: "values"}.get(mode, mode)
        records = []
        for number in numbers:
            case = self.cases[number]
            outcome, _, detail = getattr(case, answer).partition(" ")
            records.append(Record(number, case.operation, case.words or f"n={number}", case.work, outcome, detail))
            if mode == Mode.VALUES or (mode == Mode.DISPATCH and outcome == "gpu"):
                self.simulator.labelled[str(number)] = case.findings
        return records

    def run_for(self, seconds, binaries, mode, numbers):
        """A case takes a second."""
        return self.run(binaries, mode, numbers[: int(seconds)])

    def catalogue(self):
        return self.kernels

    def operations(self):
        return [*dict.fromkeys(case.operation for case in self.cases)]


def subject_with(types=(), **request):
    folder = write("bin", {"libggml.so": "ggml_backend_graph_compute"}).absolute()
    startup = Startup((), (folder / "libggml.so",), ())
    by_id = {kind.id: kind for kind in types}
    return Subject(
        SmokeRequest(folder, **request), Binaries(folder, Path.cwd()), by_id, Verdicts(Recorder(), ""), startup
    )


def simulated_gpu(subject, simulator=None):
    ledger = KernelLedger(simulator or ScriptedSimulator(), {})
    return SimulatedGpu(ledger, subject.binaries, "gfx1100", (), subject.verdicts.latent)
