"""Works out what a rule does to a tree, without writing anything."""

from contextlib import suppress

from patchkit.ggml.layout import BACKEND_MACROS, hip_macro
from patchkit.patching.model import Action, Edit, Verdict
from patchkit.patching.rule import explain
from patchkit.patching.rule.matcher import TooManyWays
from patchkit.patching.rule.pattern import Pattern
from patchkit.patching.rule.regions import Region, regions_named
from patchkit.patching.rule.sites import Site, find_sites
from patchkit.results import HunkResult, State
from patchkit.support.trees import SYMLINK, Changes, Entry, Overlay, Tree
from patchkit.syntax.c.tokens import Token, line_number, tokenize
from patchkit.syntax.languages import language_of
from patchkit.syntax.splice import spliced


def apply_edits(edits: tuple[Edit, ...], tree: Tree) -> Verdict:
    verdict = _apply_in_turn(edits, tree)
    if not verdict.state.failed or len(edits) == 1:
        return verdict
    # A later edit may have rewritten the result of an earlier one. Undone and applied again, they lead back here.
    undone = undo_edits(edits, tree)
    again = _apply_in_turn(edits, Overlay(tree, undone))
    if again.state.failed or Overlay(tree, undone | again.changes).differences():
        return verdict
    return Verdict([HunkResult(result.file, result.line, State.APPLIED) for result in again.hunks])


def undo_edits(edits: tuple[Edit, ...], tree: Tree) -> Changes:
    """A best guess at the text before the rule. Only ever kept where applying the rule again confirms it."""
    work = Overlay(tree)
    for edit in reversed(edits):
        entry = work.get(edit.file)
        if entry is None or entry.mode == SYMLINK:
            continue
        text = entry.text
        with suppress(TooManyWays):  # applying it reports that
            done = [site for site in _sites(edit, text, _regions(edit, text), work) if site.is_done]
            if edit.count in (None, len(done)):
                work.changes[edit.file] = _edited(entry, done)
    return work.differences()


def _apply_in_turn(edits: tuple[Edit, ...], tree: Tree) -> Verdict:
    work = Overlay(tree)
    return Verdict([_apply_edit(edit, work) for edit in edits], work.changes)


def _apply_edit(edit: Edit, work: Overlay) -> HunkResult:
    entry = work.get(edit.file)
    if entry is None:
        return HunkResult(edit.file, 0, State.STALE, f"{edit.file} does not exist")
    if entry.mode == SYMLINK:
        return HunkResult(edit.file, 0, State.STALE, f"{edit.file} is a symbolic link")
    try:
        result, pending = _judge_edit(edit, entry.text, work)
    except TooManyWays as error:
        message = "the captures in `match` fit this text in too many ways; replace some with literal text"
        return HunkResult(edit.file, line_number(entry.text, error.offset), State.AMBIGUOUS, message)
    if result.state == State.APPLIES:
        work.changes[edit.file] = _edited(entry, pending)
    return result


def _judge_edit(edit: Edit, text: str, tree: Tree) -> tuple[HunkResult, list[Site]]:
    """The result, and the sites that are still to do."""
    regions = _regions(edit, text)
    if not regions:
        return explain.lost_definition(edit, text), []
    sites = _sites(edit, text, regions, tree)
    if sites:
        return _judge_sites(edit, text, sites), [site for site in sites if not site.is_done]
    if edit.action == Action.DELETE:
        return _judge_absence(edit, text, regions), []
    return explain.lost_match(edit, text, regions), []


def _judge_absence(edit: Edit, text: str, regions: list[Region]) -> HunkResult:
    """For a deletion with no match. In a script, a string often holds code or flags, so it is looked into."""
    language = language_of(edit.file)
    if language.has_hash_comments:
        pattern = Pattern.of(edit.match, language)
        for token in _tokens(edit, text, regions):
            if token.text[0] in "\"'" and any(pattern.find(text, tokenize(text, token.start + 1, token.end, language))):
                message = "the text to delete is inside a string; `replace` the whole string"
                return HunkResult(edit.file, line_number(text, token.start), State.STALE, message)
    return HunkResult(edit.file, 0, State.APPLIED, "the text to delete is not there")


def _judge_sites(edit: Edit, text: str, sites: list[Site]) -> HunkResult:
    pending = [site for site in sites if not site.is_done]
    line = line_number(text, (pending or sites)[0].offset)
    wanted = edit.count or len(pending)
    if not pending and len(sites) >= wanted:
        return HunkResult(edit.file, line, State.APPLIED)
    # The count may be met by the pending sites alone, or together with those that are done.
    if wanted not in (len(pending), len(sites)):
        state = State.AMBIGUOUS if len(pending) > wanted else State.STALE
        message = explain.list_places(edit, text, [site.offset for site in pending], wanted)
        return HunkResult(edit.file, line, state, message)
    refused = [site for site in pending if site.refusal]
    if refused:
        return HunkResult(edit.file, line_number(text, refused[0].offset), State.STALE, refused[0].refusal)
    return HunkResult(edit.file, line, State.APPLIES)


def _regions(edit: Edit, text: str) -> list[Region]:
    if edit.within is None:
        return [Region(edit.file, 0, 0, len(text))]
    return regions_named(text, edit.within, language_of(edit.file))


def _tokens(edit: Edit, text: str, regions: list[Region]) -> list[Token]:
    tokens = []
    for region in regions:
        tokens += tokenize(text, region.start, region.end, language_of(edit.file))
    return tokens


def _sites(edit: Edit, text: str, regions: list[Region], tree: Tree) -> list[Site]:
    macros = [_macro(backend, tree) for backend in edit.unless]
    return find_sites(edit, text, _tokens(edit, text, regions), macros)


def _macro(backend: str, tree: Tree) -> str:
    if backend == "hip":
        return hip_macro(tree)  # forks spell it in more than one way
    return BACKEND_MACROS[backend][0]


def _edited(entry: Entry, sites: list[Site]) -> Entry:
    return entry.with_text(spliced(entry.text, [splice for site in sites for splice in site.splices]))
