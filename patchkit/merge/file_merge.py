"""Carries the changes that a patch makes to one text file."""

import itertools
from dataclasses import dataclass, replace

from patchkit.merge import text
from patchkit.merge.alignment import Alignment
from patchkit.merge.clashes import claims_twice
from patchkit.merge.document import Document
from patchkit.merge.landing import Landing, Run, land
from patchkit.merge.moves import Moves
from patchkit.results import State
from patchkit.support.files import split_lines
from patchkit.support.trees import Entry
from patchkit.syntax.linediff import Change, compare

OURS, THEIRS = "<<<<<<< upstream", ">>>>>>> patch"


def marked(upstream: list[str], patch: list[str]) -> list[str]:
    """Ordinary conflict markers."""
    ended = [[line if line.endswith("\n") else line + "\n" for line in side] for side in (upstream, patch)]
    return [f"{OURS}\n", *ended[0], "=======\n", *ended[1], f"{THEIRS}\n"]


@dataclass
class FileMerge:
    old: Document
    new: Document | None
    """None where the file is gone, and no other is clearly its heir."""
    moves: Moves

    def landings(self, patched: Entry) -> list[Landing]:
        lines = split_lines(patched.text)
        runs = [Run(c.old_start, c.old_end, lines[c.new_start : c.new_end]) for c in compare(self.old.lines, lines)]
        self.whole = Alignment(self.old, self.new) if self.new else None
        found = [self._unless_clashing(run, self._land(run)) for run in runs]
        for index in self._unsound(runs, found):
            found[index] = None
        return self._with_conflicts(runs, found)

    def _land(self, run: Run) -> list[Landing] | None:
        region = self.old.region_of(run.start, run.end)
        here = land(run, self.whole) if self.whole else None
        # A line diff can pair look-alike functions wrongly, so the definition around the change is checked.
        at_home = bool(here) and all(self._is_at_home(run, landing) for landing in here or ())
        if here and at_home and all(landing.state == State.CARRIED for landing in here):
            return self._unless_duplicated(run, here)
        has_namesake = False
        if region:
            alignment, has_namesake = self.moves.definition(self.old, region)
            if alignment and not (at_home and self._lies_in(here, alignment)):
                moved = land(run, alignment)
                if moved and not self._is_mere_loss(run, moved):
                    return self._as_moved(moved, f"upstream moved {region.name}", run)
                here = moved
        is_settled = here and at_home and not self._is_mere_loss(run, here) and self._has_both_neighbours(run, here)
        if not is_settled and (alignment := self.moves.stretch(self.old, run)):
            moved = land(run, alignment) if _is_well_anchored(run, alignment) else None
            stays = moved and here and (moved[0].file.path, moved[0].start) == (here[0].file.path, here[0].start)
            if moved and not stays and all(self._may_be_heir(run, landing) for landing in moved):
                return self._as_moved(moved, "upstream moved this code", run)
            if not stays and not at_home:
                return None
        if here and (at_home or (self._is_mere_loss(run, here) and not has_namesake)):
            return self._unless_duplicated(run, here)
        return None

    def _unless_clashing(self, run: Run, landings: list[Landing] | None) -> list[Landing] | None:
        if not landings:
            return None
        file, removed = landings[0].file, self.old.lines[run.start : run.end]
        if self._is_mere_loss(run, landings):
            return None if self.moves.survives(self.old, removed, file) else landings
        was, now = self.old.region_of(run.start, run.end), file.region_of(landings[0].start, landings[0].end)
        before, after = (one.lines[r.start : r.end] if r else one.lines for one, r in ((self.old, was), (file, now)))
        return None if claims_twice([line for one in landings for line in one.lines], before, after) else landings

    def _is_mere_loss(self, run: Run, landings: list[Landing]) -> bool:
        """The lines that the patch deletes are gone, which they also are when they have only moved."""
        return not text.tokens(run.added) and all(landing.state == State.RETIRED for landing in landings)

    def _has_both_neighbours(self, run: Run, landings: list[Landing]) -> bool:
        assert self.whole
        is_absorbed = landings[0].state == State.RETIRED
        return (
            is_absorbed
            or run.start < run.end
            or None not in (self.whole.became(run.start - 1), self.whole.became(run.start))
        )

    @staticmethod
    def _lies_in(landings: list[Landing] | None, alignment: Alignment) -> bool:
        span = alignment.new_span
        return all(
            one.file.path == alignment.new.path and span.start <= one.start <= span.stop for one in landings or ()
        )

    def _is_at_home(self, run: Run, landing: Landing) -> bool:
        was, now = self.old.region_of(run.start, run.end), landing.file.region_of(landing.start, landing.end)
        if landing.state == State.RETIRED and was:  # it has no lines of its own, and may sit at the edge
            now = now or landing.file.region_of(landing.start, landing.start + 1)
        if was is None or now is None:
            return was is None and (now is None or not now.is_function or landing.state == State.RETIRED)
        if was.name != now.name:  # renamed, if each name is on one side only
            return (
                not landing.file.has_region(was.name)
                and not self.old.has_region(now.name)
                and not self.moves.definition(self.old, was)[1]
            )
        first_lines = {
            self.old.squeezed[other.start] for other in self.old.regions if other.name == was.name and other != was
        }
        return landing.file.squeezed[now.start] not in first_lines - {self.old.squeezed[was.start]}

    def _may_be_heir(self, run: Run, landing: Landing) -> bool:
        """Code does not move into a definition that already had a twin of it."""
        was, now = self.old.region_of(run.start, run.end), landing.file.region_of(landing.start, landing.end)
        if now is None:
            return was is None or not was.is_function
        twins = (r for r in self.old.regions if r.name == now.name and r != was and landing.file.path == self.old.path)
        own = set(self.old.squeezed[max(run.start - 1, 0) : run.end + 1])
        return was is not None and not any(own <= set(self.old.squeezed[r.start : r.end]) for r in twins)

    def _as_moved(self, landings: list[Landing], reason: str, run: Run) -> list[Landing]:
        reason += "" if landings[0].file.path == self.old.path else f" from {self.old.path}"
        return [
            one
            if one.state == State.RETIRED
            else replace(one, state=State.MERGED, reason="; ".join(filter(None, [reason, one.reason])))
            for one in landings
        ]

    def _unless_duplicated(self, run: Run, landings: list[Landing]) -> list[Landing]:
        """Upstream may have added the same lines at another place."""
        landing, path = landings[0], self.old.path
        added = text.meaning(run.added, path)
        if (
            run.start < run.end
            or landing.state == State.RETIRED
            or len(added) < 4
            or any(text.nesting(run.added, path))
        ):
            return landings
        file, home = landing.file, landing.file.region_of(landing.start, landing.end)
        for change in self.whole.changes if self.whole else ():
            if change.new_start == change.new_end or file.region_of(change.new_start, change.new_start) != home:
                continue
            was, now = self.old.lines[change.old_start : change.old_end], file.lines[change.new_start : change.new_end]
            if added[-2] in "".join(now) and text.occurrences(added, text.meaning(now, path)) > text.occurrences(
                added, text.meaning(was, path)
            ):
                first, last = sorted((landing.start, change.new_start))
                is_same_scope = not any(text.nesting(file.lines[first:last], path)) and not any(
                    "#el" in x for x in file.lines[first:last]
                )
                had_it = text.occurrences(added, text.meaning(self.old.lines, path))
                if is_same_scope and not had_it and not (home and home.is_function) and text.is_declarative(path):
                    return [
                        Landing(
                            file, change.new_start, change.new_start, [], State.RETIRED, "upstream added the same lines"
                        )
                    ]
                reason = f"upstream added the same lines near line {change.new_start + 1}; check that both are wanted"
                return landings if had_it else [replace(landing, state=State.MERGED, reason=reason)]
        return landings

    def _unsound(self, runs: list[Run], found: list[list[Landing] | None]) -> set[int]:
        """Runs that land on each other; and runs that open or close a block, unless all such keep their order."""
        spans = sorted(
            (one.file.path, one.start, one.end, index)
            for index, landed in enumerate(found)
            for one in landed or ()
            if one.state != State.RETIRED
        )
        unsound = {i for a, b in itertools.pairwise(spans) if a[0] == b[0] and b[1] < a[2] for i in (a[3], b[3])}
        depth, group = (0, 0, 0), []
        for index, run in enumerate(runs):
            gained, lost = (
                text.nesting(run.added, self.old.path),
                text.nesting(self.old.lines[run.start : run.end], self.old.path),
            )
            if gained != lost:
                group.append(index)
                depth = (depth[0] + gained[0] - lost[0], depth[1] + gained[1] - lost[1], depth[2] + gained[2] - lost[2])
            if group and not any(depth):
                unsound |= set() if self._is_intact(group, runs, found) else set(group)
                group = []
        return unsound

    def _is_intact(self, group: list[int], runs: list[Run], found: list[list[Landing] | None]) -> bool:
        landed = [one for index in group for one in found[index] or ()]
        if not all(found[index] for index in group) or len({one.state == State.RETIRED for one in landed}) > 1:
            return False
        first, last = landed[0], landed[-1]
        if first.state == State.RETIRED:
            return True
        if len({one.file.path for one in landed}) > 1 or [one.start for one in landed] != sorted(
            one.start for one in landed
        ):
            return False
        was = self.old.lines[runs[group[0]].start : runs[group[-1]].end]
        return text.nesting(was, self.old.path) == text.nesting(first.file.lines[first.start : last.end], self.old.path)

    def _with_conflicts(self, runs: list[Run], found: list[list[Landing] | None]) -> list[Landing]:
        """Runs without a place get markers. Those that share a stretch of upstream's changes share one pair."""
        failed = [run for run, landed in zip(runs, found, strict=True) if not landed]
        placed = [(run, landed) for run, landed in zip(runs, found, strict=True) if landed]
        if self.whole is None or self.new is None:
            gone = Document(self.old.path, Entry(b"", self.old.entry.mode))
            reason = "upstream removed this file, and this code was not found elsewhere"
            conflicts = [
                Landing(
                    gone, 0, 0, marked([], self._with_runs(max(r.start - 3, 0), r.end + 3, [r])), State.CONFLICT, reason
                )
                for r in failed
            ]
            return [one for _, landed in placed for one in landed] + conflicts
        conflicts = []
        while failed:
            stretch = self.whole.around(failed[0].start, failed[0].end)
            while more := [
                r for r in runs if r.start <= stretch.old_end < r.end or r.start < stretch.old_start <= r.end
            ]:
                stretch = self.whole.around(min(stretch.old_start, more[0].start), max(stretch.old_end, more[-1].end))
            here = (run for run, landed in placed if any(_lands_in(one, self.new, stretch) for one in landed))
            inside = [run for run in (*failed, *here) if stretch.old_start <= run.start and run.end <= stretch.old_end]
            failed, placed = (
                [run for run in failed if run not in inside],
                [pair for pair in placed if pair[0] not in inside],
            )
            theirs = self.new.lines[stretch.new_start : stretch.new_end]
            lines = marked(theirs, self._with_runs(stretch.old_start, stretch.old_end, inside))
            verb = "changed" if theirs else "removed"
            is_untouched = theirs == self.old.lines[stretch.old_start : stretch.old_end]
            reason = (
                "upstream changed the code that these lines belong to"
                if is_untouched
                else f"upstream {verb} the same lines"
            )
            conflicts.append(Landing(self.new, stretch.new_start, stretch.new_end, lines, State.CONFLICT, reason))
        return [one for _, landed in placed for one in landed] + conflicts

    def _with_runs(self, start: int, end: int, runs: list[Run]) -> list[str]:
        lines = self.old.lines[start:end]
        for run in sorted(runs, key=lambda run: -run.start):
            lines[run.start - start : run.end - start] = run.added
        return lines


def _lands_in(landing: Landing, file: Document, stretch: Change) -> bool:
    return landing.file.path == file.path and stretch.new_start <= landing.start <= stretch.new_end


def _is_well_anchored(run: Run, alignment: Alignment) -> bool:
    """Away from its old place, a change needs its own lines, and real code on both sides of it or much on one."""

    def kept(lines: range) -> int:
        return sum(len(alignment.old.squeezed[i]) > 3 for i in lines if i in alignment.kept)

    above, below = kept(range(run.start - 4, run.start)), kept(range(run.end, run.end + 4))
    edges = [i for i in (run.start - 1, run.end) if i in alignment.old_span and alignment.became(i) is not None]
    return len(edges) >= (2 if run.start == run.end else 1) and above + below + kept(range(run.start, run.end)) >= 2
