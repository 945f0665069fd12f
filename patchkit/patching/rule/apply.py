"""Works out what a rule does to a tree, without writing anything."""

import re
from difflib import SequenceMatcher, get_close_matches
from functools import lru_cache

from patchkit.ggml.layout import BACKEND_MACROS, hip_macro
from patchkit.patching.headings import defined_name
from patchkit.patching.model import Edit, Verdict
from patchkit.patching.rule.pattern import Pattern, is_script
from patchkit.patching.rule.sites import Site, SiteFinder
from patchkit.results import HunkResult, State
from patchkit.support.files import split_lines
from patchkit.support.trees import SYMLINK, Changes, Overlay, Tree
from patchkit.syntax.c.definitions import definitions, enclosing, named
from patchkit.syntax.c.tokens import Token, line_end, line_number, line_start, tokenize
from patchkit.syntax.splice import spliced


def apply_edits(edits: tuple[Edit, ...], tree: Tree) -> Verdict:
    work = Overlay(tree)
    results = [_apply_edit(edit, work) for edit in edits]
    if any(result.state.failed for result in results) and len(edits) > 1:
        # A later edit may have rewritten the result of an earlier one.
        undone = Overlay(tree, undo_edits(edits, tree))
        again = Overlay(undone)
        replayed = [_apply_edit(edit, again) for edit in edits]
        if (
            not any(result.state.failed for result in replayed)
            and not Overlay(tree, undone.changes | again.changes).differences()
        ):
            return Verdict([HunkResult(result.file, result.line, State.APPLIED) for result in replayed])
    return Verdict(results, work.changes)


def undo_edits(edits: tuple[Edit, ...], tree: Tree) -> Changes:
    """A best guess at the text before the rule. Only ever kept where applying the rule again confirms it."""
    work = Overlay(tree)
    for edit in reversed(edits):
        entry = work.get(edit.file)
        if entry and entry.mode != SYMLINK:
            done = [site for site in _sites(edit, entry.text, work) if site.is_done]
            if edit.count in (None, len(done)):
                work.changes[edit.file] = entry.with_text(
                    spliced(entry.text, [s for site in done for s in site.splices])
                )
    return work.differences()


def _regions(edit: Edit, text: str) -> list[tuple[int, int]]:
    if edit.within is None:
        return [(0, len(text))]
    if not is_script(edit.file):
        spans = [(found.start, found.end) for found in named(text, edit.within)]
        return [(a, b) for a, b in spans if not any(c <= a and b <= d and (c, d) != (a, b) for c, d in spans)]
    return _script_regions(text, edit.within)


def _script_regions(text: str, name: str) -> list[tuple[int, int]]:
    """A script's definition ends at the next line that is indented no deeper."""
    regions = []
    for line in re.finditer(rf"(?m)^([ \t]*)(.*{re.escape(name)}.*)", text):
        if defined_name(line[2], is_c=False) == name:
            closing = re.compile(rf"(?m)^[ \t]{{0,{len(line[1])}}}[^\s#)]").search(text, line.end())
            regions.append((line.start(), closing.start() if closing else len(text)))
    return regions


def _tokens(edit: Edit, text: str) -> list[Token]:
    return [token for start, end in _regions(edit, text) for token in tokenize(text, start, end, is_script(edit.file))]


def _sites(edit: Edit, text: str, tree: Tree) -> list[Site]:
    macros = [hip_macro(tree) if name == "hip" else BACKEND_MACROS[name][0] for name in edit.unless]
    return SiteFinder(edit, text, _tokens(edit, text), macros).sites()


def _apply_edit(edit: Edit, work: Overlay) -> HunkResult:
    entry = work.get(edit.file)
    if entry is None or entry.mode == SYMLINK:
        return HunkResult(
            edit.file, 0, State.STALE, f"{edit.file} {'is a symbolic link' if entry else 'does not exist'}"
        )
    text = entry.text
    if not _regions(edit, text):
        return _lost_definition(edit, text)
    sites = _sites(edit, text, work)
    pending, done = [site for site in sites if not site.is_done], [site for site in sites if site.is_done]
    line = line_number(text, (pending or done)[0].offset) if sites else 0
    wanted = edit.count or len(pending) or 1
    if not pending and (len(done) >= wanted or edit.action == "delete"):
        return HunkResult(edit.file, line, State.APPLIED, "" if done else "the text to delete is not there")
    if not sites:
        return _nearest(edit, text)
    if len(pending) > wanted or wanted not in (len(pending), len(sites)):
        state = State.AMBIGUOUS if len(pending) > wanted else State.STALE
        places = [f"  {_where(text, site.offset)}" for site in pending[:10]]
        title = f"`{edit.match.strip()}` matches in {len(pending)} places, not {wanted}:"
        return HunkResult(edit.file, line, state, "\n".join([title, *places]))
    for site in pending:
        if site.refusal:
            return HunkResult(edit.file, line_number(text, site.offset), State.STALE, site.refusal)
    work.changes[edit.file] = entry.with_text(spliced(text, [s for site in pending for s in site.splices]))
    return HunkResult(edit.file, line, State.APPLIES)


def _where(text: str, offset: int) -> str:
    around = enclosing(text, offset)
    return f"line {line_number(text, offset)}" + (f" in {around[-1].name}" if around else "")


# A failed series is planned twice, and this reads the whole file.
@lru_cache(maxsize=8)
def _lost_definition(edit: Edit, text: str) -> HunkResult:
    script = is_script(edit.file)
    offsets = [match.start for match in Pattern.of(edit.match, script).find(text, tokenize(text, script=script))][:3]
    notes = [f"`{edit.match.strip()}` matches at {_where(text, offset)}" for offset in offsets]
    by_name = {found.bare_name: found for found in definitions(text)}
    for name in [] if offsets else get_close_matches(edit.within or "", by_name, n=1):
        offsets.append(by_name[name].name_at)
        notes.append(f"the nearest name is {name}, at line {line_number(text, offsets[0])}")
    message = "\n".join([f"there is no definition named {edit.within}", *notes])
    return HunkResult(edit.file, line_number(text, offsets[0]) if offsets else 0, State.STALE, message)


def _nearest(edit: Edit, text: str) -> HunkResult:
    sought = " ".join(re.sub(r"\$\w+", "", edit.match).split())
    matcher = SequenceMatcher(None, "", sought, autojunk=False)
    clues = {word[:5] for word in re.findall(r"\w{3,}", sought)}
    best, best_score = None, 3.0
    for start, end in _regions(edit, text):
        offset = line_start(text, start)
        for line in split_lines(text[offset:end]):
            if any(clue in line for clue in clues):
                matcher.set_seq1(line.strip()[:300])
                score = sum(block.size for block in matcher.get_matching_blocks() if block.size > 2) + matcher.ratio()
                best, best_score = (offset, score) if score > best_score else (best, best_score)
            offset += len(line)
    message = f"`{edit.match.strip()}` is not in {edit.within or 'the file'}"
    if best is None:
        return HunkResult(edit.file, 0, State.STALE, message)
    number = line_number(text, best)
    found = text[best : line_end(text, best)].strip()[:200]
    rows = f"the nearest text differs:\n  expected | {' '.join(edit.match.split())}\n  {number:>8} | {found}"
    return HunkResult(edit.file, number, State.STALE, f"{message}\n{rows}")
