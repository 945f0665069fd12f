"""For each action of a rule: the places where it is still to do, and those where it is done."""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass, field
from operator import attrgetter

from patchkit.patching.model import Action, Edit
from patchkit.patching.rule import guard
from patchkit.patching.rule.pattern import Match, Pattern, fill
from patchkit.syntax import splice
from patchkit.syntax.c.masking import code_only, directives
from patchkit.syntax.c.tokens import Token, words
from patchkit.syntax.languages import Language, language_of
from patchkit.syntax.splice import Splice

# Room for the indentation of a comment that is looked for beside a match.
_LAYOUT_SLACK = 200
_UNBRACED = "it is the unbraced body of another statement; use `replace`, with braces"


@dataclass(frozen=True)
class Site:
    offset: int
    is_done: bool = False
    splices: list[Splice] = field(default_factory=list)
    """What makes the edit; where it is done, what would undo it, if that can be told."""
    refusal: str = ""


class _Matched:
    """An edit, and where its pattern matches in a file."""

    def __init__(self, edit: Edit, text: str, tokens: list[Token]) -> None:
        self.edit = edit
        self.text = text
        self.tokens = tokens
        self.language = language_of(edit.file)
        self.pattern = Pattern.of(edit.match, self.language)
        self.matches = list(self.pattern.find(text, tokens))

    def token_from(self, offset: int) -> int:
        """The index of the first token that starts there or later."""
        return bisect_left(self.tokens, offset, key=attrgetter("start"))

    def is_in_directive(self, match: Match) -> bool:
        return bool(self.tokens[self.token_from(match.start)].directive)


def find_sites(edit: Edit, text: str, tokens: list[Token], macros: list[str]) -> list[Site]:
    """`macros` are those of the back ends that a guard keeps out."""
    matched = _Matched(edit, text, tokens)
    match edit.action:
        case Action.REPLACE:
            return _replacements(matched)
        case Action.GUARD:
            return [_guard(matched, found, macros) for found in matched.matches]
        case Action.DELETE:
            sites = [Site(one.start, splices=[splice.removal(text, one.start, one.end)]) for one in matched.matches]
            moves_statements = edit.match.rstrip().endswith(";")
        case _:
            sites = _insertions(matched)
            moves_statements = ";" in edit.text
    if moves_statements and matched.language is Language.C:
        return [_unless_unbraced(site, text) for site in sites]
    return sites


def _unless_unbraced(site: Site, text: str) -> Site:
    """An `if` without braces governs one statement: deleting that, or adding one beside it, changes which."""
    if not site.is_done and guard.is_unbraced_body(text, site.offset):
        return Site(site.offset, refusal=_UNBRACED)
    return site


def _guard(matched: _Matched, match: Match, macros: list[str]) -> Site:
    text = matched.text
    try:
        start, end = guard.guarded_span(text, match.start, match.end, matched.edit.around)
        if guard.is_guarded(text, start, macros):
            return Site(match.start, is_done=True, splices=guard.unguard(text, start, end, macros))
        return Site(match.start, splices=guard.guard(text, start, end, macros))
    except guard.CannotGuard as reason:
        return Site(match.start, refusal=f"it cannot be guarded: {reason}")


def _replacements(matched: _Matched) -> list[Site]:
    edit = matched.edit
    outcome = Pattern.of(edit.text, matched.language)
    results = list(outcome.find(matched.text, matched.tokens))
    pending = [match for match in matched.matches if not _is_result(matched, outcome, match, results)]
    sites = [Site(match.start, splices=[_substitution(matched, match, edit.text)]) for match in pending]
    for result in results:
        if _holder(pending, result) is None:
            sites.append(Site(result.start, is_done=True, splices=[_substitution(matched, result, edit.match)]))
    return sites


def _holder(matches: list[Match], inner: Match) -> Match | None:
    """The one of `matches`, which do not overlap, that holds `inner`."""
    count = bisect_right(matches, inner.start, key=attrgetter("start"))
    if count and matches[count - 1].holds(inner):
        return matches[count - 1]
    return None


def _is_result(matched: _Matched, outcome: Pattern, match: Match, results: list[Match]) -> bool:
    """Where one text fits both patterns, the wider match decides, then the more literal pattern."""
    result = _holder(results, match)
    if result is None:
        return False
    if not match.holds(result):
        return True
    if outcome.words == matched.pattern.words:  # the edit changes layout or comments only
        return matched.text.startswith(_substitution(matched, match, matched.edit.text).text, match.start)
    return outcome.literal_count > matched.pattern.literal_count


