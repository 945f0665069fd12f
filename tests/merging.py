"""The merge's own objects, made of short texts. In those, `|` ends a line."""

from pathlib import Path

from patchkit.merge.alignment import Alignment
from patchkit.merge.cascade import Versions
from patchkit.merge.document import Document
from patchkit.merge.hunk import Hunk, Placement, hunks_between
from patchkit.merge.moves import Moves
from patchkit.results import State
from patchkit.support.trees import Entry, Folder, Overlay


def lines(text):
    return [f"{line}\n" for line in text.split("|")] if text else []


def short(found):
    return "".join(found).removesuffix("\n").replace("\n", "|")


def numbered(pattern, count, first=0):
    return "|".join(pattern % number for number in range(first, first + count))


def doc(text, path="a.c"):
    return Document(path, Entry("".join(lines(text)).encode()))


def versions(base, ours, theirs, path="a.c"):
    return Versions(doc(base, path), doc(ours, path), doc(theirs, path))


def only_hunk(base, ours, path="a.c"):
    (hunk,) = hunks_between(doc(base, path), doc(ours, path))
    return hunk


def aligned(hunk, theirs):
    file = doc(theirs, hunk.base.path)
    return Alignment(hunk.base, file, hunk.base.span, file.span)


def hunk_at(base, start, end, added=""):
    return Hunk(base, start, end, lines(added), start)


def placed_at(hunk, file, start, end=None, state=State.CARRIED):
    return Placement(hunk, file, start, start + len(hunk.removed) if end is None else end, hunk.added, state)


def moves_between(base, theirs):
    """Each is a whole tree, or the text of a.c."""

    def tree(files):
        files = files if isinstance(files, dict) else {"a.c": files}
        entries = {path: text if isinstance(text, Entry) else doc(text).entry for path, text in files.items()}
        return Overlay(Folder(Path("nothing")), entries)

    old, new = tree(base), tree(theirs)
    return Moves(old, new, [path for path in sorted({*old.paths(), *new.paths()}) if old.get(path) != new.get(path)])
