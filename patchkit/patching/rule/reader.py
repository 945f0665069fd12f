"""Reads a rule: a YAML file of anchored edits."""

import re

from patchkit.errors import suggest
from patchkit.ggml.layout import BACKEND_MACROS
from patchkit.patching.metadata import NEED_KEYS, WHEN_KEYS, condition_values
from patchkit.patching.model import Action, Around, Edit, Metadata
from patchkit.patching.rule.pattern import Pattern, captures_in, is_script
from patchkit.patching.rule.step import Rule
from patchkit.support.yamldoc import Value

RULE_KEYS = ("description", "upstream_status", "needed_while", "when", "edits")
ACTIONS = ("replace", "insert_before", "insert_after", "delete", "guard")
EDIT_KEYS = ("file", "within", "match", "count", *ACTIONS)
GUARD_KEYS = ("around", "unless")
AROUND = ("statement", "if", "function")


def read_rule(document: Value) -> Rule:
    if "patchkit" in document.mapping():
        raise document.error("this is a recipe, not a rule", "Keep patches in a folder of their own.")
    keys = document.mapping(RULE_KEYS, required=["edits"])
    edits = tuple(_read_edit(item) for item in keys["edits"].items())
    if not edits:
        raise keys["edits"].error("the list is empty", "Add an edit, or remove the rule.")
    texts = [keys[key].text().strip() if key in keys else "" for key in ("description", "upstream_status")]
    metadata = Metadata(_conditions(keys.get("needed_while"), NEED_KEYS), _conditions(keys.get("when"), WHEN_KEYS))
    return Rule(edits, metadata, *texts)


def _conditions(value: Value | None, allowed: tuple[str, ...]) -> dict[str, tuple[str, ...]]:
    return {
        key: condition_values(key, [item.text() for item in given.one_or_more()], given.error)
        for key, given in (value.mapping(allowed) if value else {}).items()
    }


def _read_edit(value: Value) -> Edit:
    keys = value.mapping(EDIT_KEYS, required=["file", "match"])
    actions = [action for action in ACTIONS if action in keys]
    if len(actions) != 1:
        found = f"has both {' and '.join(actions)}" if actions else "has no action"
        raise value.error(f"the edit {found}", f"Give exactly one of: {', '.join(ACTIONS)}.")
    action, file, match = actions[0], keys["file"].inner_path(), keys["match"].text()
    if not Pattern.of(match, is_script(file)).literal_count:
        raise keys["match"].error("holds no code to look for", "Comments are not matched: name the code itself.")
    text, around = "", "statement"
    unless: tuple[str, ...] = ()
    if action == "guard":
        around, unless = _read_guard(keys[action], file)
    elif action == "delete":
        keys[action].choice(("true", "True", "yes"))
    else:
        text = keys[action].text(allow_empty=action == "replace")
        _check_captures(keys[action], match, file)
        action = action if text.strip() else "delete"
    within = keys["within"].text().strip() if "within" in keys else None
    return Edit(file, match, Action(action), text, within, _read_count(keys.get("count")), Around(around), unless)


def _check_captures(value: Value, match: str, file: str) -> None:
    known = captures_in(match, is_script(file))
    for name in captures_in(value.text(allow_empty=True), is_script(file)):
        if name not in known and not is_script(file):  # a script has variables of its own
            hint = suggest(name, known) if known else f"Put ${name} in `match`."
            raise value.error(f"${name} is not captured by `match`", hint)


def _read_count(value: Value | None) -> int | None:
    text = value.text() if value else "1"
    if value and text != "all" and not re.fullmatch(r"[1-9]\d{0,5}", text, re.ASCII):
        raise value.error(f"'{text}' is not a count", "Give a number from 1 up, or `all`.")
    return None if text == "all" else int(text)


def _read_guard(value: Value, file: str) -> tuple[str, tuple[str, ...]]:
    keys = value.mapping(GUARD_KEYS, required=["unless"])
    unless = tuple(dict.fromkeys(item.choice(BACKEND_MACROS) for item in keys["unless"].one_or_more()))
    if not unless:
        raise keys["unless"].error("the list is empty", "Write [hip], or [hip, musa].")
    if is_script(file):
        raise value.error(f"{file} has no preprocessor", "Use insert_before and insert_after.")
    return keys["around"].choice(AROUND) if "around" in keys else "statement", unless
