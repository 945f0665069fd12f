"""Changes single values in a recipe or a series file, and keeps every other byte: comments, quotes, encoding."""

import json
import re
from pathlib import Path

import yaml

from patchkit.errors import UsageError
from patchkit.support import limits, yamldoc
from patchkit.support.files import encode, read_saved_text, saved_encoding
from patchkit.support.yamldoc import Value


def yaml_text(text: str) -> str:
    return text if re.fullmatch(r"[\w./][\w./:+@~=%-]*(?<!:)", text, re.ASCII) else json.dumps(text, ensure_ascii=False)


class SavedText:
    """A person's file as text. `data` encodes it the way that it was saved."""

    def __init__(self, path: Path, limit: int = limits.YAML_BYTES) -> None:
        self.path = path
        self.text = read_saved_text(path, limit)
        self._mark, self._codec = saved_encoding(path.read_bytes())
        self.newline = "\r\n" if "\r\n" in self.text else "\n"

    @property
    def data(self) -> bytes:
        return self._mark + (encode(self.text) if self._codec == "utf-8" else self.text.encode(self._codec, "replace"))

    def splice(self, start: int, end: int, new: str) -> None:
        self.text = self.text[:start] + new.replace("\n", self.newline) + self.text[end:]

    def append_line(self, line: str) -> None:
        is_open = bool(self.text) and not self.text.endswith("\n")
        self.splice(len(self.text), len(self.text), "\n" * is_open + line + "\n")


def _span(value: Value) -> tuple[int, int]:
    return value.node.start_mark.index, value.node.end_mark.index


class RecipeText(SavedText):
    def _keys(self) -> dict[str, Value]:
        return yamldoc.parse(self.text, self.path).mapping()

    def set_source(self, key: str, new: str) -> None:
        """Only a key that the recipe has."""
        value = self._keys()["source"].mapping().get(key)
        if value and value.text() != new:
            start, end = _span(value)
            start += len(found[0]) if (found := re.compile(r"(?:[&!]\S+\s+)+").match(self.text, start, end)) else 0
            quote = self.text[start] if self.text[start] in "'\"" and yaml_text(new) == new else ""
            self.splice(start, start + len(self.text[start:end].rstrip()), f"{quote}{yaml_text(new)}{quote}")

    def patch_entries(self) -> list[Value]:
        listed = self._keys().get("patches")
        return listed.items() if listed else []

    def remove_patch(self, index: int) -> None:
        entries = self.patch_entries()
        start, end = _span(entries[index])
        if not self._is_flow():
            first = self.text.rfind("\n", 0, self.text.rfind("-", 0, start)) + 1
            self.splice(first, self.text.find("\n", end) + 1 or len(self.text), "")
        elif following := re.compile(r"\s*,[ \t]*").match(self.text, end):
            self.splice(start, following.end(), "")
        else:
            self.splice(len(self.text[:start].rstrip(" ").removesuffix(",")), end, "")

    def add_patch(self, entry: str) -> None:
        listed, entries, new = self._keys().get("patches"), self.patch_entries(), yaml_text(entry)
        if listed is None:
            if self.text.lstrip().startswith("{") or re.search(r"(?m)^\.\.\.\s*$", self.text):
                raise UsageError(f"{self.path} has no `patches` to add to", "Add 'patches: []' to it.")
            self.append_line(f"patches:\n  - {new}")
        elif self._is_flow():
            at = _span(entries[-1])[1] if entries else _span(listed)[0] + 1
            self.splice(at, at, ", " * bool(entries) + new)
        else:
            start, end = _span(entries[-1] if entries else listed)
            lead = self.text[self.text.rfind("\n", 0, start) + 1 : start] if entries else "  - "
            at = end + len(re.split(r"\r?\n", self.text[end:], maxsplit=1)[0])
            self.splice(at, at, f"\n{lead}{new}")

    def _is_flow(self) -> bool:
        node = self._keys()["patches"].node
        return isinstance(node, yaml.SequenceNode) and bool(node.flow_style)
