"""Reports a plan, and fails where it should."""

from collections import Counter

from patchkit.errors import PatchError
from patchkit.events import Recorder
from patchkit.patching.plan import Plan
from patchkit.results import PatchResult, State
from patchkit.support.wording import listed

_NARROW_IT = (
    "Give the hunk more context, or the rule a `within` or a `count`. `patchkit bump` finds the place from the old pin."
)


def report_plan(plan: Plan, recorder: Recorder, strict: bool, next_step: str, recut: str = "") -> None:
    """`next_step` is what to do about a stale patch, and `recut` the command for one that only needs fuzz."""
    for result in plan.results:
        recorder.add(result)
    for doubt in plan.doubts:
        recorder.notice(doubt)
    if plan.failures:
        raise PatchError(f"{_failures(plan)}; nothing was written", _hint(plan, next_step, recut))
    unneeded = [result.name for result in plan.results if _is_partly_unneeded(result)]
    if strict and unneeded:
        raise PatchError(
            f"--strict: the tree already has, or does not need, {', '.join(unneeded)}; nothing was written",
            "Remove what is not needed from the series, or drop --strict.",
        )


def _failures(plan: Plan) -> str:
    failures = plan.failures
    if len(failures) == 1:
        return f"{failures[0].name} is {failures[0].state}"
    counts = [f"{count} {state}" for state, count in Counter(result.state for result in failures).items()]
    return f"{len(failures)} of {len(plan.results)} patches fail: {', '.join(counts)}"


def _hint(plan: Plan, next_step: str, recut: str) -> str:
    if all(result.state != State.STALE for result in plan.failures):
        return _NARROW_IT
    if recut and (fuzzy := plan.needing_fuzz()):
        return f"{listed(fuzzy)} would apply with fuzz. To regenerate it, and review the result: {recut}\n{next_step}"
    return next_step


def _is_partly_unneeded(result: PatchResult) -> bool:
    return any(hunk.state in (State.APPLIED, State.OBSOLETE) for hunk in result.hunks)
