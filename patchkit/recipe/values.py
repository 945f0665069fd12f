"""Reads the kinds of value that several of a recipe's keys take."""

from collections.abc import Callable

from patchkit.recipe.arguments import word_fault
from patchkit.support.yamldoc import Value


def checked(value: Value, fault_of: Callable[[str], str | None], hint: str = "Correct it.") -> str:
    if fault := fault_of(value.text()):
        raise value.error(f"'{value.text()}' {fault}", hint)
    return value.text()


def read_words(values: list[Value]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(checked(item, word_fault, "Write one name for each list item.") for item in values))
