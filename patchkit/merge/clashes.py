"""Changes that merge as text, and yet cannot both stand. Each check gives its reason, or None."""

import re
from collections.abc import Collection, Iterator
from dataclasses import dataclass

from patchkit.merge import text
from patchkit.merge.document import Document, Scope
from patchkit.merge.hunk import Hunk, Placement
from patchkit.merge.moves import Moves
from patchkit.results import State
from patchkit.syntax.languages import is_c_file

# Two sides write one long line alike by chance, as both follow the code around them; but hardly most of several.
_DISTINCTIVE_LENGTH = 20
_FEWEST_LINES = 2
_MOST_OF_THEM = 2 / 3
_NOT_A_TYPE = r"(?!(?:return|else|delete|goto|throw|new|case|using|typedef|extern|struct|class|enum|union)\b)"
_TYPE = r"(?:[A-Za-z_][\w:]*(?:<[^;=()]*>)?[\s*&]+)+"
_VARIABLE = re.compile(rf"\s*{_NOT_A_TYPE}{_TYPE}(?P<name>[A-Za-z_]\w*)\s*(?:\[[^\]]*\]\s*)*(?:=[^=]|;)")
_PARAMETER = re.compile(r"[\w>][\s*&]+([A-Za-z_]\w*)\s*[,)]")
_CASE = re.compile(r"\s*case\s+(?P<name>\w+(?:::\w+)*)\s*:")
_MACRO = re.compile(r"\s*#\s*define\s+(?P<name>\w+)")
_ENUMERATOR = re.compile(r"\s*(?P<name>[A-Za-z_]\w*)\s*(?:=[^;]*)?,\s*$")
_ENUM_VALUE = re.compile(r"\s*[A-Za-z_]\w*\s*=\s*(?P<name>\d\w*)\s*,\s*$")
_STRING = re.compile(r'"(?:[^"\\\n]|\\.)*"')
_SHORTEST_STRING = 10
_CONDITIONAL = re.compile(r"\s*#\s*(if|endif)")
_CLAIMS = {
    Scope.FILE: (_MACRO, _VARIABLE),
    Scope.FUNCTION: (_MACRO, _VARIABLE, _CASE),
    Scope.TYPE: (_MACRO, _VARIABLE, _ENUMERATOR, _ENUM_VALUE),
    Scope.TABLE: (),
}


