"""Small pieces of the sentences that patchkit prints."""

from collections.abc import Sequence


def listed(names: Sequence[str], most: int = 5) -> str:
    text = ", ".join(names[:most])
    if len(names) > most:
        text += f" and {len(names) - most} more"
    return text


def counted(count: int, noun: str, plural: str = "") -> str:
    if count == 1:
        return f"1 {noun}"
    return f"{count} {plural or noun + 's'}"
