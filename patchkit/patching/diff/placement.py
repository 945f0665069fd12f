"""Decides where each hunk of one file belongs, or why it has no place."""

import itertools
from dataclasses import dataclass, replace

from patchkit.patching.diff.lookalikes import is_edited_copy, near_copies
from patchkit.patching.diff.scope import Standing, standing
from patchkit.patching.headings import heading_for, heading_index, is_heading_of
from patchkit.patching.model import FileDiff, Hunk
from patchkit.patching.target import Target, is_named_by
from patchkit.results import State
from patchkit.support.trees import Entry


@dataclass(frozen=True)
class Placement:
    state: State
    at: int
    message: str = ""
    rivals: tuple[int, ...] = ()
    """For an ambiguous hunk: every place where it could be applied."""


def place_hunks(file: FileDiff, target: Target, original: Entry | None, nearest: bool = False) -> list[Placement]:
    """`original` is the file before the series. With `nearest`, line numbers break ties: the caller verifies."""
    is_base = is_named_by(file.old_id, target.entry)
    is_result = not is_base and is_named_by(file.new_id, target.entry)
    placements: list[Placement] = []
    drift = 0
    for hunk in file.hunks:
        if is_base and target.holds(hunk.before, hunk.old_start):
            placed = Placement(State.APPLIES, hunk.old_start)
        elif is_result and target.holds(hunk.after, hunk.new_start):
            placed = Placement(State.APPLIED, hunk.new_start)
        else:
            placed = _search(target, hunk, file.is_git, drift)
            if nearest and placed.state == State.APPLIES and not _is_whole_result(target, hunk.reversed(), placed.at):
                placed = Placement(State.STALE, placed.at)
            if (placed.state != State.APPLIES or placed.message) and is_named_by(file.old_id, original):
                placed = _followed(target, hunk, original) or placed
        if nearest and placed.rivals:
            placed = Placement(State.APPLIES, min(placed.rivals, key=lambda at: abs(at - hunk.old_start - drift)))
        if not placed.state.failed:
            drift = placed.at - hunk.old_start + (len(hunk.after) - len(hunk.before)) * (placed.state == State.APPLIED)
        placements.append(placed)
    return _refuse_overlaps(file.hunks, _settle_by_order(file.hunks, placements, target))


def _followed(target: Target, hunk: Hunk, original: Entry | None) -> Placement | None:
    """The diff was cut from the file as it was before the series: follow its lines through the earlier patches."""
    from patchkit.syntax.linediff import compare, moved_start

    assert original is not None
    base = Target(target.path, original)
    if not base.holds(hunk.before, hunk.old_start):
        return None
    at = moved_start(compare(base.keys, target.keys), hunk.old_start, hunk.old_start + len(hunk.before))
    return None if at is None else Placement(State.APPLIES, at)


def _is_whole_result(target: Target, hunk: Hunk, at: int) -> bool:
    """Removed lines with no context on one side may merely have been edited, unless the file ends there."""
    signs = [sign for sign, _ in hunk.lines]
    opens = signs[0] == "-" and not hunk.changes()[0][2]
    closes = signs[-1] == "-" and not hunk.changes()[-1][2]
    if closes and at + len(hunk.after) != len(target.lines):
        return False
    return not opens or at == hunk.new_start


def _matches(target: Target, hunk: Hunk) -> tuple[list[int], list[int]]:
    """Where the text before the hunk is, and where the text after it. Where one holds the other, the longer counts."""
    old_size, new_size = len(hunk.before), len(hunk.after)
    pending = target.find(hunk.before)
    done = [at for at in target.find(hunk.after) if _is_whole_result(target, hunk, at)]
    both = set(pending) & set(done) if old_size == new_size else set()
    changed = {at for at in both if target.holds_exactly(hunk.after, at)}  # the hunk changes line endings only
    return (
        [
            p
            for p in pending
            if p not in changed
            and not any(d <= p and p + old_size <= d + new_size and old_size < new_size for d in done)
        ],
        [
            d
            for d in done
            if d not in both - changed
            and not any(p <= d and d + new_size <= p + old_size and new_size < old_size for p in pending)
        ],
    )


def _search(target: Target, hunk: Hunk, is_git: bool, drift: int) -> Placement:
    pending, done = _matches(target, hunk)
    ranks = {at: standing(target, hunk, at, is_git) for at in {*pending, *done}}
    best = max(ranks.values(), default=Standing.FOREIGN)
    if best == Standing.FOREIGN:
        return _stale(target, hunk, tuple(pending))
    pending, done = ([at for at in places if ranks[at] == best] for places in (pending, done))
    if hunk.leading > hunk.trailing and (last := len(target.lines) - len(hunk.before)) in pending:
        pending, done = [last], []  # short closing context means the end of the file
    elif hunk.old_start == 0 and hunk.leading < hunk.trailing and 0 in pending:
        pending, done = [0], []
    stated = hunk.old_start + drift
    if stated in done and stated not in pending:
        pending = []
    elif stated in pending and stated not in done:
        done = []
    if pending and len(pending) + len(done) > 1:
        return _ambiguous(target, pending, done)
    at = min(pending or done, key=lambda place: abs(place - stated))
    return _unique(target, hunk, Placement(State.APPLIES if pending else State.APPLIED, at), best, stated)


