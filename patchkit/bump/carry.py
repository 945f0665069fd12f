"""Carries a whole series: each step is rebuilt on the old tree, then merged into the new one."""

from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace

from patchkit.bump.unneeded import probably_unneeded
from patchkit.errors import PatchError
from patchkit.ggml.setting import Setting
from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import Merged, TreeMerge
from patchkit.patching.diff.names import resolve_names
from patchkit.patching.diff.rewrite import rewritten
from patchkit.patching.judge import Verdict, touched_files, try_step
from patchkit.patching.metadata import describe, still_needed
from patchkit.patching.model import Diff, FileDiff, Patch, Rule, Step
from patchkit.results import HunkResult, PatchResult, State, worst
from patchkit.support.trees import Changes, Overlay, Tree


@dataclass(frozen=True)
class Resolution:
    """What the user made of a conflict. It holds while the files before the step are those it was made on."""

    changes: Changes
    basis: dict[str, str | None]


@dataclass
class Carried:
    """One step's outcome."""

    key: str
    step: Step
    before: Overlay
    """The new tree with the steps before this one."""
    merged: Merged
    note: str = ""
    is_unchanged: bool = False
    """Its old text is as good as a new one."""
    still_applies: bool = False
    """Its old text gives the same result, though at other line numbers."""

    @property
    def state(self) -> State:
        return worst([hunk.state for hunk in self.merged.hunks] or [State.RETIRED])

    def text(self) -> str:
        assert isinstance(self.step, Diff)
        if self.state == State.RETIRED:
            return ""
        return self.step.source if self.is_unchanged else rewritten(self.step, self.before, self.merged.changes)


