"""A rule's `match`: tokens, in which `$name` stands for a balanced run of tokens."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from patchkit.syntax.c.tokens import CLOSERS, OPENERS, Token, tokenize

_SCRIPT = re.compile(r"(?i)(^|/)(CMakeLists\.txt|Makefile|Dockerfile)$|\.(cmake|py|sh|ya?ml|toml|mk|nix)(\.in)?$")
_LONGEST_CAPTURE = 2000

Captures = dict[str, tuple[int, int]]


def is_script(path: str) -> bool:
    """Whether `#` starts a comment in this file."""
    return bool(_SCRIPT.search(path))


def _pieces(text: str, script: bool) -> list[Token]:
    """The tokens of `text`, with each `$name` as one."""
    pieces: list[Token] = []
    for token in tokenize(text, script=script):
        if pieces and pieces[-1].text == "$" and pieces[-1].end == token.start and token.text.isidentifier():
            pieces[-1] = pieces[-1]._replace(text=f"${token.text}", end=token.end)
        else:
            pieces.append(token)
    return pieces


def _is_capture(word: str) -> bool:
    return len(word) > 1 and word[0] == "$"


def captures_in(text: str, script: bool) -> list[str]:
    return [piece.text[1:] for piece in _pieces(text, script) if _is_capture(piece.text)]


def fill(template: str, values: dict[str, str], script: bool) -> str:
    for piece in reversed(_pieces(template, script)):
        if _is_capture(piece.text) and piece.text[1:] in values:
            template = template[: piece.start] + values[piece.text[1:]] + template[piece.end :]
    return template


@dataclass(frozen=True)
class Match:
    start: int
    end: int
    values: dict[str, str]

    def holds(self, other: "Match") -> bool:
        return self.start <= other.start and other.end <= self.end


@dataclass(frozen=True)
class Pattern:
    words: tuple[str, ...]

    @classmethod
    def of(cls, text: str, script: bool) -> "Pattern":
        return cls(tuple(piece.text for piece in _pieces(text, script)))

    @property
    def literal_count(self) -> int:
        return sum(not _is_capture(word) for word in self.words)

    def find(self, text: str, tokens: list[Token]) -> Iterator[Match]:
        """Leftmost matches that do not overlap."""
        index = 0 if self.literal_count else len(tokens)
        while index < len(tokens):
            captures: Captures = {}
            end = self._match(tokens, 0, index, captures) if self._may_start(tokens, index) else None
            if end is None:
                index += 1
                continue
            values = {name: text[tokens[a].start : tokens[b - 1].end] for name, (a, b) in captures.items()}
            yield Match(tokens[index].start, tokens[end - 1].end, values)
            index = end

    def _may_start(self, tokens: list[Token], index: int) -> bool:
        if not _is_capture(self.words[0]):
            return tokens[index].text == self.words[0]
        return index == 0 or _is_boundary(tokens[index - 1], tokens[index], ("(", "[", "{", "}", ";", ","))

    def _match(self, tokens: list[Token], word_index: int, index: int, captures: Captures) -> int | None:
        words = self.words
        while word_index < len(words) and not _is_capture(words[word_index]):
            if index >= len(tokens) or tokens[index].text != words[word_index]:
                return None
            word_index, index = word_index + 1, index + 1
        if word_index == len(words):
            return index
        name, is_last = words[word_index][1:], word_index + 1 == len(words)
        for end in _capture_ends(tokens, index, is_last):
            if name in captures:
                first, last = captures[name]
                if [token.text for token in tokens[first:last]] != [token.text for token in tokens[index:end]]:
                    continue
            trial = {name: (index, end), **captures}
            if (result := self._match(tokens, word_index + 1, end, trial)) is not None:
                captures.update(trial)
                return result
        return None


def _is_boundary(left: Token, right: Token, marks: tuple[str, ...]) -> bool:
    return left.text in marks or left.directive != right.directive


def _capture_ends(tokens: list[Token], start: int, is_last: bool) -> Iterator[int]:
    """Shortest first. A capture stays within one statement; one that ends the pattern runs to the next separator."""
    depth = 0
    for index in range(start, min(start + _LONGEST_CAPTURE, len(tokens))):
        word = tokens[index].text
        depth += (word in OPENERS) - (word in CLOSERS)
        is_bracketed = start > 0 and tokens[start - 1].text in OPENERS
        leaves_statement = word == ";" or tokens[index].directive != tokens[start].directive
        if depth < 0 or (depth == 0 and leaves_statement and not is_bracketed):
            return
        following = tokens[index + 1] if index + 1 < len(tokens) else None
        if depth == 0 and (
            not is_last or following is None or _is_boundary(following, tokens[index], (";", ",", *CLOSERS))
        ):
            yield index + 1
