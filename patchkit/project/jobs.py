"""Settles what is to be built from the recipe, the flags, the environment and the GPUs present."""

import os
from dataclasses import dataclass, replace

from patchkit.errors import UsageError, suggest
from patchkit.ggml.gpus import TARGET_HINT, expand_targets
from patchkit.ggml.layout import VARIANTS
from patchkit.ggml.setting import Setting
from patchkit.project.options import Options
from patchkit.recipe.arguments import cmake_name_fault
from patchkit.recipe.model import Build, MatrixJob, Recipe
from patchkit.support.versions import in_range, is_version


@dataclass(frozen=True)
class Job:
    build: Build
    """With its GPU targets settled; they are empty where nothing names any."""
    matrix_id: str = ""
    targets_from: str = ""
    rocm: str | None = None
    """The version to judge patches by, where one is known."""

    @property
    def setting(self) -> Setting:
        return Setting(self.build.variant, self.rocm, self.build.gpu_targets, self.build.cmake)


def flag_targets(texts: list[str], origin: str = "--gpu-targets") -> tuple[str, ...]:
    try:
        return expand_targets(texts)
    except ValueError as error:
        raise UsageError(f"{origin}: {error}", TARGET_HINT) from None


def flag_setting(options: Options) -> Setting:
    """What the flags alone say, checked."""
    if options.variant and options.variant not in VARIANTS:
        raise UsageError(f"--variant: unknown variant '{options.variant}'", suggest(options.variant, VARIANTS))
    if options.rocm is not None and not is_version(options.rocm):
        raise UsageError(f"--rocm: '{options.rocm}' is not a version", "Write one such as 6.4.")
    for name, value in options.defines.items():
        if fault := cmake_name_fault(name) or ("spans lines" if "\n" in value else None):
            raise UsageError(f"-D: '{name}' {fault}", "Write -D NAME=VALUE.")
    texts = [options.gpu_targets] if isinstance(options.gpu_targets, str) else list(options.gpu_targets)
    if texts and not flag_targets(texts):
        raise UsageError("--gpu-targets is empty", TARGET_HINT)
    return Setting(options.variant, options.rocm, flag_targets(texts), options.defines)


def find_matrix_job(recipe: Recipe, job_id: str) -> MatrixJob:
    """The id may be given without the recipe's name before it."""
    from patchkit.recipe.matrix import id_prefix

    jobs = {job.id: job for job in all_matrix_jobs(recipe)}
    if found := jobs.get(job_id) or jobs.get(f"{id_prefix(recipe.name)}-{job_id}"):
        return found
    raise UsageError(f"{recipe.path} has no job '{job_id}'", f"{suggest(job_id, jobs)} `patchkit matrix` lists them.")


def all_matrix_jobs(recipe: Recipe) -> tuple[MatrixJob, ...]:
    """A recipe without a matrix is one job."""
    from patchkit.recipe.matrix import make_job

    if not recipe.matrix and recipe.build is None:
        raise UsageError(f"{recipe.path} has no `build` and no `matrix`, so it has no jobs", "Add one of the two.")
    return recipe.matrix or (make_job(recipe.name, recipe.build or Build(), {}),)


def settle_job(recipe: Recipe, options: Options, listed: MatrixJob | None = None) -> Job:
    flags = flag_setting(options)
    listed = listed or (find_matrix_job(recipe, options.only) if options.only else None)
    build = listed.build if listed else recipe.build or Build()
    if listed:
        _refuse_disagreement(listed, flags)
    portable = {"GGML_NATIVE": "OFF"} if listed else {}
    build = replace(build, variant=flags.variant or build.variant, cmake={**portable, **build.cmake, **flags.cmake})
    if build.variant != "hipblas":
        return Job(replace(build, gpu_targets=()), listed.id if listed else "")
    if flags.rocm and build.rocm and not in_range(flags.rocm, build.rocm):
        raise UsageError(f"--rocm {flags.rocm} is outside the recipe's range, {build.rocm}", "Change one of the two.")
    targets, origin = _gpu_targets(build, flags, listed)
    build = replace(build, gpu_targets=targets, rocm=",".join(filter(None, [build.rocm, flags.rocm])))
    return Job(build, listed.id if listed else "", origin, flags.rocm)


def _refuse_disagreement(listed: MatrixJob, flags: Setting) -> None:
    build = listed.build
    clashes = {
        "--variant": flags.variant not in (None, build.variant),
        "--gpu-targets": bool(build.gpu_targets) and flags.gpu_targets not in ((), build.gpu_targets),
        "-D": "cmake" in listed.fixed
        and any(build.cmake.get(name, value) != value for name, value in flags.cmake.items()),
    }
    for flag in (flag for flag, clash in clashes.items() if clash):
        raise UsageError(f"{flag} disagrees with the job {listed.id}", "Drop the flag, or choose another job.")


def _gpu_targets(build: Build, flags: Setting, listed: MatrixJob | None) -> tuple[tuple[str, ...], str]:
    if listed and build.gpu_targets:
        return build.gpu_targets, "the matrix job"
    if flags.gpu_targets:
        return flags.gpu_targets, "--gpu-targets"
    if listed and build.default_gpu_targets:
        return build.default_gpu_targets, "the matrix job"  # a job's id and cache key hold on every machine
    for name in ("GPU_TARGETS", "AMDGPU_TARGETS"):
        if targets := flag_targets([os.environ.get(name, "")], name):
            return targets, f"the variable {name}"
    if build.gpu_targets:
        return build.gpu_targets, "gpu_targets in the recipe"
    from patchkit.toolchain.cards import present_targets

    if targets := present_targets():
        return targets, "the GPUs present"
    return build.default_gpu_targets, "default_gpu_targets in the recipe"
