"""Changes single values in a recipe or a series file, and keeps every other byte: comments, quotes, encoding."""

import json
import re
from collections.abc import Mapping
from pathlib import Path

import yaml

from patchkit.errors import UsageError
from patchkit.support import limits, yamldoc
from patchkit.support.files import encode, read_saved_text, saved_encoding
from patchkit.support.yamldoc import Value


def yaml_text(text: str) -> str:
    """Plain where YAML allows that, else quoted."""
    if re.fullmatch(r"[\w./][\w./:+@~=%-]*(?<!:)", text, re.ASCII):
        return text
    return json.dumps(text, ensure_ascii=False)


class SavedText:
    """A person's file as text. `data` encodes it the way that it was saved."""

    def __init__(self, path: Path, limit: int = limits.YAML_BYTES, new_text: str | None = None) -> None:
        """With `new_text`, the file is yet to be made."""
        self.path = path
        if new_text is None:
            self.text = read_saved_text(path, limit)
            self.original: bytes | None = path.read_bytes()
        else:
            self.text = new_text
            self.original = None
        self._mark, self._codec = saved_encoding(self.original or b"")
        self.newline = "\r\n" if "\r\n" in self.text else "\n"

    @property
    def data(self) -> bytes:
        if self._codec == "utf-8":
            return self._mark + encode(self.text)
        return self._mark + self.text.encode(self._codec, "replace")

    def set_data(self, data: bytes) -> None:
        """From bytes in the file's own encoding."""
        self.text = data.removeprefix(self._mark).decode(self._codec, "surrogateescape")

    def require_unchanged(self) -> None:
        on_disk = self.path.read_bytes() if self.path.exists() else None
        if on_disk != self.original:
            raise UsageError(f"{self.path} was changed while patchkit ran; nothing was written", "Run it again.")

    def splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new.replace("\n", self.newline) + self.text[end:]

    def append_line(self, line: str) -> None:
        if self.text and not self.text.endswith("\n"):
            line = "\n" + line
        self.splice(len(self.text), len(self.text), line + "\n")


def _span(value: Value) -> tuple[int, int]:
    return value.node.start_mark.index, value.node.end_mark.index


class RecipeText(SavedText):
    def _keys(self) -> dict[str, Value]:
        return yamldoc.parse(self.text, self.path).mapping()

    def set_source(self, key: str, new: str) -> None:
        """Only a key that the recipe has."""
        value = self._keys()["source"].mapping().get(key)
        if value is None or value.text() == new:
            return
        start, end = _span(value)
        # An anchor or a tag before the value stays.
        if decoration := re.compile(r"(?:[&!]\S+\s+)+").match(self.text, start, end):
            start = decoration.end()
        written = yaml_text(new)
        quote = self.text[start]
        if quote in "'\"" and written == new:
            written = f"{quote}{new}{quote}"
        self.splice(start, start + len(self.text[start:end].rstrip()), written)

    def patch_entries(self) -> list[Value]:
        listed = self._keys().get("patches")
        return listed.items() if listed else []

    def replace_patches(self, replacements: Mapping[int, list[str]]) -> None:
        """By the entries' places in the list. An entry with nothing in its place is removed."""
        entries, is_flow = self.patch_entries(), self._is_flow()
        for index in sorted(replacements, reverse=True):  # so that the earlier offsets still hold
            start, end = _span(entries[index])
            if replacements[index]:
                separator = ", " if is_flow else f"\n{self._lead(start)}"
                self.splice(start, end, separator.join(map(yaml_text, replacements[index])))
            else:
                self._remove_item(start, end, is_flow)

    def _remove_item(self, start: int, end: int, is_flow: bool) -> None:
        if not is_flow:
            first = self.text.rfind("\n", 0, self.text.rfind("-", 0, start)) + 1
            self.splice(first, self.text.find("\n", end) + 1 or len(self.text), "")
        elif following := re.compile(r"\s*,[ \t]*").match(self.text, end):
            self.splice(start, following.end(), "")
        else:
            self.splice(len(self.text[:start].rstrip(" ").removesuffix(",")), end, "")

    def _lead(self, offset: int) -> str:
        """The indentation and dash before the list item at `offset`."""
        return self.text[self.text.rfind("\n", 0, offset) + 1 : offset]

    def add_patch(self, entry: str) -> None:
        listed = self._keys().get("patches")
        entries = self.patch_entries()
        new = yaml_text(entry)
        if listed is None:
            if self.text.lstrip().startswith("{") or re.search(r"(?m)^\.\.\.\s*$", self.text):
                raise UsageError(f"{self.path} has no `patches` to add to", "Add 'patches: []' to it.")
            self.append_line(f"patches:\n  - {new}")
        elif self._is_flow() and entries:
            self._insert(_span(entries[-1])[1], f", {new}")
        elif self._is_flow():
            self._insert(_span(listed)[0] + 1, new)
        elif entries:
            start, end = _span(entries[-1])
            self._insert(self._line_end(end), f"\n{self._lead(start)}{new}")
        else:
            self._insert(self._line_end(_span(listed)[1]), f"\n  - {new}")

    def _insert(self, offset: int, new: str) -> None:
        self.splice(offset, offset, new)

    def _line_end(self, offset: int) -> int:
        return offset + len(re.split(r"\r?\n", self.text[offset:], maxsplit=1)[0])

    def _is_flow(self) -> bool:
        node = self._keys()["patches"].node
        return isinstance(node, yaml.SequenceNode) and bool(node.flow_style)
