"""Measures of a piece of source that the merge's decisions rest on."""

import re
from collections.abc import Sequence
from difflib import SequenceMatcher
from functools import lru_cache
from typing import NamedTuple

from patchkit.syntax.c.masking import code_only
from patchkit.syntax.c.tokens import STRING, words
from patchkit.syntax.languages import Language, is_c_file, language_of

TOKEN = re.compile(rf"{STRING}|\w+(?:\.\d\w*)?|[-+*/%&|^!=<>]=|&&|\|\||->|::|\+\+|--|<<|\S")
# From this likeness on, one text counts as an edit of the other. difflib draws the same line for a close match.
ALIKE = 0.6

_NAME = re.compile(r"[A-Za-z_]\w{2,}")
_STRING = re.compile(STRING)
_C_CONDITION = re.compile(r"(?m)^[ \t]*#[ \t]*(if|endif)")
_CMAKE_BLOCK = re.compile(r"(?mi)^[ \t]*(end)?(?:if|foreach|while|function|macro)[ \t]*\(")
_OTHER_BRANCH = re.compile(r"(?i)\s*(#\s*el|else(if)?\s*\()")
_OPEN_HEAD = re.compile(r"(?:\} ?)?(?:(?:else )?(?:if|for|while) ?\(.*\)|else)")


class Nesting(NamedTuple):
    """How many more of each a piece of text opens than it closes."""

    braces: int = 0
    parentheses: int = 0
    conditions: int = 0
    """`#if` in C, and CMake's blocks."""

    def plus(self, other: "Nesting") -> "Nesting":
        return Nesting(*(mine + theirs for mine, theirs in zip(self, other, strict=True)))

    def minus(self, other: "Nesting") -> "Nesting":
        return Nesting(*(mine - theirs for mine, theirs in zip(self, other, strict=True)))


BALANCED = Nesting()


def tokens(lines: Sequence[str]) -> list[str]:
    """Comments included."""
    return TOKEN.findall("".join(lines))


def names(lines: Sequence[str]) -> set[str]:
    return set(_NAME.findall("".join(lines)))


def identifiers(lines: Sequence[str]) -> set[str]:
    """The names that cannot be a keyword, or a word of a comment."""
    return {name for name in names(lines) if "_" in name or not (name.islower() or name.istitle())}


# Each version of a file has nearly the same lines. Equal results are then one object too, which compares at once.
@lru_cache(maxsize=1 << 19)
def squeeze(line: str) -> str:
    return " ".join(line.split())


def indent_of(line: str) -> str:
    return line[: len(line) - len(line.lstrip(" \t"))]


def indent_matters(path: str) -> bool:
    """It does in Python, YAML and Makefiles. The other scripts are given the same care."""
    return language_of(path) is Language.SCRIPT


# Each step of the cascade reads the same hunk again.
_c_words = lru_cache(maxsize=256)(words)


def meaning(lines: Sequence[str], path: str) -> list[str]:
    """What is left when layout is ignored, and in C comments too."""
    if is_c_file(path):
        return _c_words("".join(lines))
    if not indent_matters(path):
        return tokens(lines)
    found = []
    for line in lines:
        if line.strip():
            found += [indent_of(line) + "\n", *TOKEN.findall(line)]
    return found


def occurrences(part: Sequence[str], whole: Sequence[str]) -> int:
    if not part:
        return 0
    # Each item gets a delimiter on both sides, so that neighbouring matches do not share one.
    return ("\0" + "\0\0".join(whole) + "\0").count("\0" + "\0\0".join(part) + "\0")


def likeness(one: Sequence[str], other: Sequence[str]) -> float:
    """Of two lists of tokens, from 0 to 1. Names weigh by their length, so punctuation proves little."""
    total = sum(map(len, one)) + sum(map(len, other))
    if not total:
        return 0
    blocks = SequenceMatcher(None, one, other, autojunk=False).get_matching_blocks()
    shared = sum(len(word) for block in blocks for word in one[block.a : block.a + block.size])
    return 2 * shared / total


def code_of(lines: Sequence[str], path: str) -> str:
    """The text without what its strings hold, and in C without comments."""
    if is_c_file(path):
        return code_only("".join(lines))
    return _STRING.sub('""', "".join(lines))


# Lists and blocks are walked line by line, and again for each version of their file.
@lru_cache(maxsize=1 << 16)
def code_of_line(line: str, path: str) -> str:
    return code_of([line], path)


@lru_cache(maxsize=1 << 16)
def nesting_of_line(line: str, path: str) -> Nesting:
    return nesting([line], path)


def nesting(lines: Sequence[str], path: str) -> Nesting:
    language = language_of(path)
    if language is Language.PROSE:
        return BALANCED
    code = code_of(lines, path)
    conditions = 0
    if language is Language.C:
        directives = _C_CONDITION.findall(code)
        conditions = directives.count("if") - directives.count("endif")
    elif language is Language.CMAKE:
        ends = _CMAKE_BLOCK.findall(code)
        conditions = 2 * ends.count("") - len(ends)
    return Nesting(code.count("{") - code.count("}"), code.count("(") - code.count(")"), conditions)


def leaves_block(lines: Sequence[str], path: str) -> bool:
    """Whether the lines end the block or the branch that they begin in, even if they then open another."""
    depth = BALANCED
    for line in code_of(lines, path).split("\n"):
        if depth.braces == 0 and line.lstrip().startswith("}"):
            return True
        if depth.conditions == 0 and _OTHER_BRANCH.match(line):
            return True
        depth = depth.plus(nesting_of_line(line, path))
        if min(depth) < 0:
            return True
    return False


def is_one_block(lines: Sequence[str], path: str) -> bool:
    """Whether what stands before these lines and what stands after them are in the same block."""
    return nesting(lines, path) == BALANCED and not leaves_block(lines, path)


def continues_macro(line: str) -> bool:
    return line.rstrip().endswith("\\")


def is_braceless_head(line: str, path: str) -> bool:
    """An `if`, an `else` or a loop that governs just the next statement."""
    return is_c_file(path) and bool(_OPEN_HEAD.fullmatch(squeeze(code_only(line))))
