"""Small pieces of the sentences that patchkit prints."""

import re
from collections.abc import Sequence

# Controls but tab and newline, line separators, and the marks that change the direction of text.
_UNPRINTABLE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200e\u200f\u2028-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    """Text from a fork or a recipe, made unable to steer a terminal or to hide a part of itself."""
    return _UNPRINTABLE.sub("?", text.replace("\r\n", "\n"))


def listed(names: Sequence[str], most: int = 5) -> str:
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most} more"
    return text


def counted(count: int, noun: str, plural: str = "") -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {plural or noun + 's'}"
