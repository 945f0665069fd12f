"""A `-D` for a back end option that this tree does not have. CMake ignores it, and may build for the CPU alone."""

import re
from collections.abc import Iterator

from patchkit.errors import suggest
from patchkit.faults.cmake_edits import text_of
from patchkit.faults.model import Fault, Problem
from patchkit.ggml.hipview import HipView
from patchkit.ggml.options import BACKEND_OPTIONS
from patchkit.results import Finding, Severity
from patchkit.syntax.cmake.parser import parse
from patchkit.syntax.languages import Language, language_of

KIND = "dead-option"
_OF_A_BACK_END = re.compile(r"(GGML|LLAMA|WHISPER|SD)_(HIP|ROCM|CUDA|CUBLAS)\w*")


def _known_options(view: HipView) -> set[str]:
    """All that a command names, except to pass it on to the compiler as a macro."""
    known: set[str] = set()
    for path in view.tree.paths():
        if language_of(path) is Language.CMAKE:
            for call in parse(text_of(view, path)):
                words = " ".join(argument.text for argument in call.arguments)
                if "definitions" in call.name or call.name == "message":
                    words = " ".join(re.findall(r"\$\{(\w+)", words))
                known.update(found[0] for found in _OF_A_BACK_END.finditer(words))
    return known


def find(view: HipView) -> Iterator[Problem]:
    given = list(filter(_OF_A_BACK_END.fullmatch, view.setting.cmake))
    if not given:
        return
    known = _known_options(view)
    for name in given:
        if known and name not in known:
            advice = suggest(name, sorted(known))
            switches = [option for option in BACKEND_OPTIONS["hipblas"] if option in known]
            if name in BACKEND_OPTIONS["hipblas"] and switches:
                advice = f"The switch for HIP is {switches[0]} here. Without it, the build is for the CPU alone."
            cause = f"-D{name} does nothing, as this tree has no such option"
            yield Problem(Finding(KIND, Severity.WARNING, "", 0, name, cause, advice))


FAULT = Fault(
    KIND,
    "A `-D` for a back end option that this tree does not have. A warning",
    find=find,
    is_advice=True,
    is_of_ggml=True,
)
