"""Writes cures as patches, one after another on the same tree."""

import re
from dataclasses import replace

from patchkit.errors import UsageError
from patchkit.faults.model import Anchored, Cure
from patchkit.patching.diff.writer import write_diff
from patchkit.patching.metadata import to_trailers
from patchkit.patching.model import Action, Around, Edit, Metadata
from patchkit.patching.rule.step import Rule
from patchkit.patching.rule.writer import write_rule
from patchkit.patching.series import parse_steps
from patchkit.results import State
from patchkit.support.trees import Changes, Overlay, Tree
from patchkit.syntax.splice import Splice, spliced

_STATUS = "Pending"


def _edit(anchored: Anchored) -> Edit:
    edit = Edit(anchored.file, anchored.match, Action(anchored.action), anchored.text, anchored.within, anchored.count)
    if edit.action == Action.GUARD:
        return replace(edit, around=Around.IF, unless=("hip", "musa"))
    return edit


def _description(cure: Cure) -> str:
    if cure.review:
        return f"{cure.description}\n\nReview this: {cure.review}."
    return cure.description


class PatchWriter:
    """The cures were all worked out on `scanned`. Those with rewrites must come before those with edits."""

    def __init__(self, scanned: Tree) -> None:
        self.scanned = scanned
        self.tree = Overlay(scanned)
        self._splices: dict[str, list[Splice]] = {}

    def collides(self, cure: Cure) -> bool:
        """Whether it rewrites text that an earlier cure has rewritten."""
        for path, new in cure.rewrites:
            for old in self._splices.get(path, []):
                if new.start < old.end and old.start < new.end:
                    return True
        return False

    def add(self, cure: Cure) -> tuple[str, str, Changes] | None:
        """The patch's file name, its text and what it changes. None unless the real engine applies it."""
        metadata = Metadata(dict(cure.needed_while))
        if cure.edits:
            name = f"{cure.name}.yaml"
            text = write_rule(Rule(tuple(map(_edit, cure.edits)), metadata, _description(cure), _STATUS))
        else:
            name, changes = f"{cure.name}.patch", self._rewritten(cure)
            if not changes:
                return None
            trailers = "\n".join([f"Upstream-Status: {_STATUS}", *to_trailers(metadata)])
            text = f"{_description(cure)}\n\n{trailers}\n\n{write_diff(self.tree, changes)}"
        name = re.sub(r"[^\w.+-]", "_", name, flags=re.ASCII)  # part of it may come from the tree
        try:
            (step,) = parse_steps(text, name)
        except UsageError:
            return None  # as for a path that `needed_while` cannot hold
        verdict = step.apply(self.tree, self.tree)
        if verdict.state != State.APPLIES:
            return None
        self.tree = Overlay(self.scanned, self.tree.changes | verdict.changes)
        for path, splice in cure.rewrites:
            self._splices.setdefault(path, []).append(splice)
        return name, text, verdict.changes

    def _rewritten(self, cure: Cure) -> Changes:
        changes: Changes = {}
        for path in {rewrite.file for rewrite in cure.rewrites}:
            entry = self.scanned.get(path)
            own = [rewrite.splice for rewrite in cure.rewrites if rewrite.file == path]
            if entry:
                changes[path] = entry.with_text(spliced(entry.text, [*self._splices.get(path, []), *own]))
        return Overlay(self.tree, changes).differences()
