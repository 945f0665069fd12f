"""Seeded edits to a real tree, each of which leaves a mark by which it can be found again."""

import random
import re
import subprocess
from dataclasses import dataclass
from pathlib import Path

from patchkit.source.snapshot import Snapshot

_STATEMENT = re.compile(r" {4,}[A-Za-z].*[\w)];\n")
_FOLDERS = (
    "src/",
    "common/",
    "ggml/src/ggml-cuda/",
    "ggml/src/ggml-cpu/ggml",
    "ggml/src/ggml-backend",
    "ggml/src/ggml.c",
)


@dataclass(frozen=True)
class SeededEdit:
    path: str
    line: int
    """Counted from 0."""
    mark: str
    kind: str
    """insert puts a call after the line, and append an argument into it; guard puts it under an #if."""

    def applied_to(self, lines: list[str]) -> list[str]:
        line = lines[self.line]
        new = {
            "insert": [line, f"{line[: len(line) - len(line.lstrip())]}{self.mark}();\n"],
            "append": [line.replace(");\n", f", {self.mark});\n")],
            "guard": [f"#ifndef {self.mark}\n", line, "#endif\n"],
        }
        return [*lines[: self.line], *new[self.kind], *lines[self.line + 1 :]]


def lines_of(tree: Snapshot, path: str) -> list[str]:
    return tree.read(path).text.splitlines(True)


def seeded_edits(tree: Snapshot, count: int, seed: int) -> list[SeededEdit]:
    """Every statement of the core sources is as likely as any other."""
    paths = [path for path in tree.paths() if path.startswith(_FOLDERS) and path.endswith((".cpp", ".c", ".cu"))]
    places = []
    for path in paths:
        for index, line in enumerate(lines_of(tree, path)):
            if _STATEMENT.fullmatch(line):
                places.append((path, index, line))
    chooser, edits = random.Random(seed), []
    for number, (path, index, line) in enumerate(chooser.sample(places, count)):
        kinds = ["insert", "guard"]
        if line.endswith(");\n") and "()" not in line:
            kinds.append("append")
        edits.append(SeededEdit(path, index, f"SEEDED_{number}_", chooser.choice(kinds)))
    return edits


def git(folder: Path, *arguments: str | Path, check: bool = True) -> subprocess.CompletedProcess[bytes]:
    identity = ["-c", "user.name=benchmark", "-c", "user.email=benchmark@patchkit.invalid", "-c", "gc.auto=0"]
    return subprocess.run(["git", *identity, *arguments], cwd=folder, capture_output=True, check=check)


def write_series(tree: Snapshot, repository: Path, folder: Path, count: int, edits_each: int = 5) -> None:
    """`count` mails, cut by git from a repository that holds `tree`, and which is then put back."""
    edits = seeded_edits(tree, count * edits_each, seed=1)
    base = git(repository, "rev-parse", "HEAD").stdout.decode().strip()
    for number in range(1, count + 1):
        so_far = edits[: number * edits_each]
        paths = sorted({edit.path for edit in so_far[-edits_each:]})
        for path in paths:
            lines = lines_of(tree, path)
            # From the bottom up, so that the line numbers stay true.
            for edit in sorted(so_far, key=lambda edit: -edit.line):
                if edit.path == path:
                    lines = edit.applied_to(lines)
            (repository / path).write_text("".join(lines), errors="surrogateescape")
        git(repository, "commit", "-qm", f"Seeded patch {number}", *paths)
    git(repository, "format-patch", "-q", "-o", folder, base)
    git(repository, "reset", "-q", "--hard", base)


def commit_tree(source: Path, repository: Path) -> None:
    """Make `source` the next commit of `repository`."""
    repository.mkdir(exist_ok=True)
    git(repository, "init", "-q")
    git(repository, f"--work-tree={source}", "add", "-Af")
    git(repository, "commit", "-qm", source.name)
    git(repository, "reset", "-q", "--hard")
    git(repository, "clean", "-qfdx")  # files that `source` no longer has
