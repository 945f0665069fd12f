"""A name of CUDA's runtime or libraries that the HIP shim does not map."""

import re
from collections.abc import Iterator
from dataclasses import replace

from patchkit.faults.aliases import alias_for, headers_for, musa_name
from patchkit.faults.guards import edits_by_function, fast_path_guard, other_branch
from patchkit.faults.messages import UNKNOWN_NAME
from patchkit.faults.model import Condition, Cure, Fault, Problem, Sign, places_of, problems_at
from patchkit.faults.shim import inclusion, musa_alias, shim_cure
from patchkit.ggml.hipview import HipView
from patchkit.ggml.names import is_cuda_name
from patchkit.ggml.rocm import Rocm, hip_name, table
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import calls_of, strongest, usage
from patchkit.syntax.c.conditions import Liveness

KIND = "unmapped-symbol"


def find(view: HipView) -> Iterator[Problem]:
    for name in sorted(filter(is_cuda_name, view.words)):
        found = usage(view, name)
        places = found.unprovided
        if name == "cub":
            places = list(filter(_is_namespace, places))
        if not places:
            continue
        cause = f"{name} is used, but the HIP shim does not define it"
        if found.provided:
            cause = f"{name} is used, but the HIP shim defines it only in some builds"
        yield from problems_at(places, KIND, name, cause, _advice(view, name), is_sure=not found.provided)


def _is_namespace(place: Place) -> bool:
    """`cub` is short enough to be a variable's name."""
    code = place.file.code
    return code.startswith("cub::", place.offset) or code[: place.offset].rstrip().endswith("namespace")


def _advice(view: HipView, name: str) -> str:
    if name == "cudaEventCreate":
        return "Call cudaEventCreateWithFlags, which the shim maps."
    alias = alias_for(view, name)
    if alias is None:
        if name in table() and view.rocm.has_counterpart(name) is not True:
            return f"ROCm 7 has {hip_name(name)}: build with that and alias it in {view.shim}, or guard the use."
        return f"Guard the use, or give {view.shim} a stand-in."
    if re.fullmatch(r"#define \w+ \w+", alias):
        return f"Add `{alias}` to {view.shim}."
    return f"Map it in {view.shim}. A plain alias would not compile, as HIP's types differ."


def cure(view: HipView, problems: list[Problem]) -> Iterator[Cure]:
    name, places = problems[0].finding.symbol, places_of(problems)
    need = {"unmapped": (name,)}
    if name == "cudaEventCreate":
        yield from _event_with_flags(view, places)
    # Where not every ROCm has the name, an alias would serve only the one at hand, and a guard serves all.
    is_in_every_rocm = Rocm().has_counterpart(name)
    if not is_in_every_rocm:
        yield from fast_path_guard(name, places, need)
    alias = alias_for(view, name)
    if alias:
        others = [edit for header in headers_for(alias) for edit in inclusion(view, header)]
        if in_musa := musa_name(name):
            others += musa_alias(view, name, in_musa)
        for one in shim_cure(view, f"alias-{name}", f"Map {name} in the HIP shim.", need, alias, *others):
            yield replace(one, aliases=(name,))
    if is_in_every_rocm:
        yield from fast_path_guard(name, places, need)
    yield from other_branch(view, name, places, need)


def _event_with_flags(view: HipView, places: list[Place]) -> Iterator[Cure]:
    name, with_flags = "cudaEventCreate", "cudaEventCreateWithFlags"
    if not view.defined(with_flags):
        return
    counts = {len(call.arguments) for call in calls_of(view, name)}
    is_timed = bool(view.mentions("cudaEventElapsedTime"))
    if counts == {2}:  # CUDA's C++ overload takes the flags; HIP has none
        why = f"Call {with_flags} by its own name.\n\nThe shim has no alias for {name}."
        edits = edits_by_function(places, name, "replace", with_flags)
    elif counts == {1} and not is_timed and view.defined("cudaEventDisableTiming"):
        why = f"Create events with {with_flags}.\n\nThe shim has no alias for {name}, and nothing times these events."
        edits = edits_by_function(places, f"{name}($event)", "replace", f"{with_flags}($event, cudaEventDisableTiming)")
    else:
        return
    yield Cure("event-create-with-flags", why, {"unmapped": (name,)}, edits)


def is_unmapped(view: HipView, name: str) -> Liveness:
    found = usage(view, name)
    return min(strongest(found.places), found.provided.opposite)


FAULT = Fault(
    KIND,
    "A CUDA name that the shim lacks",
    "An alias or a casting wrapper, MUSA's alias too, the flags form of event creation, or a guard",
    find=find,
    signs=(
        Sign(
            UNKNOWN_NAME + r"(\w+)'",
            "the shim has no alias for {}",
            "Alias it in vendors/hip.h if this ROCm has it, else guard its use. `patchkit scan --fix` tries both.",
            accepts=is_cuda_name,
        ),
    ),
    cure=cure,
    condition=Condition("unmapped", is_unmapped),
)