@dataclass
class Carrier:
    old: Tree
    new: Tree
    changed: Callable[[], Collection[str]]
    setting: Setting
    strict: bool = False
    resolutions: Mapping[str, Resolution] = field(default_factory=dict)
    skipped: Collection[str] = ()
    """Keys of the steps to drop."""
    stale_hint: str = ""
    retires_cured: bool = True

    def carry(self, patches: Sequence[Patch]) -> tuple[list[list[Carried]], Overlay]:
        """Each patch's steps, and the new tree with them. Patches whose `when`s exclude each other take turns."""
        steps = {
            f"{patch.path}#{number}": (patch, step) for patch in patches for number, step in enumerate(patch.steps)
        }
        done: dict[str, Carried] = {}
        trees: list[Overlay] = []
        while not trees or len(done) < len(steps):
            wanted = {key: pair for key, pair in steps.items() if key not in done or not pair[1].metadata.when}
            outcomes, tree = self._pass(wanted)
            trees.append(tree)
            done = outcomes | done
        return [[done[key] for key, (owner, _) in steps.items() if owner is patch] for patch in patches], trees[0]

    def _pass(self, steps: Mapping[str, tuple[Patch, Step]]) -> tuple[dict[str, Carried], Overlay]:
        old, new = Overlay(self.old), Overlay(self.new)
        outcomes: dict[str, Carried] = {}
        failed_in: dict[str, str] = {}
        for key, (patch, step) in steps.items():
            was = try_step(step, old, self.old)
            if was.state.failed and step.metadata.when and any(other.step.metadata.when for other in outcomes.values()):
                continue
            outcome = outcomes[key] = self._step(key, patch, step, was, old, Overlay(self.new, new.changes))
            if outcome.state == State.CONFLICT:
                causes = {
                    failed_in[hunk.file]
                    for hunk in outcome.merged.hunks
                    if hunk.state.failed and hunk.file in failed_in
                }
                outcome.note = outcome.note or (
                    f"it may go once {', '.join(sorted(causes))} is resolved" if causes else ""
                )
                failed_in = dict.fromkeys(touched_files(step, old), patch.name) | failed_in
            else:
                new.changes |= outcome.merged.changes
            old.changes |= {} if was.state.failed else was.changes
        return outcomes, new

    def _step(self, key: str, patch: Patch, step: Step, was: Verdict, old: Overlay, new: Overlay) -> Carried:
        def whole(state: State, note: str, changes: Changes | None = None) -> Carried:
            files = sorted(changes or touched_files(step, old))
            return Carried(
                key, step, new, Merged([HunkResult(file, 0, state, note) for file in files], changes or {}), note
            )

        if key in self.skipped:
            return whole(State.RETIRED, "dropped with --skip")
        if self.retires_cured and still_needed(step.metadata, new, self.setting) is False:
            return whole(
                State.RETIRED, f"the new tree does not have the fault ({describe(step.metadata.needed_while)})"
            )
        resolution = self.resolutions.get(key)
        if resolution and resolution.basis == basis_of(resolution.basis, new):
            changes = Overlay(new, resolution.changes).differences()
            return (
                whole(State.MERGED, "resolved by hand", changes)
                if changes
                else whole(State.RETIRED, "resolved to upstream's version")
            )
        now = try_step(step, new, self.new)
        if isinstance(step, Rule) or was.state != State.APPLIES:
            if was.state.failed and now.state.failed and isinstance(step, Diff):
                self._require_cured(patch, step, was, old)
            return _by_anchors(key, step, now, new)
        return self._merge(key, step, was, now, old, new)

    def _require_cured(self, patch: Patch, step: Step, was: Verdict, old: Tree) -> None:
        """A diff that fits neither tree has no base to merge from, unless the old tree did not need it."""
        if still_needed(step.metadata, old, self.setting) is not False:
            failed = next(hunk for hunk in was.hunks if hunk.state.failed)
            detail = f"{failed.file}:{failed.line}: {failed.state}: {failed.message}"
            raise PatchError(
                f"{patch.name} does not apply to the old pin, so it cannot be carried", self.stale_hint, detail
            )

    def _merge(self, key: str, step: Diff, was: Verdict, now: Verdict, old: Overlay, new: Overlay) -> Carried:
        files = resolve_names(step, old).files
        renames = {file.path: file.old for file in files if file.move == "rename" and file.old}
        if all(old.get(path) == new.get(path) for path in touched_files(step, old)) and not self._folder_moved(
            files, old, new
        ):
            hunks = [replace(hunk, state=State.CARRIED, message="") for hunk in was.hunks]
            merged, is_unchanged = Merged(hunks, was.changes), True
        else:
            moves = Moves(old, new, lambda: {*self.changed(), *new.changes})
            merged, is_unchanged = TreeMerge(moves).merge(was.changes, renames), False
        outcome = Carried(key, step, new, merged, is_unchanged=is_unchanged)
        result = Overlay(new, merged.changes).differences()
        outcome.still_applies = now.state == State.APPLIES and Overlay(new, now.changes).differences() == result
        if outcome.state != State.RETIRED and not step.metadata.needed_while:
            for path, reason in probably_unneeded(files, old, new, self.setting):
                outcome.note = "; ".join(filter(None, [outcome.note, reason]))
                merged.hunks = [replace(h, message=h.message or reason) if h.file == path else h for h in merged.hunks]
        if self.strict and outcome.state == State.MERGED:
            merged.hunks = [replace(h, state=State.CONFLICT) if h.state == State.MERGED else h for h in merged.hunks]
            outcome.note = "--strict: review the merge in the work tree"
        return outcome

    @staticmethod
    def _folder_moved(files: Sequence[FileDiff], old: Tree, new: Tree) -> bool:
        folders = {file.path.rpartition("/")[0] for file in files if file.old is None} - {""}
        return any(old.paths(folder) and not new.paths(folder) for folder in folders)


def _by_anchors(key: str, step: Step, now: Verdict, new: Overlay) -> Carried:
    """For a rule, or a diff that changes nothing in the old tree: it is matched again, never rewritten."""
    states = {State.APPLIES: State.CARRIED, State.APPLIED: State.RETIRED}
    hunks = [replace(hunk, state=states.get(hunk.state, State.CONFLICT)) for hunk in now.hunks]
    merged = Merged(hunks, {} if now.state.failed else now.changes)
    merged.disputed = [(hunk.file, max(hunk.line - 1, 0), hunk.line) for hunk in hunks if hunk.state.failed]
    return Carried(key, step, new, merged, is_unchanged=True)


def basis_of(paths: Collection[str], tree: Tree) -> dict[str, str | None]:
    return {path: entry.id if (entry := tree.get(path)) else None for path in paths}


def summarise(patch: Patch, steps: list[Carried]) -> PatchResult:
    hunks = tuple(hunk for step in steps for hunk in step.merged.hunks)
    state = worst([step.state for step in steps])
    notes = [step.note for step in steps]
    absorbed = sum(hunk.state == State.RETIRED for hunk in hunks)
    if state == State.RETIRED and not any(notes):
        notes.append("upstream has all of it")
    elif state != State.RETIRED and absorbed:
        notes.append(
            f"upstream has {absorbed} of its {len(hunks)} changes" + ("" if patch.is_rule else ", which are dropped")
        )
    if state == State.MERGED and not any(notes):
        notes.append("review it")
    return PatchResult(patch.name, state, hunks, "; ".join(dict.fromkeys(filter(None, notes))))
