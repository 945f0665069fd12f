"""Finds a hunk's place in upstream's tree: a cascade of attempts, cheapest first, each of which may decline."""

from dataclasses import dataclass
from functools import cached_property

from patchkit.merge.alignment import Alignment
from patchkit.merge.document import Document
from patchkit.merge.gone import deleted_lines_survive
from patchkit.merge.hunk import Hunk, Placement, absorbed_at
from patchkit.merge.lines import place
from patchkit.merge.moves import TELLING_LENGTH, Moves, unique_lines_near
from patchkit.merge.scopes import is_in_own_definition, may_have_moved_there
from patchkit.results import State

# As in a diff.
_CONTEXT = 3
# Away from its old place, a hunk needs this many lines of real code that upstream kept, within this distance.
_LEAST_KEPT = 2
_NEARBY = 4
_SHORTEST_CODE = 4


@dataclass
class Versions:
    """One file, three times."""

    base: Document
    ours: Document
    theirs: Document | None
    """None where the file is gone, and no other is clearly its successor."""

    @cached_property
    def alignment(self) -> Alignment | None:
        if self.theirs is None:
            return None
        return Alignment(self.base, self.theirs, self.base.span, self.theirs.span)


@dataclass
class Cascade:
    hunk: Hunk
    versions: Versions
    moves: Moves

    def run(self) -> list[Placement]:
        # The first two need no diff, and settle most hunks. Weak evidence in the old place comes only after
        # the search for a move, since what is left there may be a look-alike.
        attempts = (
            self.result_is_there,
            self.context_is_intact,
            self.in_place,
            self.in_its_definition,
            self.in_moved_code,
            self.beside_one_neighbour,
            self.already_deleted,
        )
        for attempt in attempts:
            placements = attempt()
            if placements:
                return placements
        return []

    def result_is_there(self) -> list[Placement]:
        """Upstream has the patched lines with their context, which the base did not."""
        hunk = self.hunk
        line = self._find_with_context(self.versions.ours, hunk.our_start, hunk.our_end)
        if line is None or self.versions.theirs is None:
            return []
        # A base that has the patched text too, in a twin, leaves open which of the two upstream kept.
        if hunk.base.find(_with_context(self.versions.ours, hunk.our_start, hunk.our_end)):
            return []
        return self._unless_surviving(self._if_in_own_definition([absorbed_at(hunk, self.versions.theirs, line)]))

    def context_is_intact(self) -> list[Placement]:
        hunk, theirs = self.hunk, self.versions.theirs
        line = self._find_with_context(hunk.base, hunk.start, hunk.end)
        if line is None or theirs is None:
            return []
        placement = Placement(hunk, theirs, line, line + len(hunk.removed), hunk.added, State.CARRIED)
        return self._if_in_own_definition([placement])

    def in_place(self) -> list[Placement]:
        """Where the diff of the whole file puts it, if that leaves no doubt."""
        placements = self._if_in_own_definition(self._by_whole_file)
        if not placements or self._only_lost(placements) or not self._has_sure_neighbours(placements):
            return []
        if all(one.state == State.CARRIED for one in placements) or not self._belongs_elsewhere(placements):
            return placements
        return []

    def in_its_definition(self) -> list[Placement]:
        """By a diff of its definition alone, wherever that now is."""
        region = self.hunk.region
        if region is None or self._definition is None:
            return []
        # It has not moved, so the whole file's diff has already said all there is.
        if self._if_in_own_definition(self._by_whole_file) and not self._belongs_elsewhere(self._by_whole_file):
            return []
        placements = place(self.hunk, self._definition)
        if self._only_lost(placements) or not all(map(may_have_moved_there, placements)):
            return []
        return self._as_moved(placements, f"upstream moved {region.name}")

    def in_moved_code(self) -> list[Placement]:
        """Among the lines that were around it, in whatever definition or file they now are."""
        if self._is_still_in_place():
            return []
        alignment = self.moves.moved_code(self.hunk)
        if alignment is None or not self._is_well_anchored(alignment):
            return []
        placements = place(self.hunk, alignment)
        if self._only_lost(placements) or not all(map(may_have_moved_there, placements)):
            return []
        # The votes may only confirm the old place.
        if _spots(placements) == _spots(self._if_in_own_definition(self._by_whole_file)):
            return self._by_whole_file if placements else []
        return self._as_moved(placements, "upstream moved this code")

    def beside_one_neighbour(self) -> list[Placement]:
        placements = self._if_in_own_definition(self._by_whole_file)
        if not placements or self._only_lost(placements) or self._belongs_elsewhere(placements):
            return []
        return placements

    def already_deleted(self) -> list[Placement]:
        """Last, since lines that have only moved are missing from their place too."""
        if not self.hunk.is_deletion:
            return []
        region = self.hunk.region
        # Where its definition lives on, the lines must be gone from there. Else they went with it.
        if self._definition:
            placements = place(self.hunk, self._definition)
        elif region and self.moves.namesakes(self.hunk.base, region).exist:
            placements = self._if_in_own_definition(self._by_whole_file)
        else:
            placements = self._by_whole_file
        return self._unless_surviving(placements) if self._only_lost(placements) else []

    def alignment_for_markers(self) -> Alignment | None:
        """Markers follow a definition that has moved."""
        whole, definition = self.versions.alignment, self._definition
        if whole is None or definition is None:
            return definition or whole
        stretch = whole.between_known(self.hunk.start, self.hunk.end)
        span = definition.their_span
        is_inside = span.start <= stretch.new_start and stretch.new_end <= span.stop
        if is_inside and definition.theirs.path == whole.theirs.path:
            return whole
        return definition

    @cached_property
    def _by_whole_file(self) -> list[Placement]:
        if self.versions.alignment is None:
            return []
        return place(self.hunk, self.versions.alignment)

    @cached_property
    def _definition(self) -> Alignment | None:
        region = self.hunk.region
        if region is None:
            return None
        return self.moves.namesakes(self.hunk.base, region).alignment

    def _find_with_context(self, side: Document, start: int, end: int) -> int | None:
        """Where those lines of `side` start in theirs, if both have them, with their context, exactly once."""
        theirs = self.versions.theirs
        if theirs is None:
            return None
        wanted = _with_context(side, start, end)
        found = theirs.find(wanted)
        if len(found) != 1 or not theirs.holds_exactly(wanted, found[0]) or len(side.find(wanted)) != 1:
            return None
        # Where the context is cut short by an end of the file, that end is part of it.
        if start < _CONTEXT and found[0] > 0:
            return None
        if end + _CONTEXT > len(side.lines) and found[0] + len(wanted) < len(theirs.lines):
            return None
        return found[0] + min(start, _CONTEXT)

    def _if_in_own_definition(self, placements: list[Placement]) -> list[Placement]:
        if all(is_in_own_definition(one, self.moves) for one in placements):
            return placements
        return []

    def _only_lost(self, placements: list[Placement]) -> bool:
        return self.hunk.is_deletion and bool(placements) and all(one.is_absorbed for one in placements)

    def _unless_surviving(self, placements: list[Placement]) -> list[Placement]:
        if self._only_lost(placements) and deleted_lines_survive(placements[0], self.moves):
            return []
        return placements

    def _belongs_elsewhere(self, placements: list[Placement]) -> bool:
        """Its definition is clearly another of that name than the one that these placements are in."""
        if self._definition is None:
            return False
        file, span = self._definition.theirs, self._definition.their_span
        return any(one.file.path != file.path or not span.start <= one.start <= span.stop for one in placements)

    def _has_sure_neighbours(self, placements: list[Placement]) -> bool:
        alignment, hunk = self.versions.alignment, self.hunk
        if alignment is None or not hunk.is_insertion or placements[0].is_absorbed:
            return True
        return alignment.became(hunk.start - 1) is not None and alignment.became(hunk.start) is not None

    def _is_still_in_place(self) -> bool:
        """Upstream kept a telling line of the hunk or next to it in its definition, so the code has not moved away."""
        alignment, hunk = self._definition, self.hunk
        if hunk.region is None:
            alignment = self.versions.alignment
        if alignment is None:
            return False
        lines = range(hunk.start - 1, hunk.start + 1) if hunk.is_insertion else range(hunk.start, hunk.end)
        return any(
            len(hunk.base.line_at(line).strip()) >= TELLING_LENGTH and alignment.became(line) is not None
            for line in lines
        )

    def _is_well_anchored(self, alignment: Alignment) -> bool:
        hunk = self.hunk
        edges = [line for line in (hunk.start - 1, hunk.end) if line in alignment.base_span]
        known_edges = [line for line in edges if alignment.became(line) is not None]
        if not known_edges or (hunk.is_insertion and len(known_edges) == 1):
            return False
        # The definitions next to its own may have stayed where they were, with a new one between them.
        own = hunk.base.span_around(hunk.start, hunk.end)
        if all(alignment.kept(line) is None for line in unique_lines_near(hunk) if line in own):
            return False
        nearby = [line for line in range(hunk.start - _NEARBY, hunk.end + _NEARBY) if line in alignment.base_span]
        code = [line for line in nearby if len(hunk.base.squeezed[line]) >= _SHORTEST_CODE]
        return sum(alignment.kept(line) is not None for line in code) >= _LEAST_KEPT

    def _as_moved(self, placements: list[Placement], reason: str) -> list[Placement]:
        if placements and placements[0].file.path != self.hunk.base.path:
            reason += f" from {self.hunk.base.path}"
        return [one.merged_because(reason) for one in placements]


def _with_context(side: Document, start: int, end: int) -> list[str]:
    return side.lines[max(start - _CONTEXT, 0) : end + _CONTEXT]


def _spots(placements: list[Placement]) -> list[tuple[str, int]]:
    return [(one.file.path, one.start) for one in placements]
