"""Tells from its neighbours what an identifier does: whether it is being declared, or is a member or an argument."""

import re
from collections.abc import Iterator

_WORD = re.compile(r"\w+|->|::|[=!<>]=|&&|\|\||\S")
_BRACKET = re.compile(r"[(),;]")
_AFTER_TEMPLATE = re.compile(r"\w<[^;(){}]*[^\s>-]>+\s+$")
_IN_BINDING = re.compile(r"\bauto\s*&*\s*\[[\w\s,]*$")
_IN_ENUM = re.compile(r"\benum\b[^;{}()]*\{[^{};]*$")
_BEFORE_A_USE = frozenset(
    "return case else new delete sizeof do throw typedef const static constexpr inline extern volatile "
    "typename namespace __device__ __host__ __global__ __shared__ __forceinline__ __constant__ and or not".split()
)
_AFTER_A_DECLARED_NAME = ("=", ";", ",", ")", "(", "[", "{", ":", ">")
_LOOKS_LIKE_A_TYPE = re.compile(r"void|char|int|long|float|double|half2?|auto|bool|const|\*|>|\w+_t|ggml_\w+")
# How many characters are read back: enough for a declaration, for a call's earlier arguments, and for one name.
_DECLARATION, _ARGUMENTS, _NAME = 200, 400, 80


class Occurrence:
    def __init__(self, code: str, offset: int, name: str, earliest: int = 0) -> None:
        """`code` is masked, and nothing before `earliest` is a neighbour."""
        self.code, self.offset = code, offset
        self.before = code[max(earliest, offset - _DECLARATION) : offset]
        self.earlier, self.previous = ["", "", *_WORD.findall(self.before)][-2:]
        after = _WORD.search(code, offset + len(name))
        self.following = after[0] if after else ""

    def is_declaration(self) -> bool:
        previous, following = self.previous, self.following
        if previous in ("struct", "class", "enum", "union", "using"):
            return True
        if previous == "namespace":
            return self.earlier != "using"
        if previous in ("*", "&"):
            is_pointer_to_function = self.earlier == "(" and following == ")"
            return is_pointer_to_function or following == "=" or bool(_LOOKS_LIKE_A_TYPE.fullmatch(self.earlier))
        if previous in ("const", ">", "}") and following == "=":
            return True
        if previous.isidentifier() and previous not in _BEFORE_A_USE:
            # In a macro's body, the word before may be the macro's own name.
            return self.earlier != "define" and following in _AFTER_A_DECLARED_NAME
        if _AFTER_TEMPLATE.search(self.before) or _IN_BINDING.search(self.before):
            return True
        if (previous, following) in (("}", ";"), (",", "="), (",", ";")):
            return True
        return previous in ("{", ",") and following in ("=", ",", "}", ";") and self._is_in_enum()

    def _is_in_enum(self) -> bool:
        start = max(0, self.code.rfind("{", 0, self.offset) - _NAME)
        return bool(_IN_ENUM.search(self.code, start, self.offset))

    def is_part_of_another_name(self) -> bool:
        """A member, a qualified name, or a word that the preprocessor quotes or pastes."""
        if self.previous == "::":
            return self.earlier == ">" or (self.earlier.isidentifier() and self.earlier not in _BEFORE_A_USE)
        is_pasted = self.following == "#" and self.code.startswith("##", self.code.index("#", self.offset))
        return self.previous in (".", "->", "#") or is_pasted


def enclosing_calls(code: str, offset: int) -> Iterator[tuple[str, int]]:
    """Each call that `offset` lies in, innermost first: the callee, and the position of the argument."""
    depth = position = 0
    for mark in reversed(list(_BRACKET.finditer(code, max(offset - _ARGUMENTS, 0), offset))):
        if mark[0] == ";":
            return
        if mark[0] == ")":
            depth += 1
        elif mark[0] == "(" and depth:
            depth -= 1
        elif mark[0] == "(":
            words = _WORD.findall(code, max(mark.start() - _NAME, 0), mark.start())
            yield "".join(words[-1:]), position
            position = 0
        elif depth == 0:
            position += 1
