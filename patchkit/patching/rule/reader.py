"""Reads a rule: a YAML file of anchored edits."""

import re
from dataclasses import replace

from patchkit.errors import suggest
from patchkit.ggml.layout import BACKEND_MACROS
from patchkit.patching.metadata import NEED_KEYS, WHEN_KEYS, condition_values
from patchkit.patching.model import Action, Around, Edit, Metadata
from patchkit.patching.rule.pattern import Pattern, captures_in
from patchkit.patching.rule.step import Rule
from patchkit.support.yamldoc import Value
from patchkit.syntax.languages import is_c_file, language_of

RULE_KEYS = ("description", "upstream_status", "needed_while", "when", "edits")
EDIT_KEYS = ("file", "within", "match", "count", *Action)
GUARD_KEYS = ("around", "unless")


def read_rule(document: Value) -> Rule:
    if "patchkit" in document.mapping():
        raise document.error("this is a recipe, not a rule", "Keep patches in a folder of their own.")
    keys = document.mapping(RULE_KEYS, required=["edits"])
    edits = tuple(_read_edit(item) for item in keys["edits"].items())
    if not edits:
        raise keys["edits"].error("the list is empty", "Add an edit, or remove the rule.")
    metadata = Metadata(_conditions(keys.get("needed_while"), NEED_KEYS), _conditions(keys.get("when"), WHEN_KEYS))
    return Rule(edits, metadata, _text(keys.get("description")), _text(keys.get("upstream_status")))


def _text(value: Value | None) -> str:
    if value is None:
        return ""
    return value.text().strip()


def _conditions(value: Value | None, allowed: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    if value is None:
        return {}
    conditions = {}
    for key, given in value.mapping(allowed).items():
        conditions[key] = condition_values(key, [item.text() for item in given.one_or_more()], given.error)
    return conditions


def _read_edit(value: Value) -> Edit:
    keys = value.mapping(EDIT_KEYS, required=["file", "match"])
    actions = [action for action in Action if action in keys]
    hint = f"Give exactly one of: {', '.join(Action)}."
    if not actions:
        raise value.error("the edit has no action", hint)
    if len(actions) > 1:
        raise value.error(f"the edit has both {' and '.join(actions)}", hint)
    edit = Edit(
        keys["file"].inner_path(),
        keys["match"].text(),
        actions[0],
        within=_text(keys.get("within")) or None,
        count=_read_count(keys.get("count")),
    )
    if not Pattern.of(edit.match, language_of(edit.file)).literal_count:
        raise keys["match"].error("holds no code to look for", "Comments are not matched: name the code itself.")

    argument = keys[edit.action]
    if edit.action == Action.GUARD:
        return _with_guard(edit, argument)
    if edit.action == Action.DELETE:
        if not argument.as_switch():
            raise argument.error(f"unknown value '{argument.text()}'", "Write `delete: true`, or remove the edit.")
        return edit
    return _with_text(edit, argument)


def _with_text(edit: Edit, value: Value) -> Edit:
    text = value.text(allow_empty=edit.action == Action.REPLACE)
    if not text.strip():
        return replace(edit, action=Action.DELETE)
    language = language_of(edit.file)
    if language.has_c_syntax:  # elsewhere, `$name` may be a variable of the file's own
        known = captures_in(edit.match, language)
        for name in captures_in(text, language):
            if name not in known:
                hint = suggest(name, known) if known else f"Put ${name} in `match`."
                raise value.error(f"${name} is not captured by `match`", hint)
    return replace(edit, text=text)


def _with_guard(edit: Edit, value: Value) -> Edit:
    keys = value.mapping(GUARD_KEYS, required=["unless"])
    unless = tuple(dict.fromkeys(item.choice(BACKEND_MACROS) for item in keys["unless"].one_or_more()))
    if not unless:
        raise keys["unless"].error("the list is empty", "Write [hip], or [hip, musa].")
    if not is_c_file(edit.file):
        raise value.error(f"{edit.file} has no preprocessor that patchkit knows", "Use insert_before and insert_after.")
    if "around" in keys:
        edit = replace(edit, around=Around(keys["around"].choice(list(Around))))
    return replace(edit, unless=unless)


def _read_count(value: Value | None) -> int | None:
    if value is None:
        return 1
    if value.text() == "all":
        return None
    if not re.fullmatch(r"[1-9]\d{0,5}", value.text(), re.ASCII):
        raise value.error(f"'{value.text()}' is not a count", "Give a number from 1 up, or `all`.")
    return int(value.text())
