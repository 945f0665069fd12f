"""What this machine has, what it lacks, and the command that fixes it."""

import shutil
from collections.abc import Iterator

from patchkit.errors import ToolchainError
from patchkit.events import Recorder
from patchkit.results import Check, Status
from patchkit.toolchain.cards import access_problems, choose_cards, override_warnings, present_targets
from patchkit.toolchain.discover import candidates, private_toolchains, ranked, unserved
from patchkit.toolchain.hints import distribution_has_rocm, install_hint
from patchkit.toolchain.kernel_data import missing_data_cure, toolchain_targets
from patchkit.toolchain.model import OLDEST_ROCM, Toolchain, require_supported_machine
from patchkit.toolchain.probe import TRIAL_TARGET
from patchkit.toolchain.providers.debian import readiness
from patchkit.toolchain.providers.installed import second_install
from patchkit.toolchain.select import find_nvcc, prove, with_hint


def examine(wanted_rocm: str, recorder: Recorder) -> Iterator[Check]:
    """Only what stops a hipblas build, or its use on a card that is present, is a failure."""
    yield _tool("git", shutil.which("git"), Status.FAILED, f"not installed. {install_hint(['git'])}")
    try:
        require_supported_machine()
        found = ranked(candidates(recorder), present_targets())
    except ToolchainError as error:
        yield Check("ROCm", Status.FAILED, with_hint(error))
        return
    faults = {toolchain: _fault(toolchain, wanted_rocm) for toolchain in found}
    usable = [toolchain for toolchain in found if not faults[toolchain]]
    for toolchain, fault in faults.items():
        if not fault:
            yield Check("ROCm", Status.PASSED, f"{toolchain}: compiles a kernel")
        elif usable:
            yield Check("ROCm", Status.SKIPPED, f"{toolchain}: {fault}")
        else:
            yield Check("ROCm", Status.FAILED, f"{toolchain}: {fault}")
    if not found:
        yield Check("ROCm", Status.FAILED, f"none was found. {_ways_to_get_one(wanted_rocm)}")
    chosen = Toolchain()
    if usable:
        chosen = usable[0]
        if clash := second_install(chosen):
            yield Check("ROCm", Status.FAILED, clash)
    else:
        yield from _private_toolchain()
    yield _tool("ccache", chosen.which("ccache"), Status.SKIPPED, f"optional. {install_hint(['ccache'])}")
    yield _tool("nvcc", find_nvcc(), Status.SKIPPED, "only the cuda variant needs it")
    yield from _cards(chosen)


def _tool(name: str, path: str | None, status_without: Status, advice: str) -> Check:
    if path:
        return Check(name, Status.PASSED, path)
    return Check(name, status_without, advice)


def _fault(toolchain: Toolchain, wanted: str) -> str | None:
    try:
        prove(toolchain, wanted, present_targets() or (TRIAL_TARGET,), use_memory=False)
    except ToolchainError as error:
        return "\n".join(filter(None, [with_hint(error), error.detail]))
    return None


def _ways_to_get_one(wanted: str) -> str:
    command = "patchkit toolchain install"
    if wanted:
        command += f" --rocm {wanted}"
    if distribution_has_rocm(",".join(filter(None, [f">={OLDEST_ROCM}", wanted]))):
        return f"Run `{command}`, or install the distribution's. {install_hint(['rocm'])}"
    return f"Run `{command}`."


def _private_toolchain() -> Iterator[Check]:
    obstacles = readiness.obstacles()
    for obstacle in obstacles:
        yield Check("private toolchain", Status.FAILED, str(obstacle))
    if obstacles:
        yield Check(
            "AMD's wheels", Status.SKIPPED, "`patchkit toolchain install --from amd` needs no root or namespaces"
        )
    elif not private_toolchains():
        yield Check("private toolchain", Status.PASSED, "`patchkit toolchain install` has all that it needs")


def _cards(toolchain: Toolchain) -> Iterator[Check]:
    problems = access_problems()
    if toolchain.rocm:
        for target in unserved(toolchain, present_targets()):
            cure = missing_data_cure(target, toolchain_targets(toolchain))
            problems.append(f"rocBLAS has no kernel data for this machine's {target}. {cure}")
    for problem in problems:
        yield Check("AMD GPU", Status.FAILED, problem)
    for warning in override_warnings():
        yield Check("AMD GPU", Status.SKIPPED, warning)
    choice = choose_cards(())
    if choice.used and not problems:
        yield Check("AMD GPU", Status.PASSED, ", ".join(map(str, choice.used)))
    for left_out in choice.left_out:
        yield Check("AMD GPU", Status.SKIPPED, str(left_out))
    if not (problems or choice.used or choice.left_out):
        yield Check("AMD GPU", Status.SKIPPED, "none is present: builds work, but nothing can run on a real GPU")
