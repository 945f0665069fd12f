"""Finds where upstream moved a file, a definition or a stretch of code."""

import heapq
import posixpath
from collections import Counter
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple, TypeVar

from patchkit.merge.alignment import Alignment
from patchkit.merge.document import Document, Region, document
from patchkit.merge.hunk import Hunk, Placement
from patchkit.support.files import encode
from patchkit.support.trees import SYMLINK, Entry, Tree
from patchkit.support.wording import listed
from patchkit.syntax.languages import Language, language_of

Candidate = TypeVar("Candidate")

# A shorter line, such as `break;` or `} else {`, could be from anywhere.
TELLING_LENGTH = 11
# Code is recognised by this many of its lines, which lie at most this far from the hunk.
_PROBES = 12
_REACH = 25
# A file with none of the nearest probes cannot win the vote, so it is not looked at.
_FIRST_PROBES = 4
# Probes that moved together may have drifted apart by this many lines.
_DRIFT = 8
# A probe this far from the hunk has half a vote.
_HALF_VOTE_DISTANCE = 4
# What a candidate gains over the share of lines that it has.
_SAME_FILE_NAME_BONUS = 0.15
_SAME_SIGNATURE_BONUS = 0.5
_SAME_FILE_BONUS = 1.0
_MOST_WHEREABOUTS = 3


class _Bar(NamedTuple):
    """Never a guess: the best candidate must be good enough, and well ahead of the next."""

    least: float
    lead: float


_FILE_BAR = _Bar(least=0.5, lead=0.05)  # half of the lines, as for git
_FOLDER_BAR = _Bar(least=0.5, lead=0.2)
_DEFINITION_BAR = _Bar(least=0.3, lead=0.1)  # lower, as the name is evidence already
_CODE_BAR = _Bar(least=1.0, lead=0.5)  # in votes


@dataclass(frozen=True)
class Namesakes:
    """What upstream has under the name of a definition of the base."""

    exist: bool
    alignment: Alignment | None
    """With the one that is clearly the same definition."""


