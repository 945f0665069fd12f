"""Writes a rule as the YAML that a person would."""

import json

from patchkit.patching.model import Action, Edit
from patchkit.patching.rule.step import Rule

_INDENT = "  "


def write_rule(rule: Rule) -> str:
    lines = []
    if rule.description:
        lines += _entry("description", rule.description)
    if rule.upstream_status:
        lines += _entry("upstream_status", rule.upstream_status)
    lines += _conditions("needed_while", rule.metadata.needed_while)
    lines += _conditions("when", rule.metadata.when)
    lines.append("edits:")
    for edit in rule.edits:
        first, *rest = _edit(edit)
        lines += _indented([f"- {first}", *_indented(rest)])
    return "\n".join(lines) + "\n"


def _conditions(title: str, conditions: dict[str, tuple[str, ...]]) -> list[str]:
    if not conditions:
        return []
    lines = []
    for key, values in conditions.items():
        if len(values) == 1:
            lines += _entry(key, values[0])
        else:
            lines += [f"{key}:", *_indented([f"- {_scalar(value)}" for value in values])]
    return [f"{title}:", *_indented(lines)]


def _edit(edit: Edit) -> list[str]:
    lines = _entry("file", edit.file)
    if edit.within:
        lines += _entry("within", edit.within)
    lines += _entry("match", edit.match)
    if edit.action == Action.GUARD:
        lines.append(f"guard: {{around: {edit.around}, unless: [{', '.join(edit.unless)}]}}")
    elif edit.action == Action.DELETE:
        lines.append("delete: true")
    else:
        lines += _entry(edit.action, edit.text)
    if edit.count != 1:
        lines.append(f"count: {edit.count or 'all'}")
    return lines


def _entry(key: str, text: str) -> list[str]:
    # A block takes its indentation from its first line, and cannot hold control characters.
    if "\n" in text and not text[0].isspace() and text.replace("\n", "").isprintable():
        return [f"{key}: |", *_indented(text.removesuffix("\n").split("\n"))]
    return [f"{key}: {_scalar(text)}"]


def _scalar(text: str) -> str:
    has_syntax = ": " in text or " #" in text or text.endswith((":", " "))
    if text[:1].isalpha() and text.isprintable() and not has_syntax:
        return text
    return json.dumps(text, ensure_ascii=False)


def _indented(lines: list[str]) -> list[str]:
    return [line and _INDENT + line for line in lines]
