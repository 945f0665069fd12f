"""What can be checked of a HIP build with no GPU: its code objects, and rocBLAS's data for them."""

import os
from dataclasses import dataclass
from pathlib import Path

from patchkit.ggml.gpus import processor
from patchkit.smoke.binaries import Binaries, Failed
from patchkit.smoke.code_objects import bundle_targets, fat_binary
from patchkit.smoke.startup import Startup
from patchkit.toolchain.cards import kernel_data_folders, rocblas_folders, targets_with_data


@dataclass(frozen=True)
class HipLibrary:
    name: str
    bundles: list[set[str]]

    @property
    def targets(self) -> tuple[str, ...]:
        return tuple(sorted(set().union(*self.bundles)))

    def check_target(self, target: str) -> str:
        """Every source needs it: a kernel without code for the card fails only when it is first launched."""
        having = sum(
            any(target in (name, processor(name)) or _same(target, name) for name in names) for names in self.bundles
        )
        if not having:
            raise Failed(f"{self.name} has no code for {target}; it has {', '.join(self.targets) or 'none'}")
        if having < len(self.bundles):
            raise Failed(f"only {having} of the {len(self.bundles)} bundles in {self.name} have code for {target}")
        return f"in all {having} bundles of {self.name}"


def _same(one: str, other: str) -> bool:
    return set(one.split(":")) == set(other.split(":"))


def find_hip_library(binaries: Binaries, startup: Startup) -> HipLibrary | None:
    """The back end's library, or in a static build the program itself."""
    own = [path for path in startup.loaded if path.name.startswith(("libggml", "libllama")) or ".so" not in path.name]
    for path in [*own, *binaries.folder.glob("libggml-hip.so")]:
        if (section := fat_binary(binaries.toolchain.on_host(path))) is not None:
            return HipLibrary(path.name, bundle_targets(section))
    return None


def served_targets(binaries: Binaries, startup: Startup) -> set[str]:
    """The targets for which the rocBLAS that these binaries load has kernel data."""
    library = startup.library("rocblas")
    if library is None or os.environ.get("ROCBLAS_TENSILE_LIBPATH"):
        return targets_with_data(rocblas_folders(binaries.toolchain) + kernel_data_folders(binaries.folder))
    return targets_with_data(kernel_data_folders(Path(binaries.toolchain.on_host(library)).parent))
