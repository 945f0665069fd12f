"""What became of each step of a series, and how that is reported."""

from dataclasses import dataclass, replace
from enum import Enum, auto

from patchkit.merge.merged import Merged
from patchkit.patching.model import Patch, Step
from patchkit.results import PatchResult, State, worst
from patchkit.support.trees import Overlay


class Method(Enum):
    UNCHANGED = auto()
    """Its old text is as good as a new one: it is a rule, or upstream left its files alone."""
    MERGED = auto()
    BY_HAND = auto()
    DROPPED = auto()


@dataclass(frozen=True)
class Carried:
    key: str
    """Names the step by its content, so that it holds when the file is moved or copied."""
    patch: Patch
    step: Step
    before: Overlay
    """The new tree with the steps before this one."""
    merged: Merged
    method: Method
    note: str = ""
    unresolved: Merged | None = None
    """The merge as it was before a remembered resolution was laid over it."""

    @property
    def state(self) -> State:
        return self.merged.state

    @property
    def after(self) -> Overlay:
        return Overlay(self.before.base, self.before.changes | self.merged.changes)

    def text(self) -> str:
        if self.state == State.RETIRED:
            return ""
        if self.method is Method.UNCHANGED:
            return self.step.source
        return self.step.as_diff(self.before, self.merged.changes)

    def still_applies(self) -> bool:
        """Whether its old text gives the same result, though at other line numbers."""
        verdict = self.step.apply(self.before, self.before.base)
        if verdict.state != State.APPLIES:
            return False
        return (
            Overlay(self.before, verdict.changes).differences()
            == Overlay(self.before, self.merged.changes).differences()
        )

    def held(self, why: str) -> "Carried":
        """Turned into a conflict with no markers, for the user to look at in the work tree."""
        merged = self.merged.relabelled(self.state, State.CONFLICT)
        return replace(self, merged=merged, note=why)


def summarise(patch: Patch, steps: list[Carried]) -> PatchResult:
    if not steps:
        return PatchResult(patch.name, State.RETIRED, message="the file is empty")
    hunks = tuple(hunk.result() for step in steps for hunk in step.merged.hunks)
    states = [step.state for step in steps]
    state = State.CONFLICT if State.CONFLICT in states else worst(states)
    if state == State.CARRIED and any(step.merged.beyond_git for step in steps):
        state = State.MERGED  # one mail was retired where git would have stopped

    notes = list(dict.fromkeys(step.note for step in steps if step.note))
    absorbed = sum(step.merged.count(State.RETIRED) for step in steps if step.method is not Method.DROPPED)
    if state == State.RETIRED and not notes:
        notes.append("upstream has all of it")
    elif state != State.RETIRED and absorbed:
        notes.append(f"upstream has {absorbed} of its {len(hunks)} changes")
        if not patch.is_rule:
            notes[-1] += ", which are dropped"
    if state == State.MERGED and not notes:
        notes.append("review it")
    return PatchResult(patch.name, state, hunks, "; ".join(notes))
