"""Whether the preprocessor's `##` can make a name that no text spells out."""

import re
from collections.abc import Collection, Iterator, Sequence

from patchkit.syntax.c.expressions import Macro

_PASTED = re.compile(r"\b\w++(?:[\s\\]*##[\s\\]*\w+)+")
_MOST_ARGUMENTS = 2  # the ways to cut a name into more are too many to try


def can_paste(macro: Macro, name: str, texts: Collection[str]) -> bool:
    """The arguments that it would take must stand side by side in one of `texts`."""
    for chain in _PASTED.findall(macro.body or ""):
        parts, parameters = re.findall(r"\w+", chain), macro.parameters or ()
        if sum(part in parameters for part in parts) > _MOST_ARGUMENTS:
            continue
        ways = [way for way in _ways(parts, parameters, name) if way and name not in way]
        if any(_stand_in_a_call(way, texts) for way in ways):
            return True
    return False


def _ways(parts: Sequence[str], parameters: Sequence[str], name: str) -> Iterator[tuple[str, ...]]:
    """The arguments with which `parts` spell `name`."""
    if not parts:
        if not name:
            yield ()
        return
    first, *others = parts
    if first in parameters:
        for length in range(1, len(name) + 1):
            yield from ((name[:length], *rest) for rest in _ways(others, parameters, name[length:]))
    elif name.startswith(first):
        yield from _ways(others, parameters, name.removeprefix(first))


def _stand_in_a_call(arguments: tuple[str, ...], texts: Collection[str]) -> bool:
    longest = max(arguments, key=len)
    having = [text for text in texts if f"{longest}," in text or f"{longest})" in text]
    return any(re.search(r"[(,]\s*" + r"\s*,\s*".join(arguments) + r"\s*[,)]", text) for text in having)