def _substitution(matched: _Matched, match: Match, template: str) -> Splice:
    text, language = matched.text, matched.language
    indent = splice.indentation(text, match.start)
    lines = splice.as_lines(template.strip("\n"), indent, language)
    new = fill(lines.removeprefix(indent).removesuffix("\n"), match.values, language)
    last_line = template.strip().rpartition("\n")[2]
    ends_with_directive = language is Language.C and last_line.lstrip().startswith("#")
    if ends_with_directive and not splice.ends_line(text, match.end) and not matched.is_in_directive(match):
        new += f"\n{indent}"  # or the rest of the line would become part of the directive
    return Splice(match.start, match.end, new)


def _insertions(matched: _Matched) -> list[Site]:
    sites = []
    inserted: list[range] = []
    for match in matched.matches:
        new = fill(matched.edit.text, match.values, matched.language)
        insertion = _insertion(matched, match, new)
        present = _presence(matched, match, new, insertion.start)
        if present is None:
            sites.append(Site(match.start, splices=[insertion]))
        elif present:
            inserted.append(present)
            undoing = splice.removal(matched.text, present.start, present.stop)
            sites.append(Site(match.start, is_done=True, splices=[undoing]))
        else:
            sites.append(Site(match.start, is_done=True))
    # The inserted text may itself hold the anchor.
    inside = {offset for span in inserted for offset in span}
    return [site for site in sites if site.offset not in inside]


def _insertion(matched: _Matched, match: Match, new: str) -> Splice:
    text, language = matched.text, matched.language
    lines = splice.as_lines(new, splice.indentation(text, match.start), language)
    needs_lines = "\n" in new or new.lstrip().startswith(("#", "//"))
    if matched.edit.action == Action.INSERT_BEFORE:
        if needs_lines or splice.starts_line(text, match.start):
            return splice.lines_before(text, match.start, lines)
        return Splice(match.start, match.start, new.rstrip(" ") + " ")

    end = match.end
    if needs_lines and language is Language.C and matched.is_in_directive(match):
        end = _end_of_directive(text, match)
    elif text.startswith(";", end) and (needs_lines or new.rstrip().endswith((";", "}"))):
        end += 1  # a new statement goes after the whole of the matched one
    if needs_lines or splice.ends_line(text, end, language):
        return splice.lines_after(text, end, lines, language)
    if not new.startswith((" ", ",", ";")):
        new = " " + new
    return Splice(end, end, new)


def _end_of_directive(text: str, match: Match) -> int:
    for directive in directives(code_only(text)):
        if directive.start <= match.start < directive.end:
            return directive.end
    return match.end


def _presence(matched: _Matched, match: Match, new: str, at: int) -> range | None:
    """The offsets at which `new` already stands beside the insertion point `at`, whatever its layout."""
    wanted = words(new, matched.language)
    if not wanted:
        # A comment has no tokens, and so no span that is known.
        return range(0) if _has_comment(matched, new, at) else None
    if matched.edit.action == Action.INSERT_BEFORE:
        end = matched.token_from(match.start)
        beside = matched.tokens[max(end - len(wanted), 0) : end]
    else:
        start = matched.token_from(_after_match(matched, match, wanted[0], at))
        beside = matched.tokens[start : start + len(wanted)]
    if [token.text for token in beside] != wanted:
        return None
    return range(beside[0].start, beside[-1].end)


def _after_match(matched: _Matched, match: Match, first_word: str, at: int) -> int:
    """Where text that was inserted after the match would start."""
    if matched.is_in_directive(match):
        return at
    if matched.text.startswith(";", match.end) and first_word != ";":
        return min(at, match.end + 1)
    return min(at, match.end)


def _has_comment(matched: _Matched, comment: str, at: int) -> bool:
    reach = 2 * len(comment) + _LAYOUT_SLACK
    sought = "".join(comment.split())
    if matched.edit.action == Action.INSERT_BEFORE:
        return "".join(matched.text[max(at - reach, 0) : at].split()).endswith(sought)
    return "".join(matched.text[at : at + reach].split()).startswith(sought)