@dataclass(frozen=True)
class Clashes:
    ours: Document
    moves: Moves
    patch_lines: Collection[str]
    """All that the patch adds, in any file."""

    def reason(self, placement: Placement) -> str | None:
        if placement.is_absorbed:
            return None
        checks = [self._loses_an_edit, self._is_another_version, self._adds_same_text]
        if is_c_file(placement.file.path):
            checks += [self._declares_twice, self._defines_twice, self._uses_removed_name, self._removes_used_name]
            checks.append(self._encloses_an_edit)
        for check in checks:
            found = check(placement)
            if found:
                return found
        return None

    def _loses_an_edit(self, placement: Placement) -> str | None:
        """A patch that deletes a line here and adds it there moves it, and would leave upstream's edit behind."""
        if not placement.hunk.is_deletion:
            return None
        theirs = [text.tokens([line]) for line in placement.file.lines[placement.start : placement.end]]
        for line in placement.hunk.removed:
            words = text.tokens([line])
            if not words or words in theirs:
                continue
            longest = max(words, key=len)
            candidates = (text.tokens([added]) for added in self.patch_lines if longest in added)
            if any(text.likeness(words, added) >= text.ALIKE for added in candidates):
                return "upstream edited lines that the patch moves"
        return None

    def _is_another_version(self, placement: Placement) -> str | None:
        """Upstream has gained most of the hunk's new lines, but not as they stand in the patch."""
        hunk, theirs = placement.hunk, placement.file
        added = {text.squeeze(line) for line in placement.lines if len(line.strip()) >= _DISTINCTIVE_LENGTH}
        if len(added) < _FEWEST_LINES:
            return None
        span = theirs.span_around(placement.start, placement.end)
        shared = added.intersection(theirs.squeezed_in(span))
        if len(shared) < _FEWEST_LINES:
            return None
        replaced = theirs.squeezed[placement.start : placement.end]
        new = {line for line in added if line not in hunk.base.counts}.difference(replaced)
        shared &= new
        if len(shared) < max(_FEWEST_LINES, _MOST_OF_THEM * len(new)) or theirs.find_code(hunk.added, span):
            return None
        line = min(theirs.squeezed.index(line, span.start) for line in shared)
        return f"upstream has added much the same lines, near line {line + 1}"

    def _adds_same_text(self, placement: Placement) -> str | None:
        """Two insertions at one spot that bring the same new string, such as an option's name, do the same thing."""
        hunk, theirs = placement.hunk, placement.file
        if not hunk.is_insertion:
            return None
        reach = 2 * len(placement.lines)
        nearby = "".join(theirs.lines[max(placement.start - reach, 0) : placement.end + reach])
        for string in _STRING.findall("".join(placement.lines)):
            if len(string) < _SHORTEST_STRING or string not in nearby:
                continue
            if string in self.ours.text and string not in hunk.base.text:
                return f"upstream has added {string} too"
        return None

    def _encloses_an_edit(self, placement: Placement) -> str | None:
        """The patch has judged the old lines fit for one branch only. Nobody has judged the new ones."""
        hunk, theirs = placement.hunk, placement.file
        depth = sum(map(_opens, hunk.added))
        if placement.state != State.MERGED or depth <= 0:
            return None
        span = theirs.span_around(placement.start, placement.end)
        kept = set(theirs.squeezed[placement.start : span.stop])
        for line in self.ours.lines[hunk.our_end :]:
            depth += _opens(line)
            if depth <= 0:
                return None
            code = text.squeeze(line)
            if code and code in hunk.base.counts and code not in kept:
                return "upstream changed lines that the patch puts under an #if"
        return None

    def _declares_twice(self, placement: Placement) -> str | None:
        """Both sides add the same `case`, macro, variable, enumerator or enumerator's value to one block."""
        theirs, base = placement.file, placement.hunk.base
        span = theirs.span_around(placement.start, placement.end)
        patterns = _CLAIMS[theirs.scope_of(placement.start, placement.end)]
        for pattern, name in _claims(placement.lines, patterns, theirs.path):
            for line in theirs.lines_with(name, span):
                other = pattern.match(text.code_of([theirs.lines[line]], theirs.path))
                if not other or other["name"] != name or placement.start <= line < placement.end:
                    continue
                is_new = theirs.counts[theirs.squeezed[line]] > base.counts[theirs.squeezed[line]]
                if is_new and _is_same_block(placement, line):
                    return f"upstream has added {name} too, at line {line + 1}"
        return None

    def _defines_twice(self, placement: Placement) -> str | None:
        hunk, theirs = placement.hunk, placement.file
        if "{" not in "".join(hunk.added) or theirs.scope_of(placement.start, placement.end) is Scope.FUNCTION:
            return None
        for region in self.ours.regions_within(hunk.our_start, hunk.our_end):
            for other in theirs.regions_named(region.name):
                if not hunk.base.regions_named(region.name) and _is_same_block(placement, other.start):
                    return f"upstream has added {region.name} too, at line {other.start + 1}"
        return None

    def _uses_removed_name(self, placement: Placement) -> str | None:
        hunk, theirs = placement.hunk, placement.file
        is_around = theirs.search_in(theirs.span_around(placement.start, placement.end))
        for name in sorted(text.names([text.code_of(placement.lines, theirs.path)])):
            # Another function's variable of that name does not help.
            if is_around(name) or not (_is_local(name, hunk) or self._is_gone_everywhere(name, placement)):
                continue
            # The patch may declare it itself, in a line of its own or in one that it rewrites.
            own_lines = [line for line in self.patch_lines if name in line]
            if not _has_variable(own_lines, name) and name not in _PARAMETER.findall("".join(own_lines)):
                return f"upstream removed or renamed {name}, which these lines use"
        return None

    def _is_gone_everywhere(self, name: str, placement: Placement) -> bool:
        base = placement.hunk.base
        if not base.mentions(name) or placement.file.mentions(name):
            return False
        return bool(base.regions_named(name)) and not self.moves.files_with(base, name)

    def _removes_used_name(self, placement: Placement) -> str | None:
        hunk, theirs = placement.hunk, placement.file
        if hunk.is_insertion:
            return None
        declared = {name for _, name in _claims(hunk.removed, (_MACRO, _VARIABLE), theirs.path)}
        declared |= {region.name for region in hunk.base.regions_within(hunk.start, hunk.end)}
        was, now = hunk.base.span_around(hunk.start, hunk.start), theirs.span_around(placement.start, placement.start)
        for name in sorted(declared):
            if any(name in line for line in self.patch_lines):
                continue
            has_new_use = _uses(theirs, now, name) > _uses(hunk.base, was, name)
            if has_new_use and not _uses(self.ours, self.ours.span, name):
                return f"upstream has a new use of {name}, which the patch removes"
        return None


def _claims(
    lines: list[str], patterns: tuple[re.Pattern[str], ...], path: str
) -> Iterator[tuple[re.Pattern[str], str]]:
    """What the lines declare in the block that they start in, and not in one of their own."""
    depth = text.BALANCED
    for line in text.code_of(lines, path).split("\n"):
        if min(depth) < 0:
            return
        for pattern in patterns:
            found = pattern.match(line)
            if found and depth == text.BALANCED:
                yield pattern, found["name"]
        depth = depth.plus(text.nesting_of_line(line, path))


def _opens(line: str) -> int:
    """1 for an #if, and -1 for an #endif."""
    found = _CONDITIONAL.match(line)
    if found is None:
        return 0
    return 1 if found[1] == "if" else -1


def _has_variable(lines: list[str], name: str) -> bool:
    matches = (_VARIABLE.match(line) for line in lines if name in line)
    return any(found and found["name"] == name for found in matches)


def _is_local(name: str, hunk: Hunk) -> bool:
    """A parameter of the function around the hunk, or a variable that it declares above it."""
    region = hunk.region
    if region is None or region.scope is not Scope.FUNCTION:
        return False
    above = hunk.base.lines[region.start : hunk.end]
    code = "".join(above)
    return name in code and (name in _PARAMETER.findall(code.partition("{")[0]) or _has_variable(above, name))


def _uses(file: Document, span: range, name: str) -> int:
    mentions = [file.lines[line] for line in file.lines_with(name, span)]
    return text.meaning(mentions, file.path).count(name)


def _is_same_block(placement: Placement, line: int) -> bool:
    first, last = sorted((placement.start, line))
    return text.is_one_block(placement.file.lines[first:last], placement.file.path)
