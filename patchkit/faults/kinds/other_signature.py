"""A name that HIP has, with other types of parameter than CUDA's."""

import re
from collections.abc import Iterator

from patchkit.faults import shim
from patchkit.faults.messages import CompileError
from patchkit.faults.model import Cure, Fault, Problem, Rewrite, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.syntax.c.calls import call_arguments
from patchkit.syntax.splice import Splice

KIND = "other-signature"
_CALLEE = re.compile(r"no matching function for call to '(hip\w+)'")
_MISMATCH = re.compile(
    r"no known conversion from '(?P<given>[^']+)'(?: \(aka '[^']+'\))? to '(?P<wanted>[^']+)'"
    r"(?: \(aka '[^']+'\))? for (?P<number>\d+)\w\w argument"
)
_LOST_CONST = re.compile(r"(?P<number>\d+)\w\w argument \('(?P<given>[^']+)'.*\) would lose const qualifier")
_COMPUTE_TYPE = "ggml_hip_compute_type"
_HELPERS = {
    _COMPUTE_TYPE: shim.by_rocm(
        f"""\
static inline hipblasComputeType_t {_COMPUTE_TYPE}(hipblasComputeType_t type) {{ return type; }}
static inline hipblasComputeType_t {_COMPUTE_TYPE}(hipDataType type) {{
    return type == HIP_R_16F ? HIPBLAS_COMPUTE_16F : type == HIP_R_32I ? HIPBLAS_COMPUTE_32I : HIPBLAS_COMPUTE_32F;
}}""",
        f"#define {_COMPUTE_TYPE}(type) (type)",
    )
}


def _pointee(pointer: str) -> str:
    """With what a cast may safely change taken out: const, and the two names for 16 bits of float."""
    return re.sub(r"\b(hipblasHalf|__half)\b", "half", re.sub(r"\bconst\b|\s", "", pointer))


def _conversion(output: str) -> tuple[int, str] | None:
    """The argument's index, and what to put in front of it."""
    if lost := _LOST_CONST.search(output):
        return int(lost["number"]) - 1, f"({re.sub(r'const ?', '', lost['given']).strip()}) "
    for found in _MISMATCH.finditer(output):
        index, given, wanted = int(found["number"]) - 1, found["given"], found["wanted"]
        if wanted == "hipblasComputeType_t" and "DataType" in given:
            return index, _COMPUTE_TYPE
        is_kernel = wanted == "const void *" and "(" in given
        is_untyped = _pointee(wanted) == "void" + "*" * given.count("*")
        if "*" in wanted and (is_kernel or is_untyped or _pointee(given) == _pointee(wanted)):
            return index, f"({wanted}) "
    return None


def _alias_of(view: HipView, callee: str, output: str) -> str | None:
    for name in re.findall(r"expanded from macro '(\w+)'", output):
        for macro, place in view.definitions_of(name):
            if place.file.path == view.shim and re.match(rf"{callee}\b", macro.body or ""):
                return str(name)
    return None


def explain(view: HipView, error: CompileError, place: Place) -> Problem | None:
    callee = _CALLEE.search(error.text)
    name = callee and _alias_of(view, callee[1], error.output)
    if not callee or not name:
        return None
    cause = f"{callee[1]} takes other arguments than {name}"
    return problems_at([place], KIND, name, cause, f"Make {name} a wrapper that converts them, in {view.shim}.")[0]


def _wrapper(view: HipView, name: str, index: int, conversion: str) -> Iterator[Rewrite]:
    """Converts one more argument. The compiler names one at a time, so a wrapper may grow over several rounds."""
    for macro, place in view.definitions_of(name):
        code, body = place.file.code, macro.body or ""
        start = code.index(name, place.offset) + len(name)
        directive_end = min(end for end in place.file.ends if end >= start)
        end = start + len(code[start:directive_end].rstrip())
        callee = re.split(r"\W", body)[0]
        parameters, arguments = ["..."], ["__VA_ARGS__"]
        call = call_arguments(body.replace("##__VA_ARGS__", "__VA_ARGS__"), len(callee))
        if macro.parameters is not None and call:
            parameters, arguments = list(macro.parameters), call[0]
        while arguments[-1] == "__VA_ARGS__" and len(arguments) <= index + 1:
            parameters.insert(-1, f"a{len(arguments)}")
            arguments.insert(-1, parameters[-2])
        if index < len(arguments):
            arguments[index] = f"{conversion}({arguments[index]})"
            call_text = f"{callee}({', '.join(arguments)})".replace(", __VA_ARGS__", ", ##__VA_ARGS__")
            yield Rewrite(place.file.path, Splice(start, end, f"({', '.join(parameters)}) {call_text}"))


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name, error = problems[0].finding.symbol, problems[0].error
    found = error and _conversion(error.output)
    if not found:
        return
    index, conversion = found
    rewrites = list(_wrapper(view, name, index, conversion))
    if conversion in _HELPERS and conversion not in view.words:
        rewrites += shim.after_includes(view, _HELPERS[conversion])
    why = f"Convert argument {index + 1} of {name} in the HIP shim.\n\nHIP's function takes another type there."
    yield Cure(f"convert-argument-{index + 1}-of-{name}", why, rewrites=tuple(rewrites))


FAULT = Fault(
    KIND,
    "HIP has the name, with other types of parameter",
    "A wrapper in the shim that casts a pointer, or converts the compute type",
    explain=explain,
    cure=cure,
)
