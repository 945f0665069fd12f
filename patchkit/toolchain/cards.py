"""The AMD GPUs of this machine, read from the kernel, so that no ROCm is needed to see them."""

import os
import re
from dataclasses import dataclass
from pathlib import Path

from patchkit.ggml.gpus import INTEGRATED, family, processor
from patchkit.toolchain.model import Toolchain

MACHINE = Path("/")


@dataclass(frozen=True)
class Card:
    target: str
    render_node: str


def _read(path: Path) -> str:
    try:
        return path.read_text()
    except OSError:
        return ""  # a container may list a card that it is not allowed to see


def find_cards() -> list[Card]:
    """Discrete cards first. HSA_OVERRIDE_GFX_VERSION makes ROCm treat each as another chip."""
    override = re.fullmatch(r"(\d+)\.(\d+)\.(\d+)", os.environ.get("HSA_OVERRIDE_GFX_VERSION", ""))
    cards = []
    for path in sorted((MACHINE / "sys/class/kfd/kfd/topology/nodes").glob("*/properties")):
        properties = dict(re.findall(r"(\w+) (\d+)", _read(path)))
        if version := int(properties.get("gfx_target_version", 0)):
            major, minor, step = (
                map(int, override.groups()) if override else (version // 10000, version // 100 % 100, version % 100)
            )
            cards.append(
                Card(
                    f"gfx{major}{minor:x}{step:x}",
                    f"dev/dri/renderD{properties.get('drm_render_minor', 128)}",
                )
            )
    return sorted(cards, key=lambda card: card.target in INTEGRATED)


def present_targets() -> tuple[str, ...]:
    targets = {card.target for card in find_cards()}
    return tuple(sorted(targets - INTEGRATED or targets))


def rocblas_folders(toolchain: Toolchain) -> list[Path]:
    if chosen := os.environ.get("ROCBLAS_TENSILE_LIBPATH"):
        return [Path(chosen)]
    prefix = toolchain.on_host(toolchain.prefix) if toolchain.prefix else None
    libraries = [prefix / "lib", prefix / "lib64", prefix / "lib/x86_64-linux-gnu"] if prefix else []
    return [folder for library in libraries for folder in kernel_data_folders(library)]


def kernel_data_folders(library_folder: Path, name: str = "rocblas") -> list[Path]:
    """Where rocBLAS looks, beside its own library."""
    return [*library_folder.glob(f"{name}/library"), *library_folder.glob(f"{name}/*/library")]


def targets_with_data(folders: list[Path]) -> set[str]:
    names = (path.name for folder in folders for path in folder.rglob("*Tensile*"))
    return {found[0] for name in names if (found := re.search(r"gfx[0-9a-f]+", name))}


def missing_data_cure(target: str, served: set[str]) -> str:
    siblings = sorted(other for other in served if family(other) == family(target))
    if not siblings:
        return "Use a ROCm whose rocBLAS supports it, and point ROCM_PATH at that."
    version = f"{siblings[0][3:-2]}.{int(siblings[0][-2], 16)}.{int(siblings[0][-1], 16)}"
    return f"Set HSA_OVERRIDE_GFX_VERSION={version} to build and run it as {siblings[0]}, or use a newer ROCm."


def card_problems(toolchain: Toolchain | None, gpu_targets: tuple[str, ...] = ()) -> list[str]:
    """Why a card that is present could not run a build, each with its cure."""
    cards = find_cards()
    if not cards:
        devices = (MACHINE / "sys/bus/pci/devices").glob("*")
        if any(
            _read(d / "vendor").strip() == "0x1002" and _read(d / "class").startswith(("0x03", "0x12")) for d in devices
        ):
            return ["an AMD GPU is on the PCI bus, but no compute driver serves it. Run: sudo modprobe amdgpu"]
        return []
    problems = []
    for node in dict.fromkeys(["dev/kfd", *(card.render_node for card in cards)]):
        if not (MACHINE / node).exists():
            problems.append(f"/{node} is missing. In a container, pass --device /dev/kfd --device /dev/dri.")
        elif not os.access(MACHINE / node, os.R_OK | os.W_OK):
            problems.append(f"no access to /{node}. Run: sudo usermod -aG render,video $USER, then log in again.")
    served = targets_with_data(rocblas_folders(toolchain)) if toolchain else set()
    for target in present_targets():
        if toolchain and target not in served:
            problems.append(
                f"rocBLAS has no kernel data for this machine's {target}. {missing_data_cure(target, served)}"
            )
    if gpu_targets and not can_run(gpu_targets):
        problems.append(f"this machine's {cards[0].target} is not among the targets. Add it with --gpu-targets.")
    return problems


def can_run(gpu_targets: tuple[str, ...]) -> bool:
    """Whether a build for these targets may have code for a card that is present."""
    built = set(map(processor, gpu_targets))
    return any(card.target in built for card in find_cards()) or any(
        not re.fullmatch(r"gfx\w+", name) for name in built
    )
