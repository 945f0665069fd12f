"""What this machine has, what it lacks, and the command that fixes it."""

import shutil
from collections.abc import Iterator

from patchkit.errors import ToolchainError
from patchkit.results import Check, Status
from patchkit.toolchain import readiness
from patchkit.toolchain.cards import card_problems, find_cards, present_targets
from patchkit.toolchain.discover import candidates, private_toolchains, second_install, unfitness
from patchkit.toolchain.model import Toolchain, require_supported_machine
from patchkit.toolchain.packages import install_hint
from patchkit.toolchain.probe import proven_compiler
from patchkit.toolchain.select import find_nvcc, missing_tools


def examine(wanted_rocm: str) -> Iterator[Check]:
    """Only what stops a hipblas build, or its use on a card that is present, is a failure."""
    git = shutil.which("git")
    yield (
        Check("git", Status.PASSED, git)
        if git
        else Check("git", Status.FAILED, f"not installed. {install_hint(['git'])}")
    )
    try:
        require_supported_machine()
        found = candidates()
    except ToolchainError as error:
        yield Check("ROCm", Status.FAILED, f"{error.message}. {error.hint}")
        return
    verdicts = {toolchain: _fault(toolchain, wanted_rocm) for toolchain in found}
    usable = next((toolchain for toolchain, fault in verdicts.items() if not fault), None)
    for toolchain, fault in verdicts.items():
        status = Status.PASSED if not fault else Status.SKIPPED if usable else Status.FAILED
        yield Check("ROCm", status, f"{toolchain}: {fault or 'compiles a kernel'}")
    if not found:
        ways = f"Run `patchkit toolchain install`, or install ROCm 6.1 or newer. {install_hint(['rocm'])}"
        yield Check("ROCm", Status.FAILED, f"none was found. {ways}")
    if usable and (clash := second_install(usable)):
        yield Check("ROCm", Status.FAILED, clash)
    if not usable:
        yield from _private_toolchain()
    ccache = (usable or Toolchain()).which("ccache")
    yield Check(
        "ccache",
        Status.PASSED if ccache else Status.SKIPPED,
        ccache or f"optional. {install_hint(['ccache'])}",
    )
    yield Check(
        "nvcc",
        Status.PASSED if find_nvcc() else Status.SKIPPED,
        find_nvcc() or "only the cuda variant needs it",
    )
    yield from _cards(usable)


def _fault(toolchain: Toolchain, wanted: str) -> str | None:
    if reason := unfitness(toolchain, wanted):
        return reason
    if missing := missing_tools(toolchain):
        return f"not installed: {', '.join(missing)}. {install_hint(missing)}"
    try:
        proven_compiler(toolchain, present_targets() or ("gfx1100",), use_memory=False)
    except ToolchainError as error:
        return f"{error.message}. {error.hint}"
    return None


def _private_toolchain() -> Iterator[Check]:
    obstacles = readiness.obstacles()
    for obstacle in obstacles:
        yield Check("private toolchain", Status.FAILED, f"{obstacle.problem}. {obstacle.cure}")
    if not obstacles and not private_toolchains():
        yield Check("private toolchain", Status.PASSED, "`patchkit toolchain install` has all that it needs")


def _cards(toolchain: Toolchain | None) -> Iterator[Check]:
    problems = card_problems(toolchain)
    for problem in problems:
        yield Check("AMD GPU", Status.FAILED, problem)
    if not problems and find_cards():
        yield Check("AMD GPU", Status.PASSED, ", ".join(card.target for card in find_cards()))
    elif not problems:
        yield Check("AMD GPU", Status.SKIPPED, "none is present: builds work, but GPU execution cannot be tested")
