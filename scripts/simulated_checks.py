"""The smoke test's checks on a simulated card, for scripts that repeat them. The CPU's side is computed once."""

import contextlib
import tempfile
from pathlib import Path

from patchkit.events import Listener, Recorder
from patchkit.recipe.smoke import Smoke
from patchkit.results import Status
from patchkit.simulator.simulator import Simulator
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.gpus import Pair
from patchkit.smoke.kernel_ledger import KernelLedger
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.simulated import SimulatedGpu
from patchkit.smoke.startup import Startup
from patchkit.smoke.suites.llama import LlamaSuite
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Verdicts
from patchkit.toolchain.discover import expected_toolchain


class NotPassed(Exception):
    pass


class StopAtFirst(Listener):
    def result(self, item):
        if item.status != Status.PASSED:
            raise NotPassed(f"{item.name} {item.status}: {item.detail}")


class SimulatedChecks:
    def __init__(self, folder, rocm, types=()):
        self.toolchain, self.scratch = expected_toolchain(rocm), tempfile.TemporaryDirectory()
        self.binaries = Binaries(folder / "bin", Path(self.scratch.name), self.toolchain)
        self.verdicts = Verdicts(Recorder(StopAtFirst()), "")
        request = SmokeRequest(folder / "bin", self.toolchain, wanted=Smoke(types=tuple(types)))
        self.suite = LlamaSuite(Subject(request, self.binaries, {}, self.verdicts, Startup((), (), ())))
        self.suite.check_cpu()

    def run(self, target, compile_commands, pairs=tuple(Pair)):
        """The checks, up to the first that does not pass."""
        self.verdicts.checks.clear()
        simulator = Simulator(self.toolchain, compile_commands, self.binaries.folder, Recorder())
        with contextlib.suppress(NotPassed):
            self.suite.check_gpu(SimulatedGpu(KernelLedger(simulator, {}), self.binaries, target, pairs))
        return list(self.verdicts.checks)
