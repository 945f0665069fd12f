"""Writes changes as a git-style diff that `git apply`, `patch -p1` and quilt all take."""

from collections.abc import Mapping

from patchkit.patching.binary import encode_literal
from patchkit.patching.diff.names import quote
from patchkit.patching.headings import heading_for
from patchkit.support.files import split_lines
from patchkit.support.trees import SYMLINK, Changes, Entry, Tree
from patchkit.syntax.linediff import Change, compare

CONTEXT = 3


def write_diff(before: Tree, changes: Changes, renames: Mapping[str, str] | None = None, id_length: int = 9) -> str:
    """`renames` maps new names to old ones. Files come in the order of their names."""
    changes = {path: new for path, new in changes.items() if new != before.get(path)}
    sources = _renames(before, changes, renames or {})
    parts = []
    for path, new in sorted(changes.items()):
        old_path = sources.get(path, path)
        old = before.get(old_path)
        if old and new and (old.mode == SYMLINK) != (new.mode == SYMLINK):
            parts += [_file(path, old, path, None, id_length), _file(path, None, path, new, id_length)]
        elif path not in sources.values():
            parts.append(_file(old_path, old, path, new, id_length))
    return "".join(parts)


def _renames(before: Tree, changes: Changes, given: Mapping[str, str]) -> dict[str, str]:
    removed = {path: before.get(path) for path, new in changes.items() if new is None}
    sources = {}
    for path, new in sorted(changes.items()):
        if new and not before.get(path) and new.mode != SYMLINK:
            identical = (old for old, entry in sorted(removed.items()) if entry == new and new.data)
            if source := (given[path] if given.get(path) in removed else next(identical, None)):
                sources[path] = source
                del removed[source]
    return sources


def _file(old_path: str, old: Entry | None, new_path: str, new: Entry | None, id_length: int) -> str:
    old_name, new_name = quote(f"a/{old_path}"), quote(f"b/{new_path}")
    head = [f"diff --git {old_name} {new_name}"]
    if old and new and old.mode != new.mode:
        head += [f"old mode {old.mode:o}", f"new mode {new.mode:o}"]
    elif new and not old:
        head.append(f"new file mode {new.mode:o}")
    elif old and not new:
        head.append(f"deleted file mode {old.mode:o}")
    if old_path != new_path:
        head += [f"rename from {quote(old_path)}", f"rename to {quote(new_path)}"]
    if old and new and old.data == new.data:
        return "\n".join(head) + "\n"
    is_binary = any(entry.is_binary for entry in (old, new) if entry)
    old_id, new_id = ((entry.id if entry else "0" * 40)[: 40 if is_binary else id_length] for entry in (old, new))
    head.append(f"index {old_id}..{new_id}" + (f" {new.mode:o}" if old and new and old.mode == new.mode else ""))
    if is_binary:
        body = "".join(encode_literal(entry.data if entry else b"") for entry in (new, old))
        return "\n".join([*head, "GIT binary patch", body])
    body = write_hunks(split_lines(old.text) if old else [], split_lines(new.text) if new else [])
    for mark, name, entry in (("---", old_name, old), ("+++", new_name, new)) if body else ():
        head.append(f"{mark} {name}{chr(9) * (' ' in name)}" if entry else f"{mark} /dev/null")
    return "\n".join([*head, body])


def _span(start: int, end: int) -> str:
    return str(start + 1) if end - start == 1 else f"{start + (end > start)},{end - start}"


def _marked(sign: str, lines: list[str]) -> list[str]:
    return [sign + line + ("" if line.endswith("\n") else "\n\\ No newline at end of file\n") for line in lines]


def write_hunks(old: list[str], new: list[str]) -> str:
    groups: list[list[Change]] = []
    for change in compare(old, new):
        if groups and change.old_start - groups[-1][-1].old_end <= 2 * CONTEXT:
            groups[-1].append(change)
        else:
            groups.append([change])
    rows = []
    for group in groups:
        start, end = max(group[0].old_start - CONTEXT, 0), min(group[-1].old_end + CONTEXT, len(old))
        new_span = _span(start + group[0].new_start - group[0].old_start, end + group[-1].new_end - group[-1].old_end)
        rows.append(f"@@ -{_span(start, end)} +{new_span} @@ {heading_for(old, start)}".rstrip() + "\n")
        for change in group:
            rows += _marked(" ", old[start : change.old_start]) + _marked("-", old[change.old_start : change.old_end])
            rows += _marked("+", new[change.new_start : change.new_end])
            start = change.old_end
        rows += _marked(" ", old[start:end])
    return "".join(rows)
