"""Checks for names that only some ROCm releases have."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

from patchkit.faults.problem import Problem, problems_at
from patchkit.ggml.hipview import HipView
from patchkit.ggml.predefined import compiler_passes
from patchkit.ggml.unmapped import usage
from patchkit.support.versions import in_range
from patchkit.syntax.c.conditions import Liveness, life_at


class _Change(NamedTuple):
    kind: str
    names: tuple[str, ...]
    lacking: str
    """The releases without those names."""
    example: str
    cure: str


_CHANGES = (
    _Change(
        "hipblas-7-type",
        ("hipblasDatatype_t", "hipblasComplex", "hipblasDoubleComplex"),
        ">=7",
        "7.0",
        "From HIP 6.5 on, use hipDataType and hipblasComputeType_t.",
    ),
    _Change("fp8-gate", ("__hip_fp8_e4m3", "__hip_fp8_e5m2"), "<6.3", "6.2", "Gate it with `HIP_VERSION >= 60300000`."),
)


def version_faults(view: HipView) -> Iterator[Problem]:
    rocm = view.setting.rocm
    for change in _CHANGES:
        for name in change.names if rocm is None or in_range(rocm, change.lacking) else ():
            places, provided = usage(view, name)
            if rocm is None:  # would a release that lacks it get this far?
                supposed = replace(view.setting, rocm=change.example)
                lives = [life_at(at.file.text, at.offset, compiler_passes(supposed, view.given)[0]) for at in places]
                places = [
                    at._replace(liveness=liveness)
                    for at, liveness in zip(places, lives, strict=True)
                    if liveness == Liveness.LIVE
                ]
            cause = f"{name} is used, but ROCm {rocm or change.lacking} does not have it"
            if not provided:
                yield from problems_at(places, change.kind, name, cause, change.cure, is_sure=rocm is not None)
