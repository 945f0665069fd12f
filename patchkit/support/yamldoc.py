"""Strict YAML for recipes and rules: every scalar stays the text that was typed, and knows its line."""

from collections.abc import Collection
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import yaml

from patchkit.errors import UsageError, suggest
from patchkit.support import limits
from patchkit.support.files import normal_path, path_fault, read_saved_text

_QUOTE = "Put the value in single quotes."
_SWITCHES = {"true": True, "yes": True, "on": True, "false": False, "no": False, "off": False}


@dataclass(frozen=True)
class Value:
    node: yaml.Node
    file: Path
    key: str = ""

    @property
    def line(self) -> int:
        return int(self.node.start_mark.line) + 1

    @property
    def is_list(self) -> bool:
        return isinstance(self.node, yaml.SequenceNode)

    @property
    def is_mapping(self) -> bool:
        return isinstance(self.node, yaml.MappingNode)

    @property
    def is_blank(self) -> bool:
        return isinstance(self.node, yaml.ScalarNode) and not self.node.value and not self.node.style

    def error(self, problem: str, hint: str = "") -> UsageError:
        if self.key:
            problem = f"{self.key}: {problem}"
        return UsageError(f"{self.file}:{self.line}: {problem}", hint)

    def _wrong_type(self, wanted: str, hint: str) -> UsageError:
        found = "a single value"
        if self.is_list:
            found = "a list"
        elif self.is_mapping:
            found = "a mapping"
        elif self.is_blank:
            found = "nothing"
        return self.error(f"expected {wanted}, found {found}", hint)

    def text(self, allow_empty: bool = False) -> str:
        if not isinstance(self.node, yaml.ScalarNode):
            raise self._wrong_type("a single value", "Give one value; quote it if it holds [ ], { } or ': '.")
        if self.is_blank or not (allow_empty or self.node.value.strip()):
            raise self.error("has no value", "Give one. An unquoted # starts a comment: write '#include <x>'.")
        text = str(self.node.value)
        if any(char == "\0" or "\ud800" <= char <= "\udfff" for char in text):
            raise self.error("holds a character that is not text", "Remove the escape sequence.")
        return text

    def as_switch(self) -> bool | None:
        """None where it is none of YAML's words for yes and no."""
        if self.is_list:
            return None
        return _SWITCHES.get(self.text().lower())

    def choice(self, choices: Collection[str]) -> str:
        if self.text() not in choices:
            raise self.error(f"unknown value '{self.text()}'", suggest(self.text(), choices))
        return self.text()

    def inner_path(self) -> str:
        """A path that stays inside its root."""
        if fault := path_fault(self.text()):
            raise self.error(f"'{self.text()}' {fault}", "Give a relative path that stays inside the tree.")
        return normal_path(self.text().replace("\\", "/"))

    def items(self) -> list["Value"]:
        if self.is_blank:
            return []
        if not self.is_list:
            raise self._wrong_type("a list", "Write it as [first, second], or one '- item' a line.")
        return [Value(node, self.file, self.key) for node in self.node.value]

    def one_or_more(self) -> list["Value"]:
        if self.is_list:
            return self.items()
        return [self]

    def mapping(self, allowed: Collection[str] | None = None, required: Collection[str] = ()) -> dict[str, "Value"]:
        if not self.is_mapping and not self.is_blank:
            raise self._wrong_type("a mapping", "Write 'key: value' lines, with a space after each colon.")
        values: dict[str, Value] = {}
        lines: dict[str, int] = {}
        for key_node, node in self.node.value or []:
            key = Value(key_node, self.file, self.key)
            name = key.text()
            if name in values:
                raise key.error(f"duplicate key '{name}' (first on line {lines[name]})", "Keep one of the two.")
            if allowed is not None and name not in allowed:
                raise key.error(f"unknown key '{name}'", suggest(name, allowed))
            values[name] = Value(node, self.file, f"{self.key}.{name}".removeprefix("."))
            lines[name] = key.line
        for name in required:
            if name not in values:
                raise self.error(f"the key '{name}' is missing", f"Add '{name}: ...'.")
        return values


def load(path: Path) -> Value:
    return parse(read_saved_text(path, limits.YAML_BYTES), path)


def parse(text: str, path: Path) -> Value:
    try:
        _check_shape(text, path)
        node = yaml.compose(text, yaml.BaseLoader)
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a password.
        mark = error.problem_mark or error.context_mark
        problem = ", ".join(filter(None, [error.context, error.problem]))
        raise UsageError(
            f"{path}:{_line_of(mark)}: not valid YAML: {problem}",
            "Indent with spaces, and put text that holds : # { } [ ] & * or ! in single quotes.",
        ) from None
    except yaml.reader.ReaderError as error:
        line = text.count("\n", 0, error.position) + 1
        raise UsageError(f"{path}:{line}: holds bytes that are not UTF-8 text", "Save it as UTF-8.") from None
    except (ValueError, OverflowError):
        raise UsageError(f"{path}:1: not valid YAML: an escape sequence is out of range", _QUOTE) from None
    if node is None:
        raise UsageError(f"{path}:1: the file is empty", "Check that it was saved.")
    return Value(node, path)


def _check_shape(text: str, path: Path) -> None:
    """Enforce the limits, and refuse `!x` and `&x`, which YAML would silently drop from a piece of code."""
    depth = aliases = 0
    unused_anchors: dict[str | None, str] = {}
    for event in yaml.parse(text, yaml.BaseLoader):
        place = f"{path}:{_line_of(event.start_mark)}"
        if isinstance(event, yaml.CollectionStartEvent):
            depth += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            depth -= 1
        elif isinstance(event, yaml.AliasEvent):
            aliases += 1
            unused_anchors.pop(event.anchor, None)
        elif isinstance(event, yaml.ScalarEvent) and event.anchor:
            unused_anchors[event.anchor] = place
        if getattr(event, "tag", None) not in (None, "tag:yaml.org,2002:str"):
            raise UsageError(f"{place}: YAML reads a leading '!' as a tag", _QUOTE)
        if depth > limits.YAML_DEPTH:
            raise UsageError(f"{place}: nested deeper than the limit of {limits.YAML_DEPTH}", "Flatten it.")
        if aliases > limits.YAML_ALIASES:
            raise UsageError(
                f"{place}: more aliases than the limit of {limits.YAML_ALIASES}",
                "Write the values out in place of the aliases.",
            )
    if unused_anchors:
        anchor, place = unused_anchors.popitem()
        raise UsageError(f"{place}: YAML reads '&{anchor}' as an anchor, and nothing refers to it", _QUOTE)


def _line_of(mark: Any) -> int:
    """PyYAML counts from 0, and some of its errors have no mark."""
    if mark is None:
        return 1
    return int(mark.line) + 1