@dataclass
class Moves:
    base: Tree
    theirs: Tree
    changed: Collection[str] = ()
    """The paths whose content may differ between the two trees."""
    recent: dict[tuple[Document, ...], list[Placement]] = field(default_factory=dict)
    """How each file was last merged, by its three versions."""
    is_trial: bool = False
    """Its result only explains another merge's, so it may take a file's placements from `recent`."""
    _namesakes: dict[tuple[str, Region], Namesakes] = field(default_factory=dict)
    _alike: dict[str, list[tuple[str, Entry]]] = field(default_factory=dict)

    def has_new_namesake(self, source: Document) -> bool:
        """Whether a file has come with its name and another ending, as when it is rewritten in another language."""
        stem = posixpath.splitext(source.path)[0]
        namesakes = [path for path in self.changed if path != source.path and posixpath.splitext(path)[0] == stem]
        return any(self.theirs.get(path) and not self.base.get(path) for path in namesakes)

    def renamed(self, source: Document) -> Document | None:
        """The new file that has most of the lines of one that is gone."""
        wanted = _telling(source.squeezed)
        scores = []
        for file in self._files_with_any_line(source, longest_lines(source), only_new=True):
            own = _telling(file.squeezed)
            score = float(file.text == source.text)
            if wanted:
                score = len(wanted & own) / max(len(wanted), len(own))
            if posixpath.basename(file.path) == posixpath.basename(source.path):
                score += _SAME_FILE_NAME_BONUS
            scores.append((score, file))
        return _clear_best(scores, _FILE_BAR)

    def folder_for(self, path: str) -> str | None:
        """For a file that a patch creates: its path in the folder that its neighbours all moved to."""
        folder = posixpath.dirname(path)
        if not folder or self.theirs.paths(folder):
            return None
        names = {posixpath.basename(sibling) for sibling in self.base.paths(folder)}
        votes = Counter(
            posixpath.dirname(other)
            for other in self.changed
            if posixpath.basename(other) in names and self.theirs.get(other) and not self.base.get(other)
        )
        best = _clear_best([(count / len(names), new_folder) for new_folder, count in votes.items()], _FOLDER_BAR)
        if best is None:
            return None
        return posixpath.join(best, posixpath.basename(path))

    def namesakes(self, source: Document, region: Region) -> Namesakes:
        if (source.path, region) not in self._namesakes:
            own_file = self.theirs.get(source.path)
            scores = []
            if own_file:
                scores = self._score_namesakes(source, region, document(source.path, own_file))
            if not scores:
                for file in self.files_with(source, region.name.rpartition("::")[2]):
                    scores += self._score_namesakes(source, region, file)
            best = _clear_best(scores, _DEFINITION_BAR)
            alignment = Alignment(source, best[0], region.span, best[1].span) if best else None
            self._namesakes[source.path, region] = Namesakes(bool(scores), alignment)
        return self._namesakes[source.path, region]

    def _score_namesakes(
        self, source: Document, region: Region, file: Document
    ) -> list[tuple[float, tuple[Document, Region]]]:
        candidates = file.regions_named(region.name)
        if candidates and file.path != source.path:
            was = self.base_of(file)
            if was and was.regions_named(region.name):
                return []  # that file had a namesake of its own
        signature = source.squeezed[region.start]
        overloads = {source.squeezed[other.start] for other in source.regions_named(region.name)} - {signature}
        wanted = _telling(source.squeezed[region.start : region.end])
        scores = []
        for found in candidates:
            if file.squeezed[found.start] in overloads:
                continue
            score = len(wanted & _telling(file.squeezed[found.start : found.end])) / max(len(wanted), 1)
            if file.squeezed[found.start] == signature:
                score += _SAME_SIGNATURE_BONUS
            if file.path == source.path:
                score += _SAME_FILE_BONUS
            scores.append((score, (file, found)))
        return scores

    def moved_code(self, hunk: Hunk) -> Alignment | None:
        """Lines near the hunk that were unique in their file vote for the place where they are now."""
        source, probes = hunk.base, unique_lines_near(hunk)
        scores = []
        for file in self._files_with_any_line(source, [source.lines[line] for line in probes[:_FIRST_PROBES]]):
            scores += [(votes, (file, line)) for votes, line in self._votes(hunk, probes, file)]
        best = _clear_best(scores, _CODE_BAR)
        if best is None:
            return None
        file, line = best
        base_span = range(max(hunk.start - _REACH, 0), min(hunk.end + _REACH, len(source.lines)))
        their_end = line + len(hunk.removed) + _REACH + _DRIFT
        their_span = range(max(line - _REACH - _DRIFT, 0), min(their_end, len(file.lines)))
        return Alignment(source, file, base_span, their_span)

    def _votes(self, hunk: Hunk, probes: list[int], file: Document) -> Iterator[tuple[float, int]]:
        """Each line of `file` where probes agree that the hunk would start, with their votes."""
        wanted = {hunk.base.squeezed[line]: line for line in probes}
        was = self.base_of(file)
        if was and file.path != hunk.base.path:
            wanted = {words: line for words, line in wanted.items() if words not in was.counts}
        hits = [
            (line - wanted[words] + hunk.start, wanted[words])
            for line, words in enumerate(file.squeezed)
            if words in wanted
        ]
        while hits:
            guess, _ = min(hits, key=lambda hit: abs(hit[1] - hunk.start))
            voters = {probe for line, probe in hits if abs(line - guess) <= _DRIFT}
            if len(voters) > 1:
                yield sum(1 / (1 + abs(probe - hunk.start) / _HALF_VOTE_DISTANCE) for probe in voters), guess
            hits = [hit for hit in hits if abs(hit[0] - guess) > _DRIFT]

    def whereabouts(self, hunk: Hunk) -> str:
        """The other file, with a line, that has gained most of the lines around the hunk. Only a hint for a person."""
        source = hunk.base
        probes = unique_lines_near(hunk)
        own = self.theirs.get(source.path)
        kept = document(source.path, own).counts if own else {}
        lost = [source.squeezed[line] for line in probes if source.squeezed[line] not in kept]
        if len(lost) <= 1:
            return ""
        scores = []
        for file in self._files_with_any_line(source, [source.lines[line] for line in probes]):
            was = self.base_of(file)
            gained = [words for words in lost if words in file.counts and not (was and words in was.counts)]
            if len(gained) > 1:
                scores.append((len(gained), f"{file.path}:{file.squeezed.index(gained[0]) + 1}"))
        most = max((count for count, _ in scores), default=0)
        return listed([place for count, place in scores if count == most], _MOST_WHEREABOUTS)

    def arrivals(self, source: Document, clues: Collection[str]) -> set[str]:
        """The clues that another file of upstream's has more often than it had."""
        arrived = set()
        for path, entry in self._changed_like(source):
            found = [clue for clue in clues if clue not in arrived and encode(clue) in entry.data]
            if found and path != source.path:
                was = self.base.get(path) or Entry(b"")
                arrived |= {clue for clue in found if entry.data.count(encode(clue)) > was.data.count(encode(clue))}
        return arrived

    def files_with(self, source: Document, name: str) -> list[Document]:
        """Upstream's changed files of the same language that mention `name`."""
        needle = encode(name)
        return [document(path, entry) for path, entry in self._changed_like(source) if needle in entry.data]

    def _files_with_any_line(self, source: Document, lines: Iterable[str], only_new: bool = False) -> list[Document]:
        wanted = {hash(encode(line).strip()) for line in lines}
        found = []
        for path, entry in self._changed_like(source):
            if only_new and self.base.get(path):
                continue
            if not wanted.isdisjoint(_line_hashes(entry)):
                found.append(document(path, entry))
        return found

    def base_of(self, file: Document) -> Document | None:
        entry = self.base.get(file.path)
        return document(file.path, entry) if entry else None

    def _changed_like(self, source: Document) -> list[tuple[str, Entry]]:
        kind = _kind_of(source.path)
        if source.path not in self._alike:
            paths = sorted({source.path, *(path for path in self.changed if _kind_of(path) == kind)})
            entries = [(path, self.theirs.get(path)) for path in paths]
            self._alike[source.path] = [
                (path, entry) for path, entry in entries if entry and entry.mode != SYMLINK and not entry.is_binary
            ]
        return self._alike[source.path]


