"""Which of ggml's operations a call serves, and where the back end says which operations it has."""

import re

from patchkit.ggml.hipview import HipView
from patchkit.ggml.seen import Place
from patchkit.ggml.usage import usage
from patchkit.syntax.c.definitions import enclosing_function
from patchkit.syntax.c.statements import statements_around
from patchkit.syntax.c.tokens import tokenize

_CLAIMS = re.compile(r"\b\w*supports_op\s*\([^;{}()]*\bggml_tensor\s*\*\s*(?:const\s+)?(\w+)\s*\)\s*\{")
_LABELS = re.compile(r"(?:\bcase\s+[\w:]+\s*:\s*|\bdefault\s*:\s*)+")
_OPERATION = re.compile(r"GGML_(UNARY_|GLU_)?OP_\w+")
_ASKS_THE_OPERATION = re.compile(r"if \( \w+ -> op == (GGML_OP_\w+) \)")
_CHOOSES = ("if", "switch", "for", "while", "do")
_LONGEST_CALL_CHAIN = 6


def claims(view: HipView) -> tuple[Place, str] | None:
    """The start of the body of `supports_op`, and its name for the operation."""
    found = list(view.search(_CLAIMS, *(word for word in view.words if word.endswith("supports_op"))))
    if len(found) != 1:
        return None
    match, place = found[0]
    return place._replace(offset=match.end()), match[1]


def operations_that_need(view: HipView, place: Place, depth: int = 0) -> set[str] | None:
    """Those whose every case reaches `place`. None where only some cases do, or anything else does too."""
    function = enclosing_function(place.file.text, place.offset)
    if function is None or place.directive or depth > _LONGEST_CALL_CHAIN:
        return None
    code = place.file.code
    tokens = [token for token in tokenize(place.file.text, function.start, function.end) if not token.directive]
    statements = statements_around(tokens, place.offset, place.offset)
    if not statements or re.search(r"\?|&&|\|\|", code[tokens[statements[0].first].start : place.offset]):
        return None
    choices = [statement for statement in statements if tokens[statement.first].text in _CHOOSES]
    if not choices:
        if re.search(r"\breturn\b", code[function.start : tokens[statements[0].first].start]):
            return None
        return _of_callers(view, function.bare_name, depth)
    choice = choices[0]
    start, end = tokens[choice.first].start, tokens[statements[0].first].start
    if tokens[choice.first].text == "switch":
        return _of_labels(code[start:end])
    asked = _ASKS_THE_OPERATION.match(" ".join(token.text for token in tokens[choice.first : choice.last]))
    if asked is None or re.search(r"\b(return|else)\b", code[start:end]):
        return None
    return {asked[1]}


def _of_labels(switch: str) -> set[str] | None:
    """`switch` is its text up to the statement in question."""
    labels = list(_LABELS.finditer(switch))
    if not labels or re.search(r"\b(break|return)\b", switch[labels[-1].end() :]):
        return None
    falls_into_it = len(labels) > 1 and not re.search(
        r"\b(break|return)\b", switch[labels[-2].end() : labels[-1].start()]
    )
    names = set(re.findall(r"([\w]+)\s*:", labels[-1][0]))
    if falls_into_it or not all(map(_OPERATION.fullmatch, names)):
        return None
    return names


def _of_callers(view: HipView, name: str, depth: int) -> set[str] | None:
    operations: set[str] = set()
    for caller in usage(view, name).places:
        found = operations_that_need(view, caller, depth + 1)
        if found is None:
            return None
        operations |= found
    return operations or None


def is_operation(tensor: str, operation: str) -> str:
    """The test in C++."""
    for family, getter in (("UNARY", "ggml_get_unary_op"), ("GLU", "ggml_get_glu_op")):
        if operation.startswith(f"GGML_{family}_OP_"):
            return f"{tensor}->op == GGML_OP_{family} && {getter}({tensor}) == {operation}"
    return f"{tensor}->op == {operation}"
