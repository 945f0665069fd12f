"""Words the reason why an edit has no place."""

import re
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from patchkit.patching.model import Edit
from patchkit.patching.rule.pattern import Pattern
from patchkit.patching.rule.regions import Region, all_regions
from patchkit.results import HunkResult, State
from patchkit.support.files import split_lines
from patchkit.syntax.c.tokens import line_end, line_number, line_start, tokenize
from patchkit.syntax.languages import language_of

# What fits a terminal beside the other results.
_MOST_PLACES = 10
_MOST_PLACES_OUTSIDE = 3
_WIDEST_ROW = 200
# Only lines that share the start of a word with the pattern are compared, and only their first characters.
_CLUE_LENGTH = 5
_MOST_COMPARED = 300
# Fewer characters in a row are alike by chance.
_SHORTEST_RUN = 3


def list_places(edit: Edit, text: str, offsets: list[int], wanted: int) -> str:
    rows = [f"`{edit.match.strip()}` matches in {len(offsets)} places, not {wanted}:"]
    rows += [f"  {_where(edit, text, offset)}" for offset in offsets[:_MOST_PLACES]]
    return "\n".join(rows)


def _where(edit: Edit, text: str, offset: int) -> str:
    place = f"line {line_number(text, offset)}"
    around = [region for region in all_regions(text, language_of(edit.file)) if region.start <= offset < region.end]
    if around:
        return f"{place} in {around[-1].name}"
    return place


# A failed series is planned twice, and this reads the whole file.
@lru_cache(maxsize=8)
def lost_definition(edit: Edit, text: str) -> HunkResult:
    """For an edit whose `within` names nothing in the file."""
    language = language_of(edit.file)
    rows = [f"there is no definition named {edit.within}"]
    matches = Pattern.of(edit.match, language).find(text, tokenize(text, language=language))
    offsets = [match.start for match in matches][:_MOST_PLACES_OUTSIDE]
    if offsets:
        rows += [f"`{edit.match.strip()}` matches at {_where(edit, text, offset)}" for offset in offsets]
        return HunkResult(edit.file, line_number(text, offsets[0]), State.STALE, "\n".join(rows))

    by_name = {region.name.rpartition("::")[2]: region for region in all_regions(text, language)}
    close = get_close_matches(edit.within or "", by_name, n=1)
    line = 0
    if close:
        line = line_number(text, by_name[close[0]].name_at)
        rows.append(f"the nearest name is {close[0]}, at line {line}")
    return HunkResult(edit.file, line, State.STALE, "\n".join(rows))


def lost_match(edit: Edit, text: str, regions: list[Region]) -> HunkResult:
    message = f"`{edit.match.strip()}` is not in {edit.within or 'the file'}"
    offset = _nearest_line(edit, text, regions)
    if offset is None:
        return HunkResult(edit.file, 0, State.STALE, message)
    number = line_number(text, offset)
    found = text[offset : line_end(text, offset)].strip()[:_WIDEST_ROW]
    rows = [message, "the nearest text differs:", f"  expected | {' '.join(edit.match.split())}"]
    rows.append(f"  {number:>8} | {found}")
    return HunkResult(edit.file, number, State.STALE, "\n".join(rows))


def _nearest_line(edit: Edit, text: str, regions: list[Region]) -> int | None:
    """The offset of the line that has the most characters in common with the pattern."""
    sought = " ".join(re.sub(r"\$\w+", "", edit.match).split())
    matcher = SequenceMatcher(None, "", sought[:_MOST_COMPARED], autojunk=False)
    clues = {word[:_CLUE_LENGTH] for word in re.findall(r"\w+", sought) if len(word) >= _SHORTEST_RUN}
    nearest = None
    best_score = float(_SHORTEST_RUN)
    for region in regions:
        offset = line_start(text, region.start)
        for line in split_lines(text[offset : region.end]):
            if any(clue in line for clue in clues):
                matcher.set_seq1(line.strip()[:_MOST_COMPARED])
                runs = [block.size for block in matcher.get_matching_blocks() if block.size >= _SHORTEST_RUN]
                score = sum(runs) + matcher.ratio()  # the ratio only breaks ties
                if score > best_score:
                    nearest, best_score = offset, score
            offset += len(line)
    return nearest
