"""A GPU to run checks on. The suites do not know whether it is real or simulated."""

from collections.abc import Iterator, Mapping, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass, field, replace
from enum import StrEnum
from pathlib import Path
from typing import Protocol

from patchkit.events import Recorder
from patchkit.faults.kinds import no_device
from patchkit.simulator.findings import Findings
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.kernel_ledger import KernelLedger
from patchkit.smoke.programs import holds
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.startup import Startup
from patchkit.smoke.verdicts import CrashWithoutGpu, Failed, Skipped
from patchkit.toolchain.cards import CardChoice, access_problems, choose_cards

EXECUTION = "GPU execution"
UNTESTED = "GPU execution was not tested"
_NVIDIA_DRIVER = Path("/dev/nvidiactl")
_API_CALLS = "3"
"""The AMD_LOG_LEVEL at which HIP's runtime logs each call and its result."""
_CALL_LOG = "hip-calls"
_LAUNCHED = b"LaunchKernel: Returned hipSuccess"


class Pair(StrEnum):
    """Two devices, and whether one can reach the other's memory."""

    PEERS = "with peer access"
    APART = "without peer access"


class Gpu(Protocol):
    @property
    def simulated(self) -> str:
        """The target that is simulated. Empty for a real card."""

    @property
    def is_present(self) -> bool:
        """Whether it is known to be there. Otherwise a tool that reports on devices may still find it."""

    @property
    def pairs(self) -> tuple[Pair, ...]:
        """The ways in which two of it can be had."""

    @property
    def has_launched(self) -> bool:
        """Whether the last run is known to have launched a kernel."""

    @property
    def ledger(self) -> KernelLedger | None:
        """A real card does not say what it runs."""

    @property
    def findings(self) -> Mapping[str, Findings]:
        """What a simulated card saw in the last run, by the program's label."""

    @property
    def runs(self) -> list[Findings]:
        """What a simulated card saw in each run so far, outside any label."""

    def recall(self, runs: Sequence[Findings]) -> bool:
        """Counts earlier runs as made now. False, with nothing counted, if a kernel of theirs has changed."""

    def running(self, pair: Pair | None = None, *, is_probe: bool = False) -> AbstractContextManager[Binaries]:
        """Tools that are started from these binaries use this GPU.

        Judge their results inside the block: on the way out, the GPU may add to the verdict or overrule it.
        A probe looks only at where a tool runs, so it does not speak for the kernels that it used.
        """

    def in_step(self, binaries: Binaries) -> Binaries | None:
        """For a second try within `running`, with all waves and blocks in step. A real card cannot be asked for that.

        If the block then ends well, the first try has met a race.
        """

    def unused(self, why: str) -> Failed | Skipped:
        """The verdict on a tool that was asked to use this GPU, and did not."""


@dataclass
class RealGpu:
    """Whatever this machine has, or what the launcher provides."""

    binaries: Binaries
    is_present: bool
    cards: CardChoice | None
    """None where the machine's AMD cards do not matter: for another back end, and under a launcher."""
    simulated: str = ""
    pairs: tuple[Pair, ...] = ()
    has_launched: bool = False
    ledger: None = None
    findings: Mapping[str, Findings] = field(default_factory=dict)
    runs: list[Findings] = field(default_factory=list)

    def recall(self, runs: Sequence[Findings]) -> bool:
        return False

    @contextmanager
    def running(self, pair: Pair | None = None, *, is_probe: bool = False) -> Iterator[Binaries]:
        try:
            yield self.binaries
        except CrashWithoutGpu:
            raise self.unused("the binaries found no GPU") from None
        except Failed as failure:
            if no_device.WORDING in str(failure):
                raise self.unused("rocBLAS found no GPU") from None
            raise
        finally:
            logs = list(self.binaries.scratch.glob(f"{_CALL_LOG}*"))  # the runtime adds its process id to the name
            self.has_launched = any(holds(log, _LAUNCHED) for log in logs)
            for log in logs:
                log.unlink()

    def in_step(self, binaries: Binaries) -> None:
        return None

    def unused(self, why: str) -> Failed | Skipped:
        if not self.cards or not self.cards.used:
            return Skipped(f"{UNTESTED}: {why}")
        cures = "".join(f" {problem[0].upper()}{problem[1:]}" for problem in access_problems())
        return Failed(f"this machine's {self.cards.used[0].target} was not used: {why}.{cures}")


def real_gpu(
    request: SmokeRequest, binaries: Binaries, startup: Startup, hip_targets: tuple[str, ...], recorder: Recorder
) -> RealGpu:
    """Raises Skipped where it is certain that there is none. Under WSL, a card that works is not listed."""
    if request.build and request.build.variant == "cpu":
        raise Skipped(f"{UNTESTED}: this is a CPU build")
    if request.build_tools:
        raise Skipped(f"{UNTESTED} on a real card, as these binaries hold no GPU code")
    if request.wanted.commands:  # they have no log that shows the GPU in use. This one is large, and slows a run
        log = binaries.scratch / _CALL_LOG
        binaries = binaries.with_env({"AMD_LOG_LEVEL": _API_CALLS, "AMD_LOG_LEVEL_FILE": str(log)})
    if request.launcher:
        return RealGpu(replace(binaries, launcher=request.launcher), is_present=True, cards=None)
    if not hip_targets:
        return RealGpu(binaries, is_present=_is_cuda(request, startup) and _NVIDIA_DRIVER.exists(), cards=None)
    cards = choose_cards(hip_targets)
    if cards.left_out and not cards.used:
        raise Skipped(f"{UNTESTED}: {'; '.join(map(str, cards.left_out))}")
    for left_out in cards.left_out:
        recorder.notice(str(left_out))
    return RealGpu(binaries.with_env(cards.env), is_present=bool(cards.used), cards=cards)


def _is_cuda(request: SmokeRequest, startup: Startup) -> bool:
    if request.build is None:
        return startup.library("cublas") is not None
    return request.build.variant == "cuda"
