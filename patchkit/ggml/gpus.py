"""AMD GPU targets and their families."""

import re
from collections.abc import Iterable

FAMILIES = {
    "gfx101X": ("gfx1010", "gfx1011", "gfx1012"),
    "gfx103X": ("gfx1030", "gfx1031", "gfx1032", "gfx1034"),
    "gfx110X": ("gfx1100", "gfx1101", "gfx1102", "gfx1103"),
    "gfx115X": ("gfx1150", "gfx1151"),
    "gfx120X": ("gfx1200", "gfx1201"),
}
INTEGRATED = frozenset(
    "gfx902 gfx909 gfx90c gfx1013 gfx1033 gfx1035 gfx1036 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153".split()
)
SPIRV = "amdgcnspirv"
TARGET_HINT = f"Write targets such as gfx1100 or gfx90a:xnack-, or a family: {', '.join(FAMILIES)}."

_TARGET = re.compile(rf"gfx(?:[6-9]\d[0-9a-f]|1\d\d[0-9a-f]|\d+(?:-\d+)?-generic)(?::(?:xnack|sramecc)[+-])*|{SPIRV}")


def expand_targets(texts: Iterable[str]) -> tuple[str, ...]:
    """The sorted targets that lists and family names stand for. Raises ValueError for any other name."""
    families = {name.lower(): members for name, members in FAMILIES.items()}
    targets: set[str] = set()
    for text in texts:
        for name in re.findall(r"[^\s,;]+", text):
            if name.lower() not in families and not _TARGET.fullmatch(name.lower()):
                raise ValueError(f"'{name}' is not an AMD GPU target")
            targets.update(families.get(name.lower(), [name.lower()]))
    return tuple(sorted(targets))


def processor(target: str) -> str:
    """`target` without features such as `:xnack-`."""
    return target.partition(":")[0]


def family(target: str) -> str:
    """Targets of one family take the same paths through ggml. Each gfx9 chip has paths of its own."""
    name = processor(target)
    return name[:-1] if re.fullmatch(r"gfx1\d\d\w", name) else name


def one_per_family(targets: Iterable[str]) -> list[str]:
    return sorted({family(target): target for target in sorted(targets, reverse=True)}.values())


def compact(targets: Iterable[str]) -> list[str]:
    """`targets`, with each complete family under its name."""
    rest = set(targets)
    names = [name for name, members in FAMILIES.items() if rest.issuperset(members)]
    return sorted([*names, *rest.difference(*(FAMILIES[name] for name in names))])
