"""What the tests of `bump` share."""

import re
from pathlib import Path

from helpers import contents, function, recipe

from patchkit.merge.moves import Moves
from patchkit.merge.tree_merge import merge_trees
from patchkit.support.trees import Entry, Folder, Overlay

SRC = Path(".patchkit/r/src")
ONE, TWO = function("one"), function("two")


def project():
    return {path: entry for path, entry in contents(".").items() if path.startswith(("p/", "r.yaml"))}


def with_a_conflict(repo):
    """The second of three patches conflicts."""
    repo.commit({"a.c": ONE + TWO, "b.c": ONE})
    steps = [
        {"a.c": ONE + function("two", "2")},
        {"a.c": function("one", "2") + function("two", "2")},
        {"b.c": function("one", "2")},
    ]
    recipe(repo, [repo.series("p", *steps)])
    repo.commit({"a.c": function("one", "3") + TWO}, "Scale by <b>three</b> @someone #12")
    return project()


def resolve(name, lines):
    text, count = re.subn(r"(?s)<<<<<<< .*?>>>>>>> patch\n", lines, (SRC / name).read_text())
    assert count
    (SRC / name).write_text(text)


def merge(base, ours, theirs):
    """In memory. Ours and theirs are changes to the base, where None deletes. Gives the merge and its tree's texts."""

    def entries(files):
        return {path: None if text is None else Entry(text.encode()) for path, text in files.items()}

    old = Overlay(Folder(Path("nothing")), entries(base))
    new = Overlay(old, entries(theirs))
    merged = merge_trees(Moves(old, new, list(theirs)), entries(ours), {})
    result = Overlay(new, merged.changes)
    return merged, {path: result.get(path).text for path in result.paths()}


def bumped(cli, repo, base, patched, upstream, code=0):
    repo.commit(base)
    recipe(repo, [repo.series("p", patched)])
    repo.commit(upstream, "upstream's change")
    return cli("bump", "r.yaml", "--json", code=code)
