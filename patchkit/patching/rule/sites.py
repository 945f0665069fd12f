"""For each action of a rule: the places where it is still to do, and those where it is done."""

from dataclasses import dataclass, field

from patchkit.patching.model import Edit
from patchkit.patching.rule import guard
from patchkit.patching.rule.pattern import Match, Pattern, fill, is_script
from patchkit.syntax import splice
from patchkit.syntax.c.masking import code_only, directives
from patchkit.syntax.c.tokens import Token, words
from patchkit.syntax.languages import is_c_file
from patchkit.syntax.splice import Splice


@dataclass(frozen=True)
class Site:
    offset: int
    is_done: bool
    splices: list[Splice] = field(default_factory=list)
    """What makes the edit; where it is done, what would undo it, if that can be told."""
    refusal: str = ""


@dataclass
class SiteFinder:
    edit: Edit
    text: str
    tokens: list[Token]
    macros: list[str]

    def __post_init__(self) -> None:
        self.script = is_script(self.edit.file)
        self.pattern = Pattern.of(self.edit.match, self.script)
        self.matches = list(self.pattern.find(self.text, self.tokens))

    def sites(self) -> list[Site]:
        return [site if site.is_done else self._unless_rebinding(site) for site in self._sites()]

    def _unless_rebinding(self, site: Site) -> Site:
        """An `if` without braces governs one statement: deleting that, or adding one beside it, changes which."""
        edit = self.edit
        moves_statements = (
            edit.match.rstrip().endswith(";")
            if edit.action == "delete"
            else edit.action.startswith("insert") and ";" in edit.text
        )
        if moves_statements and is_c_file(edit.file) and guard.is_unbraced_body(self.text, site.offset):
            return Site(
                site.offset, False, refusal="it is the unbraced body of another statement; use `replace`, with braces"
            )
        return site

    def _sites(self) -> list[Site]:
        if self.edit.action == "replace":
            return self._replacements()
        if self.edit.action == "delete":
            return [Site(m.start, False, [splice.removal(self.text, m.start, m.end)]) for m in self.matches]
        if self.edit.action == "guard":
            return [self._guard(match) for match in self.matches]
        return self._insertions()

    def _substitution(self, match: Match, template: str) -> Splice:
        indent = splice.indentation(self.text, match.start)
        lines = splice.as_lines(template.strip("\n"), indent, self.script).removeprefix(indent).removesuffix("\n")
        new = fill(lines, match.values, self.script)
        if not self.script and template.strip().rpartition("\n")[2].lstrip().startswith("#"):
            new += "" if splice.ends_line(self.text, match.end) or self._in_directive(match) else f"\n{indent}"
        return Splice(match.start, match.end, new)

    def _in_directive(self, match: Match) -> bool:
        return any(token.directive for token in self.tokens if token.start == match.start)

    def _replacements(self) -> list[Site]:
        outcome = Pattern.of(self.edit.text, self.script)
        results = list(outcome.find(self.text, self.tokens))

        def is_result(match: Match, result: Match) -> bool:
            """Where one text fits both patterns, the wider match decides, then the more literal pattern."""
            if (match.start, match.end) != (result.start, result.end):
                return result.holds(match)
            if outcome.words == self.pattern.words:  # the edit changes layout or comments only
                return self.text.startswith(self._substitution(match, self.edit.text).text, match.start)
            return outcome.literal_count > self.pattern.literal_count

        pending = [match for match in self.matches if not any(is_result(match, result) for result in results)]
        done = [result for result in results if not any(match.holds(result) for match in pending)]
        sites = [Site(match.start, False, [self._substitution(match, self.edit.text)]) for match in pending]
        return sites + [Site(result.start, True, [self._substitution(result, self.edit.match)]) for result in done]

    def _guard(self, match: Match) -> Site:
        try:
            start, end = guard.guarded_span(self.text, match.start, match.end, self.edit.around)
            if guard.is_guarded(self.text, start, self.macros):
                return Site(match.start, True, guard.unguard(self.text, start, end, self.macros))
            return Site(match.start, False, guard.guard(self.text, start, end, self.macros))
        except guard.CannotGuard as reason:
            return Site(match.start, False, refusal=f"it cannot be guarded: {reason}")

    def _insertion(self, match: Match, new: str) -> Splice:
        text = self.text
        lines = splice.as_lines(new, splice.indentation(text, match.start), self.script)
        needs_lines = "\n" in new or new.lstrip().startswith(("#", "//"))
        if self.edit.action == "insert_before":
            if needs_lines or splice.starts_line(text, match.start):
                return splice.lines_before(text, match.start, lines)
            return Splice(match.start, match.start, new.rstrip(" ") + " ")
        end = match.end
        if needs_lines and is_c_file(self.edit.file) and self._in_directive(match):
            end = next((d.end for d in directives(code_only(text)) if d.start <= match.start < d.end), end)
        elif text.startswith(";", end) and (needs_lines or new.rstrip().endswith((";", "}"))):
            end += 1  # a new statement goes after the whole of the matched one
        if needs_lines or splice.ends_line(text, end):
            return splice.lines_after(text, end, lines)
        return Splice(end, end, new if new[0] in " ,;" else " " + new)

    def _presence(self, match: Match, new: str, at: int) -> tuple[int, int] | None:
        """Where `new` already stands beside the insertion point, whatever its layout."""
        wanted = words(new, self.script)
        before = self.edit.action == "insert_before"
        if not wanted:  # only a comment
            comment, reach = new.strip(), len(new) * 2 + 200
            near = self.text[max(at - reach, 0) : at] if before else self.text[at : at + reach]
            squeezed, sought = "".join(near.split()), "".join(comment.split())
            return (at, at) if (squeezed.endswith(sought) if before else squeezed.startswith(sought)) else None
        if before:
            beside = [token for token in self.tokens if token.end <= match.start][-len(wanted) :]
        else:
            skip = 1 if self.text.startswith(";", match.end) and wanted[0] != ";" else 0
            beside = [token for token in self.tokens if token.start >= min(at, match.end + skip)]
            if self._in_directive(match):
                beside = [token for token in self.tokens if token.start >= at]
            beside = beside[: len(wanted)]
        return (beside[0].start, beside[-1].end) if [token.text for token in beside] == wanted else None

    def _insertions(self) -> list[Site]:
        sites, inserted = [], []
        for match in self.matches:
            new = fill(self.edit.text, match.values, self.script)
            insertion = self._insertion(match, new)
            span = self._presence(match, new, insertion.start)
            if span is None:
                sites.append(Site(match.start, False, [insertion]))
            else:
                inserted.append(span)
                sites.append(Site(match.start, True, [splice.removal(self.text, *span)] if span[0] < span[1] else []))
        # The inserted text may itself hold the anchor.
        return [site for site in sites if not any(start <= site.offset < end for start, end in inserted)]