def _unique(target: Target, hunk: Hunk, found: Placement, rank: Standing, stated: int) -> Placement:
    at, is_pending = found.at, found.state == State.APPLIES
    is_far = abs(at - stated) >= len(hunk.before)
    if is_far and is_pending and is_edited_copy(target, hunk, stated) and standing(target, hunk, stated, False):
        stale = _stale(target, hunk, (at,), stated)
        return replace(stale, message=f"{stale.message}\nthe match at line {at + 1} is a look-alike")
    copies = near_copies(target, hunk, at) if at != stated else []
    nearer = min(copies, key=lambda place: abs(place - stated), default=at)
    if is_far and abs(nearer - stated) < abs(at - stated):
        message = f"it matches at line {at + 1}, but may have been cut from the like code at line {nearer + 1}"
        return Placement(State.AMBIGUOUS, at, f"{message}, which has changed", (at,) * is_pending)
    if is_pending and rank == Standing.RESEMBLING:
        return replace(found, message=f"the first line of its definition is no longer `{hunk.heading}`")
    if at == stated or not is_pending:
        return found
    is_identified = rank == Standing.EXACT and sum(is_heading_of(hunk.heading, line) for line in target.lines) <= 1
    if is_identified and not copies and not hunk.heading.startswith(("class ", "struct ", "namespace ")):
        return found
    return replace(found, message=f"moved from line {hunk.old_start + 1}")


def _where(target: Target, at: int) -> str:
    heading = heading_for(target.lines, at)
    return f"line {at + 1}" + (f" (under `{heading}`)" if heading else "")


def _ambiguous(target: Target, pending: list[int], done: list[int]) -> Placement:
    places = [f"  {_where(target, at)}{', already changed' if at in done else ''}" for at in sorted(pending + done)]
    message = "\n".join([f"it matches in {len(places)} places:", *places[:10]])
    return Placement(State.AMBIGUOUS, pending[0], message, tuple(pending))


def _stale(target: Target, hunk: Hunk, twins: tuple[int, ...], start: int | None = None) -> Placement:
    from patchkit.patching.diff.explain import difference, nearest_start

    if not hunk.before:
        return Placement(State.STALE, hunk.old_start, "it has no context, and this file is not the one it was cut from")
    notes = []
    if start is None:
        start = nearest_start(target.lines, hunk.before, hunk.heading, avoid=twins)
        if twins:
            notes.append(f"it was cut from `{hunk.heading}`, but matches only at {_where(target, twins[0])}")
            start = start if any(is_heading_of(hunk.heading, line) for line in target.lines) else None
    if start is not None:
        notes.append(difference(hunk.before, target.lines, start))
    at = start if start is not None else twins[0] if twins else hunk.old_start
    return Placement(State.STALE, at, "\n".join(notes) or "none of its lines is in the file")


def _settle_by_order(hunks: tuple[Hunk, ...], placements: list[Placement], target: Target) -> list[Placement]:
    """Within one definition hunks keep their order, which tells repeated context apart."""
    settled = list(placements)
    for number, (hunk, placed) in enumerate(zip(hunks, placements, strict=True)):
        if len(placed.rivals) < 2:
            continue
        alike = [index for index, other in enumerate(placements) if other.rivals == placed.rivals]
        homes = {heading_index(target.lines, at) for at in placed.rivals}
        is_one_home = len(homes) == 1 and bool(hunk.heading)
        rivals = list(placed.rivals)
        if len(alike) == len(rivals) and (is_one_home or all(hunks[index].lines == hunk.lines for index in alike)):
            rivals = [rivals[alike.index(number)]]
        elif is_one_home:
            for index, other in enumerate(placements):
                if not other.state.failed and heading_index(target.lines, other.at) in homes:
                    rivals = [at for at in rivals if (at > other.at) == (number > index)]
        if len(rivals) == 1:
            settled[number] = Placement(State.APPLIES, rivals[0])
    return settled


def _refuse_overlaps(hunks: tuple[Hunk, ...], placements: list[Placement]) -> list[Placement]:
    spans = sorted(
        (placed.at + hunk.leading, placed.at + len(hunk.before) - hunk.trailing, number)
        for number, (hunk, placed) in enumerate(zip(hunks, placements, strict=True))
        if placed.state == State.APPLIES
    )
    for (start, end, _), (next_start, next_end, number) in itertools.pairwise(spans):
        if next_start < end or (start, end) == (next_start, next_end):
            placements[number] = Placement(State.AMBIGUOUS, next_start, "another hunk changes the same lines")
    return placements
