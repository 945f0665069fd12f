"""Measures of a piece of source that the merge's decisions rest on."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher

from patchkit.syntax.c.tokens import STRING, words
from patchkit.syntax.languages import is_c_file

TOKEN = re.compile(rf"{STRING}|\w+(?:\.\d\w*)?|[-+*/%&|^!=<>]=|&&|\|\||->|::|\+\+|--|<<|\S")
_NAME = re.compile(r"[A-Za-z_]\w{2,}")
_INDENTED = (".py", ".yaml", ".yml", ".mk", "Makefile")


def tokens(lines: Sequence[str]) -> list[str]:
    """Comments included."""
    return TOKEN.findall("".join(lines))


def names(lines: Sequence[str]) -> set[str]:
    return set(_NAME.findall("".join(lines)))


def indent_matters(path: str) -> bool:
    return path.endswith(_INDENTED)


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def meaning(lines: Sequence[str], path: str) -> list[str]:
    """What is left when layout is ignored, and in C comments too."""
    if is_c_file(path):
        return words("".join(lines))
    if indent_matters(path):
        return [word for line in lines if line.strip() for word in (indent_of(line) + "\n", *TOKEN.findall(line))]
    return tokens(lines)


def occurrences(part: list[str], whole: list[str]) -> int:
    return "\0".join(["", *whole, ""]).replace("\0", "\0\0").count("\0" + "\0\0".join(part) + "\0") if part else 0


def likeness(one: Sequence[str], other: Sequence[str]) -> float:
    """Of two lists of tokens, from 0 to 1. Names weigh by their length, so punctuation proves little."""
    total = sum(map(len, one)) + sum(map(len, other))
    blocks = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    return (
        2 * sum(len(word) for block in blocks for word in one[block.a : block.a + block.size]) / total if total else 0
    )


def nesting(lines: Sequence[str], path: str) -> tuple[int, int, int]:
    """How many more braces, parentheses and conditions the lines open than they close."""
    text = "".join(lines)
    if is_c_file(path):
        found = words(text)
        conditions = len(re.findall(r"(?m)^\s*#\s*if", text)) - len(re.findall(r"(?m)^\s*#\s*endif", text))
    else:
        found = tokens(lines) if not path.endswith(".md") else []
        conditions = len(re.findall(r"(?mi)^\s*if\s*\(", text)) - len(re.findall(r"(?mi)^\s*endif\s*\(", text))
        conditions *= path.endswith((".cmake", "CMakeLists.txt"))
    return found.count("{") - found.count("}"), found.count("(") - found.count(")"), conditions


def is_declarative(path: str) -> bool:
    """Outside functions, a C file's lines mean the same wherever they stand. A script's run in order."""
    return is_c_file(path)
