"""A hipBLAS type that ROCm 7 dropped."""

from collections.abc import Iterator

from patchkit.faults import shim
from patchkit.faults.aliases import BY_ROCM
from patchkit.faults.messages import UNKNOWN_NAME
from patchkit.faults.model import Cure, Fault, Problem, Rewrite, Sign, places_of, while_reported
from patchkit.faults.releases import uses_where_absent
from patchkit.ggml.hipview import HipView
from patchkit.syntax.c.tokens import line_end, line_start
from patchkit.syntax.splice import Splice

KIND = "hipblas-7-type"
_SUCCESSORS = {
    "hipblasDatatype_t": "hipDataType",
    "hipblasComplex": "hipComplex",
    "hipblasDoubleComplex": "hipDoubleComplex",
}
_ADVICE = "From HIP 6.5 on, use hipDataType and hipblasComputeType_t; or build with ROCm 6."


def find(view: HipView) -> Iterator[Problem]:
    for name in _SUCCESSORS:
        yield from uses_where_absent(view, KIND, name, ">=7", "7.0", _ADVICE)


def _gated_aliases(view: HipView) -> Iterator[Rewrite]:
    """The compute types go with their type: in ROCm 7 they are an enum of their own."""
    for name, (new, old) in BY_ROCM.items():
        for macro, place in view.definitions_of(name):
            if macro.body == old:
                text = place.file.text
                start, end = line_start(text, place.offset), line_end(text, place.offset)
                gated = shim.by_rocm(f"#define {name} {new}", text[start:end].rstrip("\r\n"))
                yield Rewrite(place.file.path, Splice(start, end, f"{gated}\n"))


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name = problems[0].finding.symbol
    rewrites: list[Rewrite] = []
    if name == "hipblasDatatype_t":
        rewrites += _gated_aliases(view)
    for place in places_of(problems):
        if not any(file == place.file.path and start <= place.offset < end for file, (start, end, _) in rewrites):
            rewrites += shim.after_includes(view, f"#if {shim.FROM_ROCM_7}\n#define {name} {_SUCCESSORS[name]}\n#endif")
            break
    why = f"Use hipBLAS 7's types from HIP 6.5 on.\n\nROCm 7 dropped {name}."
    yield Cure(f"gate-{name}", why, while_reported(KIND, name), rewrites=tuple(rewrites))


FAULT = Fault(
    KIND,
    "A hipBLAS type that ROCm 7 dropped",
    "Its successor, under a test of `HIP_VERSION`",
    find=find,
    signs=(Sign(UNKNOWN_NAME + f"({'|'.join(_SUCCESSORS)})'", "hipBLAS dropped {} in ROCm 7", _ADVICE),),
    cure=cure,
)
