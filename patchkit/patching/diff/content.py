"""Works out the bytes that a file has after its part of a diff."""

from patchkit.errors import UsageError
from patchkit.patching.diff.cursor import RECUT
from patchkit.patching.diff.placement import place_hunks
from patchkit.patching.model import FileDiff, Hunk, Placement, Replacement
from patchkit.patching.target import Target, is_named_by, plain
from patchkit.results import HunkResult, State
from patchkit.support.files import encode
from patchkit.support.trees import REGULAR, Entry


def created(file: FileDiff) -> Entry:
    """The file that the diff creates."""
    if file.binary:
        data = _binary_result(file, b"")
    else:
        data = encode("".join(line for hunk in file.hunks for line in hunk.after))
    entry = Entry(data, file.new_mode or REGULAR)
    if not file.new_id or is_named_by(file.new_id, entry):
        return entry
    # A patch that was saved with CRLF is read with LF. Only the id tells that the file itself had CRLF.
    with_crlf = Entry(data.replace(b"\n", b"\r\n"), entry.mode)
    if with_crlf.id.startswith(file.new_id):
        return with_crlf
    if file.ends_raggedly:
        raise _truncated(file)
    return entry


def is_deleted_content(file: FileDiff, entry: Entry) -> bool:
    if file.binary:
        return is_named_by(file.old_id, entry)
    return is_same_text(entry.data, encode("".join(line for hunk in file.hunks for line in hunk.before)))


def is_same_text(one: bytes, other: bytes) -> bool:
    """Line endings aside, unless it is binary."""
    return one == other or (b"\0" not in one and one.replace(b"\r\n", b"\n") == other.replace(b"\r\n", b"\n"))


def patched_binary(file: FileDiff, entry: Entry) -> tuple[list[HunkResult], bytes]:
    assert file.binary
    if is_named_by(file.new_id, entry):
        return [HunkResult(file.path, 0, State.APPLIED)], entry.data
    if file.binary[0] is None or not is_named_by(file.old_id, entry):
        message = "the binary file differs from the one that the patch was cut from"
        return [HunkResult(file.path, 0, State.STALE, message)], entry.data
    return [HunkResult(file.path, 0, State.APPLIES)], _binary_result(file, entry.data)


def patched_text(file: FileDiff, entry: Entry, original: Entry | None, nearest: bool) -> tuple[list[HunkResult], Entry]:
    target = Target(file.path, entry)
    placements = place_hunks(file, target, original, nearest)
    replacements = []
    for hunk, placed in zip(file.hunks, placements, strict=True):
        if placed.state == State.APPLIES:
            replacements += _replacements(file, hunk, target, placed.at)
    lines = list(target.lines)
    replacements.sort(key=lambda change: (change.start, change.end))
    # From the bottom up, so that the line numbers above stay true.
    for start, end, added in reversed(replacements):
        lines[start:end] = added
    patched = entry.with_lines(lines)
    if file.ends_raggedly and not nearest and _is_truncated(file, target, placements[-1], patched.data):
        raise _truncated(file)
    return [HunkResult(file.path, placed.at + 1, placed.state, placed.message) for placed in placements], patched


def _replacements(file: FileDiff, hunk: Hunk, target: Target, at: int) -> list[Replacement]:
    """A hunk that fits to the byte is taken to the byte, as git does. Otherwise the file keeps its line endings."""
    if hunk.before:
        is_exact = target.holds_exactly(hunk.before, at)
    else:
        is_exact = not target.lines or (bool(file.old_id) and target.entry.id.startswith(file.old_id))
    replacements = []
    for start, end, added in hunk.changes():
        if not is_exact:
            newline = target.newline_at(at + start)
            added = [plain(line).replace("\n", newline) for line in added]
        replacements.append(Replacement(at + start, at + end, added))
    return replacements


def _truncated(file: FileDiff) -> UsageError:
    return UsageError(f"{file.place}: truncated: the patch file ends inside the last hunk for {file.path}", RECUT)


def _is_truncated(file: FileDiff, target: Target, placed: Placement, result: bytes) -> bool:
    """A lost newline or lost blank lines look like a truncation; the tree tells them apart."""
    hunk = file.hunks[-1]
    if placed.state == State.STALE:
        if not hunk.assumed_blanks and not _is_cut_mid_line(target, hunk.before):
            return False
        certain = hunk.before[: -hunk.assumed_blanks - 1]
        return not certain or bool(target.find(certain))
    if hunk.assumed_blanks or not hunk.trailing:
        return is_named_by(file.old_id, target.entry) and not is_named_by(file.new_id, Entry(result))
    return False


def _is_cut_mid_line(target: Target, before: list[str]) -> bool:
    """Whether the file has the hunk's lines, and goes on where the last of them ends."""
    if len(before) < 2:
        return False
    *whole, last = before
    for at in target.find(whole):
        following = at + len(whole)
        if following < len(target.lines) and target.lines[following].startswith(last.rstrip("\r\n")):
            return True
    return False


def _binary_result(file: FileDiff, base: bytes) -> bytes:
    assert file.binary and file.binary[0]
    try:
        data = file.binary[0].result(base)
    except ValueError as error:
        raise UsageError(f"{file.place}: the binary hunk cannot be used: {error}", RECUT) from None
    if not is_named_by(file.new_id, Entry(data)):
        raise UsageError(f"{file.place}: the binary hunk does not give the file that it names", RECUT)
    return data
