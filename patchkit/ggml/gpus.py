"""AMD GPU targets and their families."""

import re
from collections.abc import Iterable

FAMILIES = {
    "gfx94X": ("gfx942",),
    "gfx101X": ("gfx1010", "gfx1011", "gfx1012"),
    "gfx103X": ("gfx1030", "gfx1031", "gfx1032", "gfx1033", "gfx1034", "gfx1035", "gfx1036"),
    "gfx110X": ("gfx1100", "gfx1101", "gfx1102", "gfx1103"),
    "gfx115X": ("gfx1150", "gfx1151", "gfx1152", "gfx1153"),
    "gfx120X": ("gfx1200", "gfx1201"),
    "gfx125X": ("gfx1250",),
}
"""As AMD groups them."""
FORMER_MEMBERS = {"gfx1013": "gfx101X", "gfx1251": "gfx125X"}
"""0.1.0 counted these in, and its launchers name them."""
ONE_OF_EACH_FAMILY = ("gfx1010", "gfx1030", "gfx1100", "gfx1151", "gfx1201", "gfx942")
"""The commonest of each family that has shipped. gfx942 has waves of 64 lanes."""
INTEGRATED = frozenset(
    "gfx902 gfx909 gfx90c gfx1013 gfx1033 gfx1035 gfx1036 gfx1103 gfx1150 gfx1151 gfx1152 gfx1153".split()
)
SPIRV = "amdgcnspirv"
TARGET_HINT = f"Write targets such as gfx1100 or gfx90a:xnack-, or a family: {', '.join(FAMILIES)}."

_GENERIC_TARGETS = {
    "gfx9-generic": ("gfx900", "gfx902", "gfx904", "gfx906", "gfx909", "gfx90c"),
    "gfx9-4-generic": ("gfx942", "gfx950"),
    "gfx10-1-generic": (*FAMILIES["gfx101X"], "gfx1013"),
    "gfx10-3-generic": FAMILIES["gfx103X"],
    "gfx11-generic": (*FAMILIES["gfx110X"], *FAMILIES["gfx115X"]),
    "gfx12-generic": FAMILIES["gfx120X"],
    "gfx12-5-generic": (*FAMILIES["gfx125X"], "gfx1251"),
}
"""The chips that each of LLVM's generic targets runs on."""
_CHIP = r"gfx(?:[6-9]\d[0-9a-f]|1\d\d[0-9a-f])"
_GENERIC = r"gfx\d+(?:-\d+)?-generic"
_TARGET = re.compile(rf"(?:{_CHIP}|{_GENERIC})(?::(?:xnack|sramecc)[+-])*|{SPIRV}")
_FAMILY_BY_LOWER_NAME = {name.lower(): members for name, members in FAMILIES.items()}


def _targets_of(name: str) -> tuple[str, ...]:
    """AMD's names may end in `-all`, or in a kind of GPU: `-igpu` (integrated), `-dgpu` or `-dcgpu` (the others)."""
    stem = re.sub(r"-(all|igpu|dgpu|dcgpu)$", "", name)
    members = _FAMILY_BY_LOWER_NAME.get(stem, ())
    if _TARGET.fullmatch(stem):
        members = (stem,)
    if name.endswith("-igpu"):
        return tuple(chip for chip in members if chip in INTEGRATED)
    if name.endswith(("-dgpu", "-dcgpu")):
        return tuple(chip for chip in members if chip not in INTEGRATED)
    return members


def expand_targets(texts: Iterable[str]) -> tuple[str, ...]:
    """The sorted targets that lists and family names stand for. Raises ValueError for any other name."""
    targets: set[str] = set()
    for text in texts:
        for name in re.findall(r"[^\s,;]+", text):
            members = _targets_of(name.lower())
            if not members:
                raise ValueError(f"'{name}' is not an AMD GPU target")
            targets.update(members)
    return tuple(sorted(targets))


def processor(target: str) -> str:
    """`target` without features such as `:xnack-`."""
    return target.partition(":")[0]


def is_chip(target: str) -> bool:
    """As opposed to a generic target or SPIR-V, which serve several."""
    return bool(re.fullmatch(_CHIP, processor(target)))


def runs_on(target: str, chip: str) -> bool:
    name = processor(target)
    return name in (chip, SPIRV) or chip in _GENERIC_TARGETS.get(name, ())


def chips_named_in(text: str) -> set[str]:
    """The chips that a file's name mentions, singly, by family or by generic target."""
    chips: set[str] = set()
    for name in re.findall(rf"{_GENERIC}|gfx\d+x(?![a-z])|{_CHIP}", text.lower()):
        chips.update(_GENERIC_TARGETS.get(name) or _FAMILY_BY_LOWER_NAME.get(name) or [name])
    return chips


def chip_name(major: int, minor: int, stepping: int) -> str:
    return f"gfx{major}{minor:x}{stepping:x}"


def override_version(chip: str) -> str:
    """The chip as HSA_OVERRIDE_GFX_VERSION takes it: gfx90a is 9.0.10."""
    return f"{chip[3:-2]}.{int(chip[-2], 16)}.{int(chip[-1], 16)}"


def family(target: str) -> str:
    """Targets of one family take the same paths through ggml. Each gfx9 chip has paths of its own."""
    name = processor(target)
    if re.fullmatch(r"gfx1\d\d\w", name):
        return name[:-1]
    return name


def one_per_family(targets: Iterable[str]) -> list[str]:
    first_members: dict[str, str] = {}
    for target in sorted(targets):
        first_members.setdefault(family(target), target)
    return list(first_members.values())


def compact(targets: Iterable[str]) -> list[str]:
    """`targets`, with each complete family of several chips under its name."""
    names = set(targets)
    for name, members in FAMILIES.items():
        if len(members) > 1 and names.issuperset(members):
            names.difference_update(members)
            names.add(name)
    return sorted(names)
