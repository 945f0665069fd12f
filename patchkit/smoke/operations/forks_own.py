"""The operations that a fork adds. Only its own test-backend-ops knows how to make cases of them."""

import re
from collections.abc import Collection
from pathlib import Path

from patchkit.smoke.binaries import tool_failed
from patchkit.smoke.gpus import Gpu
from patchkit.smoke.latent import Occurrence, of_failure
from patchkit.smoke.verdicts import Disagreement, Failed

# Those of upstream's that the suite has no cases for. They compute nothing, or only the CPU has them.
_OF_UPSTREAM = re.compile(
    r"NONE|RESHAPE|VIEW|PERMUTE|TRANSPOSE|(MAP_)?CUSTOM.*|MAP_.*|WIN_.*|\w+_REL_POS|\w+_BACK|POOL_1D|CONV_3D"
    r"|DIAG_MASK_ZERO"
)
_COLOUR = re.compile(r"\x1b\[[\d;]*m")


def without_cases(operations: Collection[str], tried: Collection[str]) -> list[str]:
    return [name for name in operations if name not in tried and not _OF_UPSTREAM.fullmatch(name)]


def try_operation(tool: Path, operation: str, gpu: Gpu) -> tuple[int, Occurrence | None]:
    """How many cases passed, and the first fault. Each operation has a run of its own, so no crash hides another."""
    passed = 0
    try:
        with gpu.running() as binaries:
            result = binaries.run([tool, "test", "-o", operation])
            verdicts = re.findall(r"(?m)(\w+\(.*\)):.*\b(OK|FAIL)$", _COLOUR.sub("", result.output))
            passed = sum(verdict == "OK" for _, verdict in verdicts)
            if wrong := [case for case, verdict in verdicts if verdict == "FAIL"]:
                raise Disagreement(f"{wrong[0]} differs from the CPU")
            if not result.ok:
                raise tool_failed(tool.name, result)
    except Failed as failure:
        return passed, of_failure(failure, gpu.simulated, operation=operation)
    return passed, None