@lru_cache(maxsize=16384)
def _kind_of(path: str) -> Language | str:
    """The scripts, and the files of unknown kind, are several languages."""
    language = language_of(path)
    if language in (Language.SCRIPT, Language.UNKNOWN):
        return language.name + posixpath.splitext(path)[1]
    return language


# Every hunk that has lost its place asks about every changed file.
@lru_cache(maxsize=4096)
def _line_hashes(entry: Entry) -> frozenset[int]:
    return frozenset(map(hash, map(bytes.strip, entry.data.split(b"\n"))))


def longest_lines(source: Document) -> list[str]:
    return heapq.nlargest(_PROBES, dict.fromkeys(map(str.strip, source.lines)), key=len)


def unique_lines_near(hunk: Hunk) -> list[int]:
    """Nearest first."""
    lines, counts = hunk.base.squeezed, hunk.base.counts
    near = range(max(hunk.start - _REACH, 0), min(hunk.end + _REACH, len(lines)))
    unique = [line for line in near if len(lines[line]) >= TELLING_LENGTH and counts[lines[line]] == 1]
    return sorted(unique, key=lambda line: abs(line - hunk.start))[:_PROBES]


def _telling(lines: list[str]) -> set[str]:
    return {line for line in lines if len(line) >= TELLING_LENGTH}


def _clear_best(scores: list[tuple[float, Candidate]], bar: _Bar) -> Candidate | None:
    ranked = sorted(scores, key=lambda pair: -pair[0])
    if not ranked or ranked[0][0] < bar.least:
        return None
    if len(ranked) > 1 and ranked[0][0] - ranked[1][0] < bar.lead:
        return None
    return ranked[0][1]
