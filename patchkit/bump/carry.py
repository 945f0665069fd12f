"""Carries a whole series: each step is rebuilt on the old tree, then merged into the new one."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from pathlib import Path

from patchkit.bump.blocked import Missing, blame_missing, may_build_on
from patchkit.bump.carried import Carried, Method
from patchkit.bump.origin import picked_commit
from patchkit.bump.progress import Progress
from patchkit.bump.resolutions import Remembered, Resolution
from patchkit.bump.step import StepMerger, is_untouched
from patchkit.errors import PatchError
from patchkit.ggml.setting import Setting
from patchkit.merge.merged import Merged, MergedHunk
from patchkit.patching.metadata import describe, still_needed
from patchkit.patching.model import Patch, Step, Verdict
from patchkit.results import State
from patchkit.support.cache import digest
from patchkit.support.trees import Changes, Overlay, Tree

_STALE_HINT = "If the pin was moved by hand, name the revision that the patches fit with --from REF."

_Steps = Mapping[str, tuple[Patch, Step]]


@dataclass(frozen=True)
class CarriedSeries:
    steps: list[Carried]
    tree: Overlay
    """The new tree, with every step that did not fail."""

    def of(self, patch: Patch) -> list[Carried]:
        return self._by_patch.get(patch.path, [])

    @cached_property
    def _by_patch(self) -> dict[Path, list[Carried]]:
        found: dict[Path, list[Carried]] = {}
        for one in self.steps:
            found.setdefault(one.patch.path, []).append(one)
        return found

    @cached_property
    def conflicts(self) -> list[Carried]:
        """A blocked step counts only where no conflict is left to wait for, as when that was in another pass."""
        failed = [one for one in self.steps if one.state.failed]
        return [one for one in failed if one.state == State.CONFLICT] or failed


def keyed_steps(patches: Sequence[Patch]) -> dict[str, tuple[Patch, Step]]:
    steps = {}
    seen: Counter[str] = Counter()
    for patch in patches:
        for step in patch.steps:
            content = digest(step.source or patch.path.read_bytes())
            seen[content] += 1
            steps[f"{content}-{seen[content]}"] = (patch, step)
    return steps


@dataclass
class Carrier:
    old: Tree
    new: Tree
    merger: StepMerger
    setting: Setting = field(default_factory=Setting)
    retires_cured: bool = True
    strict: bool = False
    skipped: Collection[str] = ()
    resolutions: Mapping[str, Resolution] = field(default_factory=dict)
    """Both by the keys of their steps."""
    remembered: Remembered | None = None
    earlier: Changes = field(default_factory=dict)
    """What other patches have done to the new tree already."""
    progress: Progress = field(default_factory=Progress)
    _is_first_pass: bool = field(default=True, init=False)
    """Only there does every failure stop the bump: a later pass keeps just its conditional steps' results."""

    def carry(self, patches: Sequence[Patch]) -> CarriedSeries:
        """Patches whose `when`s exclude each other take turns, each in a pass with the unconditional ones."""
        steps = keyed_steps(patches)
        self._is_first_pass = True
        done, tree = self._pass(steps)
        self._is_first_pass = False
        while len(done) < len(steps):
            left = {key: pair for key, pair in steps.items() if key not in done or not pair[1].metadata.when}
            done = self._pass(left)[0] | done
        return CarriedSeries([done[key] for key in steps], tree)

    def _pass(self, steps: _Steps) -> tuple[dict[str, Carried], Overlay]:
        old, new = Overlay(self.old), Overlay(self.new, self.earlier)
        done: dict[str, Carried] = {}
        missing: list[Missing] = []
        lineage = ""
        for key, (patch, step) in steps.items():
            # The old tree is decided by the steps so far, so this names the step together with its base.
            lineage = digest(lineage, key, patch.strip)
            was = self.progress.on_old_tree(lineage, step, old)
            # It may only be in the way of another conditional step, so it waits for the next pass.
            if was.state.failed and step.metadata.when and any(one.step.metadata.when for one in done.values()):
                continue
            blank = Carried(key, patch, step, Overlay(self.new, new.changes), Merged(), Method.MERGED)
            carried = self._decided(blank, old) or self._reviewed(self._merged(blank, lineage, was, old, missing))
            done[key] = carried
            # Later steps are tried without one that failed, so that one run reports every conflict.
            if not carried.state.failed:
                new.changes |= carried.merged.changes
            if was.state.failed:
                continue
            if carried.state.failed or key in self.skipped:
                missing.append(
                    Missing(key, patch.name, Overlay(self.old, old.changes), was.changes, key in self.skipped)
                )
            old.changes |= was.changes
        return done, new

    def _decided(self, blank: Carried, old: Tree) -> Carried | None:
        """A step that needs no merge: it is skipped, no longer needed, or resolved by hand."""
        touched = blank.step.touched_files(old)
        if blank.key in self.skipped:
            return _whole(blank, touched, Method.DROPPED, "dropped with --skip")
        if self._is_cured(blank):
            fault = describe(blank.step.metadata.needed_while)
            return _whole(blank, touched, Method.DROPPED, f"the new tree does not have the fault ({fault})")
        picked = picked_commit(blank.step, old)
        if picked and self.merger.backports and (commit := self.merger.backports.commit_in_pin(picked)):
            return _whole(blank, touched, Method.DROPPED, f"the new pin has the commit that was picked, {commit}")
        resolution = self.resolutions.get(blank.key)
        if resolution is None or not resolution.fits(blank.before):
            return None
        changes = Overlay(blank.before, resolution.changes).differences()
        if not changes:
            return _whole(blank, touched, Method.BY_HAND, "resolved to upstream's version")
        return _whole(blank, changes, Method.BY_HAND, "resolved by hand", changes)

    def _is_cured(self, blank: Carried) -> bool:
        metadata = blank.step.metadata
        if not self.retires_cured or not metadata.needed_while:
            return False
        return self.progress.is_cured(blank, lambda: still_needed(metadata, blank.before, self.setting) is False)

    def _merged(self, blank: Carried, lineage: str, was: Verdict, old: Overlay, missing: list[Missing]) -> Carried:
        related = [one for one in missing if may_build_on(blank.step, one, old)]
        name = digest(lineage, [(one.key, one.is_skipped) for one in related])
        carried = None
        # One whose files are as they were keeps every byte, whatever an earlier run made of it.
        if not (blank.step.has_base and is_untouched(blank.step, old, blank.before)):
            is_after_a_failure = any(not one.is_skipped for one in missing)
            carried = self.progress.recall(name, blank, is_only_reported=is_after_a_failure and self._is_first_pass)
        if carried is None:
            carried = self.merger.merge(blank, was, old)
            if was.state.failed and carried.state.failed and blank.step.has_base:
                self._require_cured(blank, was, old)
            carried = blame_missing(carried, related, was, old, self.merger)
            self.progress.keep(name, carried, blank.step.touched_files(old))
        return carried

    def _reviewed(self, carried: Carried) -> Carried:
        if self.remembered and carried.state == State.CONFLICT:
            carried = self.remembered.replay(carried)
        if self.strict and carried.state == State.MERGED:
            return carried.held("--strict: review the merge in the work tree")
        return carried

    def _require_cured(self, blank: Carried, was: Verdict, old: Tree) -> None:
        """A diff that fits neither tree has no base to merge from, unless the old tree did not need it."""
        if still_needed(blank.step.metadata, old, self.setting) is not False:
            first = next(hunk for hunk in was.hunks if hunk.state.failed)
            raise PatchError(
                f"{blank.patch.name} does not apply to the old pin, so it cannot be carried",
                _STALE_HINT,
                f"{first.file}:{first.line}: {first.state}: {first.message}",
            )


def _whole(
    blank: Carried, files: Collection[str], method: Method, note: str, changes: Changes | None = None
) -> Carried:
    state = State.MERGED if changes else State.RETIRED
    hunks = [MergedHunk(file, 0, state, note) for file in sorted(files)]
    return replace(blank, merged=Merged(hunks, changes or {}), method=method, note=note)
