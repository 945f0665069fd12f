"""Generator expressions. A few are known to hold or to fail in a release build of HIP code; the rest are doubts."""

import re
from collections.abc import Iterable

from patchkit.syntax.cmake.variables import PERHAPS, UNKNOWN, bare

_HOLDS = re.compile(r"\$<(?:BUILD_INTERFACE|\$<CONFIG:Release>|\$<COMPILE_LANGUAGE:[\w,]*\bHIP\b[\w,]*>):(.*)>", re.S)
_FAILS = re.compile(
    r"\$<(?:INSTALL_INTERFACE|TARGET_OBJECTS|\$<CONFIG:Debug>|\$<COMPILE_LANGUAGE:(?:C|CUDA|ASM)>):.*>", re.S
)
# These only choose among their own words. Any other may compute a new one.
_CHOOSES = re.compile(r"|IF|BOOL|AND|OR|NOT|CONFIG|COMPILE_LANG\w+|\w+_ID|\w*EQUAL|\w*VERSION\w*|\w+_INTERFACE")
_OPENING = re.compile(r"\$<(\w*)")


def _items(text: str) -> list[str]:
    """A list inside an expression belongs to it."""
    items = [""]
    for piece in text.split(";"):
        if items[-1].count("$<") > items[-1].count(">"):
            items[-1] += f";{piece}"
        else:
            items.append(piece)
    return [item for item in items if item]


def evaluated(words: Iterable[str]) -> list[str]:
    """What an expression may give is marked PERHAPS, or is UNKNOWN."""
    plain: list[str] = []
    for item in _items(";".join(words)):
        if "$<" not in item:
            plain.append(item)
        elif holding := _HOLDS.fullmatch(item):
            plain += evaluated([holding[1]])
        elif not _FAILS.fullmatch(bare(item)):
            plain += _possible_words(bare(item))
    return plain


def _possible_words(expression: str) -> list[str]:
    is_part_of_a_word = not (expression.startswith("$<") and expression.endswith(">"))
    if is_part_of_a_word:
        return [expression.partition("$<")[0] + UNKNOWN]
    if not all(map(_CHOOSES.fullmatch, _OPENING.findall(expression))):
        return [UNKNOWN]
    outcome = re.sub(r"\$<(?!IF:|\$)[^<>]*>", "", expression)  # without the innermost tests
    return [PERHAPS + word for word in re.split(r"\$<\w*:?|>:?|[;,]|^:", outcome) if word.strip(":")]
