"""Matches a pattern's words against tokens, in time that grows with the tokens and not with the ways to split them.

It backtracks, shortest capture first, and remembers each end of a capture that led nowhere. Only a name that is used
twice can make the same end lead somewhere after all, so for such patterns the work is limited.
"""

from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from functools import cached_property
from typing import NamedTuple

from patchkit.syntax.c.tokens import CLOSERS, OPENERS, Token

# For one start, with repeated names. It takes under a second, and no pattern that a person can follow comes near it.
_MOST_TRIES = 100_000
# A capture that opens or closes the pattern reaches as far as one of these.
_STARTS_AFTER = (*OPENERS, "}", ";", ",")
_ENDS_BEFORE = (*CLOSERS, ";", ",")


class TooManyWays(Exception):
    """The repeated captures of a pattern can split the text at this offset in too many ways to try."""

    def __init__(self, offset: int) -> None:
        self.offset = offset


class Span(NamedTuple):
    """Of tokens."""

    start: int
    end: int


Captures = dict[str, Span]


class _Partial(NamedTuple):
    """A match so far: the next word, the next token, and what is captured."""

    word: int
    token: int
    captures: Captures


def is_capture(word: str) -> bool:
    return len(word) > 1 and word[0] == "$"


def _are_apart(one: Token, other: Token) -> bool:
    """Whether the end of a line parts them: that of a directive, or any in a script."""
    return one.directive != other.directive or one.line != other.line


class Matcher:
    def __init__(self, words: Sequence[str], tokens: list[Token]) -> None:
        self.words = words
        self.tokens = tokens
        self.repeated = [word for word, count in Counter(filter(is_capture, words)).items() if count > 1]
        self._tried: set[Hashable] = set()

    def matches(self) -> Iterator[tuple[Span, Captures]]:
        end = 0
        for start in self._starts():
            if start < end:
                continue
            found = self._match_at(start)
            if found:
                end = found.token
                yield Span(start, end), found.captures

    def _starts(self) -> Iterator[int]:
        first = self.words[0]
        if not is_capture(first):
            return (index for index, token in enumerate(self.tokens) if token.text == first)
        return filter(self._follows_separator, range(len(self.tokens)))

    def _follows_separator(self, index: int) -> bool:
        before = self.tokens[index - 1]
        return index == 0 or before.text in _STARTS_AFTER or _are_apart(before, self.tokens[index])

    def _match_at(self, start: int) -> _Partial | None:
        if not self.repeated:
            return self._search(start)
        # Most places fail even with each use of a name free to differ, and that is quick to find.
        if self._relaxed._search(start) is None:
            return None
        self._tried.clear()
        return self._search(start)

    @cached_property
    def _relaxed(self) -> "Matcher":
        words = [f"${number}" if is_capture(word) else word for number, word in enumerate(self.words)]
        return Matcher(words, self.tokens)

    def _search(self, start: int) -> _Partial | None:
        """Depth first, with a stack of the choices that are left for each capture."""
        choices = [iter([_Partial(0, start, {})])]
        while choices:
            chosen = next(choices[-1], None)
            if chosen is None:
                choices.pop()
                continue
            partial = self._past_literals(chosen)
            if partial is None:
                continue
            if partial.word == len(self.words):
                self._tried.clear()  # some of those led here
                return partial
            if self.repeated and len(self._tried) > _MOST_TRIES:
                raise TooManyWays(self.tokens[start].start)
            choices.append(self._captures(partial))
        return None

    def _past_literals(self, partial: _Partial) -> _Partial | None:
        word, token, captures = partial
        while word < len(self.words) and not is_capture(self.words[word]):
            if token == len(self.tokens) or self.tokens[token].text != self.words[word]:
                return None
            word += 1
            token += 1
        return _Partial(word, token, captures)

    def _captures(self, partial: _Partial) -> Iterator[_Partial]:
        """Each way to go on past the capture that `partial` has come to."""
        word, start, captures = partial
        name = self.words[word]
        # Right inside brackets, a capture may hold several statements.
        is_bracketed = start > 0 and self.tokens[start - 1].text in OPENERS
        # What the rest of the match depends on, besides where this capture ends.
        context = (word, is_bracketed, name in self.repeated and start, *map(captures.get, self.repeated))
        for end in self._ends(start, is_bracketed):
            if (end, context) in self._tried:
                return  # the earlier try went on from here as this one would
            self._tried.add((end, context))
            if word + 1 == len(self.words) and not self._precedes_separator(end):
                continue
            if name not in captures:
                yield _Partial(word + 1, end, captures | {name: Span(start, end)})
            elif end - start >= captures[name].end - captures[name].start:
                if self._texts(Span(start, end)) == self._texts(captures[name]):
                    yield _Partial(word + 1, end, captures)
                return

    def _ends(self, start: int, is_bracketed: bool) -> Iterator[int]:
        """Where a balanced run from `start` can end, shortest first."""
        index = start
        while index < len(self.tokens) and self.tokens[index].text not in CLOSERS:
            if self.tokens[index].text in OPENERS:
                if index not in self._closers:
                    return
                index = self._closers[index]
            last = self.tokens[index]
            if not is_bracketed and (last.text == ";" or _are_apart(self.tokens[start], last)):
                return
            index += 1
            yield index

    def _precedes_separator(self, end: int) -> bool:
        if end == len(self.tokens):
            return True
        return self.tokens[end].text in _ENDS_BEFORE or _are_apart(self.tokens[end - 1], self.tokens[end])

    def _texts(self, span: Span) -> list[str]:
        return [token.text for token in self.tokens[span.start : span.end]]

    @cached_property
    def _closers(self) -> dict[int, int]:
        """The token that closes each opening one."""
        closers = {}
        open_ones = []
        for index, token in enumerate(self.tokens):
            if token.text in OPENERS:
                open_ones.append(index)
            elif token.text in CLOSERS and open_ones:
                closers[open_ones.pop()] = index
        return closers
