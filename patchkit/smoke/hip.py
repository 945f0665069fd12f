"""What can be checked of a HIP build with no GPU: its code objects, and rocBLAS's data for them."""

from dataclasses import dataclass

from patchkit.ggml.gpus import is_chip, processor
from patchkit.results import CheckKind, Status
from patchkit.smoke.code_objects import bundle_targets, fat_binary
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.startup import Startup
from patchkit.smoke.verdicts import Failed, Skipped, Verdicts
from patchkit.toolchain.kernel_data import missing_data_cure, served_targets, toolchain_targets


@dataclass(frozen=True)
class HipFile:
    """The back end's library, or in a static build a program."""

    name: str
    bundles: list[set[str]]

    def check_target(self, target: str) -> str:
        """Every source needs it: a kernel without code for the card fails only when it is first launched."""
        having = [bundle for bundle in self.bundles if any(_is_for(target, name) for name in bundle)]
        if not having:
            present = ", ".join(sorted(set().union(*self.bundles)))
            raise Failed(f"{self.name} has no code for {target}; it has {present or 'none'}")
        if len(having) < len(self.bundles):
            raise Failed(f"only {len(having)} of the {len(self.bundles)} bundles in {self.name} have code for {target}")
        return f"in every bundle of {self.name} ({len(having)})"


def _is_for(target: str, code_object: str) -> bool:
    """Features such as `:xnack-` come in any order, and a target without them asks for none."""
    return target == processor(code_object) or set(target.split(":")) == set(code_object.split(":"))


def check_hip(request: SmokeRequest, startup: Startup, verdicts: Verdicts) -> tuple[str, ...]:
    """Returns the targets of a HIP build, and none for any other."""
    if request.build_tools and request.build:  # it has no GPU code
        return request.build.gpu_targets
    try:
        files = _hip_files(request, startup)
        targets = _targets(request, files)
    except Failed as problem:
        verdicts.add(CheckKind.CODE_OBJECT, "code objects", Status.FAILED, str(problem))
        return ()
    for target in targets:
        with verdicts.check(CheckKind.CODE_OBJECT, f"code object {target}") as outcome:
            outcome.detail = "; ".join(file.check_target(target) for file in files)
        with verdicts.check(CheckKind.KERNEL_DATA, f"rocBLAS data {target}") as outcome:
            outcome.detail = _check_kernel_data(request, startup, target, verdicts)
    return targets


def _hip_files(request: SmokeRequest, startup: Startup) -> list[HipFile]:
    files = []
    for path in startup.own:
        section = fat_binary(request.toolchain.on_host(path))
        if section is not None:
            files.append(HipFile(path.name, bundle_targets(section)))
    return files


def _targets(request: SmokeRequest, files: list[HipFile]) -> tuple[str, ...]:
    build = request.build
    is_meant_as_hip = build is not None and build.variant == "hipblas"
    if not files and not is_meant_as_hip:
        return ()
    found = {target for file in files for bundle in file.bundles for target in bundle}
    if not found:
        raise Failed("the binaries hold no HIP code: this is not a ROCm build")
    if build and build.gpu_targets:
        return build.gpu_targets
    return tuple(sorted(found))


def _check_kernel_data(request: SmokeRequest, startup: Startup, target: str, verdicts: Verdicts) -> str:
    if not is_chip(target):
        raise Skipped("this is a generic target, and kernel data is for single chips")
    rocblas = startup.library("rocblas")
    if rocblas:
        served = served_targets(request.toolchain.on_host(rocblas).parent)
    elif startup.library("ggml-hip"):  # it cannot do without, so rocBLAS is linked statically or opened later
        served = served_targets(request.folder) | toolchain_targets(request.toolchain)
    else:
        raise Skipped("the binaries do not use rocBLAS")
    if processor(target) not in served:
        cure = missing_data_cure(processor(target), served)
        if rocblas and rocblas.name.startswith("librocblas-"):
            cure = f"{rocblas.name} was copied without it. Turn off the package's repair step, and give --bundle-rocm."
        verdicts.recorder.warning(f"rocBLAS has no kernel data for {target}, so F16 products fail on it. {cure}")
        raise Skipped("missing; see the warning")
    return "present"
