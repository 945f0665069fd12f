"""What a merge gives."""

from dataclasses import dataclass, field, replace
from typing import NamedTuple

from patchkit.results import HunkResult, State, worst
from patchkit.support.trees import Changes, Entry


class Lines(NamedTuple):
    """Counted from 0."""

    path: str
    start: int
    end: int


@dataclass(frozen=True)
class MergedHunk:
    file: str
    line: int
    """In the merged file, counted from 1; 0 for a whole file."""
    state: State
    message: str = ""
    theirs: Lines | None = None
    """The lines of upstream's that it met. None for a whole file."""
    lost: tuple[str, str] | None = None
    """For a conflict: the base's file, and a line at the hunk that upstream took from it."""

    def result(self) -> HunkResult:
        return HunkResult(self.file, self.line, self.state, self.message)


@dataclass(frozen=True)
class Conflict:
    """One file, with every conflict in it decided for one side. None where that side has no such file."""

    base: Entry | None
    ours: Entry | None
    theirs: Entry | None
    fingerprint: str
    """Of what is in dispute, wherever it stands: the same conflict has the same one in a later bump."""


@dataclass
class Merged:
    hunks: list[MergedHunk] = field(default_factory=list)
    changes: Changes = field(default_factory=dict)
    """With markers in them, where there is a conflict."""
    conflicts: dict[str, Conflict] = field(default_factory=dict)
    beyond_git: list[str] = field(default_factory=list)
    """The files in which git's own merge finds a conflict."""

    @property
    def state(self) -> State:
        states = [hunk.state for hunk in self.hunks]
        if State.CONFLICT in states:
            return State.CONFLICT
        return worst(states or [State.RETIRED])

    def count(self, state: State) -> int:
        return sum(hunk.state == state for hunk in self.hunks)

    def relabelled(self, old: State, new: State, message: str | None = None) -> "Merged":
        """With every hunk of one state in another."""
        hunks = list(self.hunks)
        for index, hunk in enumerate(hunks):
            if hunk.state == old:
                hunks[index] = replace(hunk, state=new, message=message or hunk.message)
        return replace(self, hunks=hunks)
