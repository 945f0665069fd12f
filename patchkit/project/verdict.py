"""Reports a plan, and fails where it should."""

from collections import Counter

from patchkit.errors import PatchError
from patchkit.events import Recorder
from patchkit.patching.plan import Plan
from patchkit.results import State


def report_plan(plan: Plan, recorder: Recorder, strict: bool, next_step: str) -> None:
    """`next_step` is what to do about a stale patch."""
    for result in plan.results:
        recorder.add(result)
    for doubt in plan.doubts:
        recorder.notice(doubt)
    if failures := plan.failures:
        states = Counter(result.state for result in failures)
        subject = f"{failures[0].name} is {failures[0].state}"
        if len(failures) > 1:
            subject = f"{len(failures)} of {len(plan.results)} patches fail: "
            subject += ", ".join(f"{count} {state}" for state, count in states.items())
        narrower = "Give the hunk more context, or the rule a `within` or a `count`. `patchkit bump` can also tell."
        raise PatchError(f"{subject}; nothing was written", next_step if State.STALE in states else narrower)
    unneeded = (State.APPLIED, State.OBSOLETE)
    names = [result.name for result in plan.results if any(hunk.state in unneeded for hunk in result.hunks)]
    if strict and names:
        raise PatchError(
            f"--strict: the tree already has, or does not need, {', '.join(names)}; nothing was written",
            "Remove what is not needed from the series, or drop --strict.",
        )
