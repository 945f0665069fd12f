"""A call that leaves out an argument which is optional in CUDA, and which the shim's macro demands."""

import re
from collections.abc import Iterator

from patchkit.faults.model import Condition, Cure, Fault, Problem, Rewrite, Sign, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.usage import Call, calls_of, strongest
from patchkit.syntax.c.conditions import Liveness
from patchkit.syntax.splice import Splice

KIND = "macro-arguments"
# CUDA's default for the last argument.
_DEFAULTS = {r"__shfl\w*": "32", r"cuda(StreamWaitEvent|EventRecord|Mem(cpy|set)\w*Async)": "0"}


def _arity(view: HipView, name: str) -> int | None:
    """None unless every definition is a function-like macro with the same fixed parameters."""
    counts = set()
    for macro, _ in view.definitions_of(name):
        if macro.parameters is None or any("..." in parameter for parameter in macro.parameters):
            return None
        counts.add(len(macro.parameters))
    if len(counts) != 1:
        return None
    return counts.pop()


def _misfits(view: HipView, name: str) -> Iterator[Call]:
    arity = _arity(view, name)
    if arity is None:
        return
    for call in calls_of(view, name):
        is_open_ended = any("__VA_ARGS__" in argument for argument in call.arguments)
        # To the preprocessor, `f()` has one argument, which is empty.
        if not is_open_ended and max(len(call.arguments), 1) != max(arity, 1):
            yield call._replace(place=call.place._replace(liveness=min(call.place.liveness, view.defined(name))))


def find(view: HipView) -> Iterator[Problem]:
    for name in list(view.defines):
        macro, place = view.definitions_of(name)[0]
        if macro.parameters is None or place.file.path != view.shim:
            continue
        cause = f"a call of {name} does not fit the shim's macro, which takes ({', '.join(macro.parameters)})"
        advice = "Pass exactly those arguments."
        if name.startswith("__shfl"):
            advice = "Pass the width: WARP_SIZE."
        yield from problems_at([call.place for call in _misfits(view, name)], KIND, name, cause, advice)


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    """The macro keeps its body under another name, and a new one in front of it supplies the default."""
    name = problems[0].finding.symbol
    defaults = [value for pattern, value in _DEFAULTS.items() if re.fullmatch(pattern, name)]
    if not defaults or any(len(call.arguments) + 1 != _arity(view, name) for call in _misfits(view, name)):
        return
    inner = f"ggml_hip_{name.strip('_')}"
    rewrites = []
    for _, place in view.definitions_of(name):
        code = place.file.code
        start = code.index(name, place.offset)
        end = code.index(")", start)
        parameters = place.file.text[start + len(name) : end]
        outer = f"{name}(...) {inner}(__VA_ARGS__, {defaults[0]}, 0)\n#define {inner}{parameters}, ..."
        rewrites.append(Rewrite(place.file.path, Splice(start, end, outer)))
    why = f"Make the last argument of {name} optional in the HIP shim.\n\nAs in CUDA, it is {defaults[0]} by default."
    yield Cure(f"default-argument-of-{name.strip('_')}", why, {"miscalled": (name,)}, rewrites=tuple(rewrites))


def is_miscalled(view: HipView, name: str) -> Liveness:
    return strongest(call.place for call in _misfits(view, name))


FAULT = Fault(
    KIND,
    "A call that does not fit the shim's macro",
    "CUDA's default for the last argument, such as a shuffle's width of 32",
    find=find,
    signs=(
        Sign(
            r"too (?:few|many) arguments provided to function-like macro(?:.*\n){1,12}?.*macro '(\w+)' defined",
            "the call does not fit the shim's macro {}",
            "Pass every argument; for a shuffle, the width.",
        ),
    ),
    cure=cure,
    condition=Condition("miscalled", is_miscalled),
)
