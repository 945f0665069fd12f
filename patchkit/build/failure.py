"""Turns the output of a failed configure or build into its first errors, with cause and cure above them."""

import itertools
import os
import re
from pathlib import Path

from patchkit.errors import BuildError, raise_if_disk_full
from patchkit.events import Recorder
from patchkit.faults.diagnosis import diagnose
from patchkit.faults.messages import errors_in
from patchkit.results import Finding, Severity
from patchkit.support.files import shown

# The linker's own lines say why it failed. The driver's last line only says that it did.
_ERROR = re.compile(
    r"\berror\b:|^CMake Error|undefined (reference|symbol)|^bwrap: |multiple definition of"
    r"|^\S*\bld(?:\.\w+)?: (?!warning|.*: in function )"
)
_NEXT_TOPIC = re.compile(r"\[\d+/\d+\] |ninja: |FAILED: |-- |CMake Warning|.*\bwarning: ")
_MOST_ERRORS, _LINES_EACH, _WIDEST = 5, 8, 220  # about one screen
_LONGEST_MESSAGE = 1000  # what follows in a longer line is a command, which may hold any word


def _block(lines: list[str]) -> list[str]:
    """An error's line, and those after it that belong to it."""
    block = lines[:1]
    for line in lines[1:_LINES_EACH]:
        if _NEXT_TOPIC.match(line):
            break
        block.append(line)
    return block


def first_errors(output: str) -> str:
    lines = output.splitlines()
    starts = [index for index, line in enumerate(lines) if _ERROR.search(line[:_LONGEST_MESSAGE])]
    blocks: dict[str, list[str]] = {}
    for start, end in itertools.pairwise([*starts, len(lines)]):
        blocks.setdefault(lines[start], _block(lines[start:end]))
    kept = [line for block in list(blocks.values())[:_MOST_ERRORS] for line in block] or lines[-_LINES_EACH:]
    if len(blocks) > _MOST_ERRORS:
        kept.append(f"and {len(blocks) - _MOST_ERRORS} more errors")
    return "\n".join(line[:_WIDEST] for line in kept if line.strip())


def in_tree(file: str, folder: Path, source: Path) -> str:
    """A compiler's path, which counts from `folder`, as a path in the tree where it is one."""
    path = Path(os.path.normpath(folder / file))
    if path.is_relative_to(source):
        return path.relative_to(source).as_posix()
    return str(path)


def tool_failure(
    message: str, output: str, log: Path, source: Path, recorder: Recorder, cwd: Path | None = None
) -> BuildError:
    """`cwd` is for one of the recipe's own commands, which do not run beside their log."""
    raise_if_disk_full(output)
    hint = f"The full log is {shown(log)}."
    if cwd is None:
        hint += " After a fix, the next run goes on from here."
    diagnosis = diagnose(output)
    if diagnosis is None:
        return BuildError(message, hint, first_errors(output))
    errors = errors_in(output, lambda file: in_tree(file, cwd or log.parent, source))
    errors.sort(key=lambda error: diagnosis.symbol not in error.text)
    file, line = "", 0
    if errors:
        file, line = errors[0].file, errors[0].line
    recorder.add(Finding(diagnosis.kind, Severity.ERROR, file, line, diagnosis.symbol, diagnosis.cause, diagnosis.cure))
    return BuildError(f"{message}: {diagnosis.cause}", hint, first_errors(output), cure=diagnosis.cure)
