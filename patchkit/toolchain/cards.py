"""The AMD GPUs of this machine, read from the kernel, so that no ROCm is needed to see them."""

import os
import re
from collections.abc import Sequence
from dataclasses import dataclass, field
from pathlib import Path

from patchkit.ggml.gpus import INTEGRATED, chip_name, family, runs_on
from patchkit.toolchain.versions import numbers

MACHINE = Path("/")
_AMD_PCI_VENDOR = "0x1002"
_GPU_PCI_CLASSES = ("0x03", "0x12")
"""Display controllers, and accelerators such as the MI300."""
_OVERRIDE = "HSA_OVERRIDE_GFX_VERSION"
_DRIVER_VARIABLE = "ROCR_VISIBLE_DEVICES"
_HIP_VARIABLES = ("HIP_VISIBLE_DEVICES", "CUDA_VISIBLE_DEVICES")
"""HIP reads the first of these that is set. Its numbers count the cards that the driver's variable leaves."""


@dataclass(frozen=True)
class Card:
    target: str
    render_node: str
    number: int = 0
    """Its place in the driver's order."""
    uuid: str = ""
    chip: str = field(default="", compare=False)
    """What it really is. `target` is what ROCm takes it for."""

    def __str__(self) -> str:
        return f"{self.target} (GPU {self.number})"


@dataclass(frozen=True)
class LeftOut:
    card: Card
    hidden_by: str = ""
    """The variable that hides the card. Empty for one that is visible, but that the build has no code for."""

    def __str__(self) -> str:
        if self.hidden_by:
            return f"{self.card} is left out: {self.hidden_by} hides it"
        return f"{self.card} is left out: the build has no code for it. To use it, add it to --gpu-targets"


@dataclass(frozen=True)
class CardChoice:
    used: tuple[Card, ...] = ()
    left_out: tuple[LeftOut, ...] = ()
    env: dict[str, str] = field(default_factory=dict)
    """The variables that show a tool the used cards alone."""


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""  # a container may list a card that it is not allowed to see


def _override(node: str) -> str:
    """HSA_OVERRIDE_GFX_VERSION makes ROCm treat every card as another chip; with `_NODE` at its end, one card."""
    for variable in (f"{_OVERRIDE}_{node}", _OVERRIDE):
        override = os.environ.get(variable, "")
        if re.fullmatch(r"\d+\.\d+\.\d+", override):
            return chip_name(*numbers(override))
    return ""


def find_cards() -> list[Card]:
    """All of them, hidden or not, in the driver's order."""
    nodes = (MACHINE / "sys/class/kfd/kfd/topology/nodes").glob("*")
    cards: list[Card] = []
    for node in sorted(nodes, key=lambda path: numbers(path.name)):
        properties = {name: int(value) for name, value in re.findall(r"(\w+) (\d+)", _read(node / "properties"))}
        version = properties.get("gfx_target_version")
        if version:  # a CPU is a node too
            render_node = f"dev/dri/renderD{properties.get('drm_render_minor', 128)}"
            uuid = f"GPU-{properties.get('unique_id', 0):016x}"
            chip = chip_name(version // 10000, version // 100 % 100, version % 100)
            cards.append(Card(_override(node.name) or chip, render_node, len(cards), uuid, chip))
    return cards


def _named_by(variable: str, cards: list[Card]) -> list[Card]:
    """As ROCm reads the list: numbers or the start of a UUID, up to the first that names no one card."""
    if variable not in os.environ:
        return cards
    named: list[Card] = []
    for entry in os.environ[variable].split(","):
        word = entry.strip().lower()
        if word.startswith("gpu-"):
            matches = [card for card in cards if card.uuid.lower().startswith(word)]
        else:
            matches = [card for number, card in enumerate(cards) if word == str(number)]
        if len(matches) != 1:
            break
        if matches[0] not in named:
            named.append(matches[0])
    return named


def _hip_variable() -> str:
    for variable in _HIP_VARIABLES:
        if variable in os.environ:
            return variable
    return _HIP_VARIABLES[0]


def visible_cards() -> list[Card]:
    return _named_by(_hip_variable(), _named_by(_DRIVER_VARIABLE, find_cards()))


def override_warnings() -> list[str]:
    """Within a family the variable is the usual way to use a card that ROCm has no data for."""
    return [
        f"GPU {card.number} is a {card.chip}, and {_OVERRIDE} makes ROCm take it for a {card.target}, "
        "which is of another family. Unset the variable, unless you mean that."
        for card in visible_cards()
        if family(card.chip) != family(card.target)
    ]


def present_targets() -> tuple[str, ...]:
    """What to build for where nobody says. An integrated GPU counts only where there is no other."""
    targets = {card.target for card in visible_cards()}
    return tuple(sorted(targets - INTEGRATED or targets))


def choose_cards(gpu_targets: Sequence[str]) -> CardChoice:
    """llama.cpp spreads its layers over every card that it sees, and crashes on one that it has no code for."""
    cards = find_cards()
    for_hip = _named_by(_DRIVER_VARIABLE, cards)
    visible = _named_by(_hip_variable(), for_hip)
    used = visible
    if gpu_targets:
        used = [card for card in visible if any(runs_on(target, card.target) for target in gpu_targets)]
    left_out = []
    for card in cards:
        if card not in for_hip:
            left_out.append(LeftOut(card, _DRIVER_VARIABLE))
        elif card not in visible:
            left_out.append(LeftOut(card, _hip_variable()))
        elif card not in used:
            left_out.append(LeftOut(card))
    env = {}
    if used != visible:
        env["HIP_VISIBLE_DEVICES"] = ",".join(str(for_hip.index(card)) for card in used) or "-1"
    return CardChoice(tuple(used), tuple(left_out), env)


def _is_amd_gpu(device: Path) -> bool:
    is_amd = _read(device / "vendor").strip() == _AMD_PCI_VENDOR
    return is_amd and _read(device / "class").startswith(_GPU_PCI_CLASSES)


def access_problems() -> list[str]:
    """Why no program at all could use the visible cards, each with its cure."""
    if not find_cards() and any(map(_is_amd_gpu, (MACHINE / "sys/bus/pci/devices").glob("*"))):
        return ["an AMD GPU is on the PCI bus, but no compute driver serves it. Run: sudo modprobe amdgpu"]
    cards = visible_cards()
    if not cards:
        return []
    problems = []
    for node in dict.fromkeys(["dev/kfd", *(card.render_node for card in cards)]):
        if not (MACHINE / node).exists():
            problems.append(f"/{node} is missing. In a container, pass --device /dev/kfd --device /dev/dri.")
        elif not os.access(MACHINE / node, os.R_OK | os.W_OK):
            problems.append(f"no access to /{node}. Run: sudo usermod -aG render,video $USER, then log in again.")
    return problems
