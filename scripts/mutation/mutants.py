"""The one-line faults that can be planted: cosmic-ray's in the Python, and a list in the simulator's C++."""

import random
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from cosmic_ray.ast import ast_nodes, get_ast
from cosmic_ray.mutating import mutate_code
from cosmic_ray.plugins import get_operator

PACKAGES = ("faults", "ggml", "merge", "smoke", "simulator")
# The slips that a person makes. Most of the library's others, such as `+` to `>>`, only raise a TypeError.
_COMPARISONS = "Eq_NotEq NotEq_Eq Lt_LtE LtE_Lt Gt_GtE GtE_Gt Is_IsNot IsNot_Is"
_ARITHMETIC = "Add_Sub Sub_Add Mul_Add Div_Mul FloorDiv_Mul Mod_FloorDiv BitOr_BitAnd BitAnd_BitOr"
OPERATORS = [
    *(f"ReplaceComparisonOperator_{name}" for name in _COMPARISONS.split()),
    *(f"ReplaceBinaryOperator_{name}" for name in _ARITHMETIC.split()),
    *"ReplaceUnaryOperator_Delete_Not ReplaceUnaryOperator_Delete_USub AddNot NumberReplacer".split(),
    *"ReplaceTrueWithFalse ReplaceFalseWithTrue ReplaceAndWithOr ReplaceOrWithAnd".split(),
    *"ReplaceBreakWithContinue ReplaceContinueWithBreak ZeroIterationForLoop".split(),
]
NATIVE = [
    ("device.cpp", "UNARY(rsqrt, 1 / __builtin_sqrt)", "UNARY(rsqrt, __builtin_sqrt)"),
    ("device.cpp", "selector == 12 ? 0 : 0xff", "selector == 13 ? 0 : 0xff"),
    ("device.cpp", "Words{low, high, 0, 0}", "Words{high, low, 0, 0}"),
    ("numbers.cpp", "0x7fff + (wide >> 16 & 1)", "0x8000"),
    ("matrix.cpp", "bits & 0xffffe000", "bits & 0xfffff000"),
    ("matrix.cpp", "if (is_upper) {", "if (!is_upper) {"),
    ("matrix.cpp", "element / 4 * (LANES / SIZE)", "element / 4"),
    ("cross_lane.cpp", "column + step < 16", "column + step <= 16"),
    ("shuffles.cpp", "ayes == wave.active", "ayes != 0"),
    ("blas.cpp", "beta == 0 ? product : product + beta * result", "product"),
]


@dataclass(frozen=True)
class Mutant:
    path: str
    line: int
    function: str
    text: str
    """Of the whole file."""


def _is_logic(node) -> bool:
    """Leaves out annotations, and all that is outside a function's body: tuned thresholds, sizes of caches."""
    while node.parent:
        parent = node.parent
        if parent.type == "annassign" and node is parent.children[1]:
            return False
        if parent.type == "funcdef":
            return node is parent.children[-1]
        node = parent
    return False


def _places(checkout: Path, packages: tuple[str, ...]) -> Iterator[list[tuple]]:
    """For each place, the mutants that it can have."""
    operators = [get_operator(f"core/{name}")() for name in OPERATORS]
    for path in sorted(path for package in packages for path in (checkout / "patchkit" / package).rglob("*.py")):
        counts = dict.fromkeys(operators, 0)
        for node in ast_nodes(get_ast(path.read_text())):
            choices = []
            for operator in operators:
                for (line, _), _ in operator.mutation_positions(node):
                    choices.append((path, line, node, operator, counts[operator]))
                    counts[operator] += 1
            if choices and _is_logic(node):
                yield choices


def draw(checkout: Path, packages: tuple[str, ...], seed: int, count: int) -> list[Mutant]:
    chance = random.Random(seed)
    places = list(_places(checkout, packages))
    print(f"{len(places)} places")
    mutants = []
    for choices in chance.sample(places, min(count, len(places))):
        path, line, node, operator, occurrence = chance.choice(choices)
        text = mutate_code(path.read_text(), operator, occurrence)
        mutants.append(Mutant(str(path.relative_to(checkout)), line, node.search_ancestor("funcdef").name.value, text))
    return mutants


def native(checkout: Path) -> Iterator[Mutant]:
    for name, old, new in NATIVE:
        path = f"patchkit/simulator/native/{name}"
        text = (checkout / path).read_text()
        yield Mutant(path, text.count("\n", 0, text.index(old)) + 1, "", text.replace(old, new, 1))
