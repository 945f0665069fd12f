"""Finds where upstream moved a file, a definition or a stretch of code."""

import posixpath
from collections import Counter
from collections.abc import Callable, Collection
from dataclasses import dataclass, field
from typing import TypeVar

from patchkit.merge.alignment import Alignment
from patchkit.merge.document import Document, Region
from patchkit.merge.landing import Run
from patchkit.merge.text import occurrences
from patchkit.support.files import encode
from patchkit.support.trees import SYMLINK, Entry, Tree
from patchkit.syntax.languages import is_c_file

T = TypeVar("T")
_REACH = 25
_PROBES = 12


def _telling_lines(lines: list[str]) -> set[str]:
    return {line for line in lines if len(line) > 10}


@dataclass
class Moves:
    old: Tree
    new: Tree
    changed: Callable[[], Collection[str]]
    """The paths whose content may differ between the two trees."""
    _documents: dict[tuple[str, str], Document] = field(default_factory=dict)

    def document(self, path: str, entry: Entry) -> Document:
        if (path, entry.id) not in self._documents:
            self._documents[path, entry.id] = Document(path, entry)
        return self._documents[path, entry.id]

    def _holding(self, source: Document, clues: list[str], least: int) -> list[Document]:
        """The changed files of the same kind that hold at least `least` of the clues."""
        needles = [encode(clue) for clue in clues]
        suffix = posixpath.splitext(source.path)[1]
        found = []
        for path in sorted({source.path, *self.changed()}):
            is_alike = is_c_file(path) if is_c_file(source.path) else path.endswith(suffix)
            entry = self.new.get(path) if is_alike else None
            if entry and entry.mode != SYMLINK and sum(needle in entry.data for needle in needles) >= least:
                found.append(self.document(path, entry))
        return found

    def _was(self, file: Document) -> Document | None:
        entry = self.old.get(file.path)
        return self.document(file.path, entry) if entry else None

    def renamed(self, source: Document) -> Document | None:
        """The new file that has most of the lines of one that is gone."""
        wanted = _telling_lines(source.squeezed)
        longest = sorted((line.strip() for line in source.lines), key=lambda line: (-len(line), line))[:_PROBES]
        scores = []
        for file in self._holding(source, longest, 1):
            if not self.old.get(file.path):
                own = _telling_lines(file.squeezed)
                share = len(wanted & own) / max(len(wanted), len(own), 1) if wanted else float(file.text == source.text)
                same_name = posixpath.basename(file.path) == posixpath.basename(source.path)
                scores.append((share + 0.15 * same_name, file))
        return _clear_best(scores, least=0.5, lead=0.05)

    def definition(self, source: Document, region: Region) -> tuple[Alignment | None, bool]:
        """An alignment of the definition with its new self, and whether any candidate for that exists."""
        bare = region.name.rpartition("::")[2]
        wanted = _telling_lines(source.squeezed[region.start : region.end])
        others = {
            source.squeezed[other.start] for other in source.regions if other.name == region.name and other != region
        }
        scores = []
        for file in self._holding(source, [bare], 1):
            was = self._was(file)
            if file.path != source.path and was and was.has_region(region.name):
                continue  # that file had a namesake of its own
            for found in (found for found in file.regions if found.name == region.name):
                is_same_signature = file.squeezed[found.start] == source.squeezed[region.start]
                if is_same_signature or file.squeezed[found.start] not in others:
                    share = len(wanted & _telling_lines(file.squeezed[found.start : found.end])) / max(len(wanted), 1)
                    scores.append((share + 0.5 * is_same_signature + (file.path == source.path), (file, found)))
        best = _clear_best(scores, least=0.3, lead=0.1)
        spans = best and (range(region.start, region.end), range(best[1].start, best[1].end))
        return (Alignment(source, best[0], *spans) if best and spans else None), bool(scores)

    def stretch(self, source: Document, run: Run) -> Alignment | None:
        """Lines near the run that were unique in their file vote for the place where they are now."""
        counts = Counter(source.squeezed)
        near = sorted(
            range(max(run.start - _REACH, 0), min(run.end + _REACH, len(source.lines))),
            key=lambda i: abs(i - run.start),
        )
        probes = [i for i in near if len(source.squeezed[i]) > 10 and counts[source.squeezed[i]] == 1][:_PROBES]
        scores = []
        for file in self._holding(source, [source.lines[i].strip() for i in probes], 1) if probes else ():
            was = self._was(file) if file.path != source.path else None
            had = set(was.squeezed) if was else set()
            wanted = {source.squeezed[i]: i for i in probes if source.squeezed[i] not in had}
            hits = [
                (j - wanted[line] + run.start, wanted[line]) for j, line in enumerate(file.squeezed) if line in wanted
            ]
            while hits:
                guess = min(hits, key=lambda hit: abs(hit[1] - run.start))[0]
                own = {probe for at, probe in hits if abs(at - guess) <= 8}
                scores.append(
                    (sum(1 / (1 + abs(probe - run.start) / 4) for probe in own) if len(own) > 1 else 0, (file, guess))
                )
                hits = [hit for hit in hits if abs(hit[0] - guess) > 8]
        best = _clear_best(scores, least=1.0, lead=0.5)
        if best is None:
            return None
        file, at = best
        old_span = range(max(run.start - _REACH, 0), min(run.end + _REACH, len(source.lines)))
        new_span = range(max(at - _REACH - 8, 0), min(at + run.end - run.start + _REACH + 8, len(file.lines)))
        return Alignment(source, file, old_span, new_span)

    def survives(self, source: Document, lines: list[str], heir: Document) -> bool:
        """Whether lines that left their place are still in `heir`, or have arrived in another file."""
        wanted = [" ".join(line.split()) for line in lines if line.strip()]

        def count(file: Document | None) -> int:
            return occurrences(wanted, list(filter(None, file.squeezed))) if file else 0

        if len("".join(wanted)) > 3 and count(heir) >= count(source):
            return True
        clues = [line.strip() for line in lines if line.strip()] if len("".join(wanted)) > 25 else []
        others = self._holding(source, clues, len(clues)) if clues else []
        return any(count(file) > count(self._was(file)) for file in others if file.path != heir.path)

    def folder_for(self, path: str) -> str | None:
        """For a file that a patch creates: its path in the folder that its neighbours all moved to."""
        folder = posixpath.dirname(path)
        if not folder or self.new.paths(folder):
            return None
        names = {posixpath.basename(sibling) for sibling in self.old.paths(folder)}
        arrivals = (
            p for p in self.changed() if posixpath.basename(p) in names and self.new.get(p) and not self.old.get(p)
        )
        votes = Counter(map(posixpath.dirname, arrivals))
        best = _clear_best([(count / len(names), home) for home, count in votes.items()], least=0.5, lead=0.2)
        return posixpath.join(best, posixpath.basename(path)) if best is not None else None


def _clear_best(scores: list[tuple[float, T]], least: float, lead: float) -> T | None:
    """Never a guess: the best must be good enough, and well ahead of the next."""
    ranked = sorted(scores, key=lambda pair: -pair[0])
    is_clear = ranked and ranked[0][0] >= least and (len(ranked) == 1 or ranked[0][0] - ranked[1][0] >= lead)
    return ranked[0][1] if is_clear else None
