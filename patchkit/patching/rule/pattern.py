"""A rule's `match`: tokens, in which `$name` stands for a balanced run of tokens."""

from collections.abc import Iterator
from dataclasses import dataclass

from patchkit.patching.rule.matcher import Matcher, is_capture
from patchkit.syntax.c.tokens import Token, tokenize
from patchkit.syntax.languages import Language


def _pieces(text: str, language: Language) -> list[Token]:
    """The tokens of `text`, with each `$name` as one."""
    pieces: list[Token] = []
    for token in tokenize(text, language=language):
        follows_dollar = pieces and pieces[-1].text == "$" and pieces[-1].end == token.start
        if follows_dollar and token.text.isidentifier():
            pieces[-1] = pieces[-1]._replace(text=f"${token.text}", end=token.end)
        else:
            pieces.append(token)
    return pieces


def captures_in(text: str, language: Language) -> list[str]:
    return [piece.text[1:] for piece in _pieces(text, language) if is_capture(piece.text)]


def fill(template: str, values: dict[str, str], language: Language) -> str:
    """A `$name` that has no value stays, as it may be a script's own variable."""
    for piece in reversed(_pieces(template, language)):
        if is_capture(piece.text) and piece.text[1:] in values:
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
    def of(cls, text: str, language: Language) -> "Pattern":
        return cls(tuple(piece.text for piece in _pieces(text, language)))

    @property
    def literal_count(self) -> int:
        return len([word for word in self.words if not is_capture(word)])

    def find(self, text: str, tokens: list[Token]) -> Iterator[Match]:
        """Leftmost matches that do not overlap. May raise TooManyWays."""
        if not self.literal_count:
            return
        for span, captures in Matcher(self.words, tokens).matches():
            values = {}
            for name, (first, end) in captures.items():
                values[name[1:]] = text[tokens[first].start : tokens[end - 1].end]
            yield Match(tokens[span.start].start, tokens[span.end - 1].end, values)
