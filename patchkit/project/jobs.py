"""Settles what is to be built from the recipe, the flags, the environment and the GPUs present."""

import os
from dataclasses import replace

from patchkit.errors import UsageError, suggest
from patchkit.ggml.setting import Setting
from patchkit.project.options import Options, flag_setting, flag_targets
from patchkit.recipe.build import PORTABLE, Build
from patchkit.recipe.model import Job, Recipe
from patchkit.support import wording
from patchkit.support.versions import in_range
from patchkit.syntax.cmake.defines import layered

PRESENT = "the GPUs present"


def find_matrix_job(recipe: Recipe, job_id: str) -> Job:
    """The id may be cut down to any of its parts that only one job has."""
    from patchkit.recipe.matrix import id_prefix

    jobs = {job.id: job for job in all_matrix_jobs(recipe)}
    if found := jobs.get(job_id) or jobs.get(f"{id_prefix(recipe.name)}-{job_id}"):
        return found
    words = set(job_id.split("-"))
    fitting = [name for name in jobs if words <= set(name.split("-"))]
    if len(fitting) == 1:
        return jobs[fitting[0]]
    if fitting:
        raise UsageError(
            f"'{job_id}' fits {len(fitting)} jobs of {recipe.path}", f"Choose one: {wording.listed(fitting)}."
        )
    raise UsageError(f"{recipe.path} has no job '{job_id}'", f"{suggest(job_id, jobs)} `patchkit matrix` lists them.")


def all_matrix_jobs(recipe: Recipe) -> tuple[Job, ...]:
    """A recipe without a matrix is one job."""
    from patchkit.recipe.matrix import make_job

    if not recipe.matrix and recipe.build is None:
        raise UsageError(f"{recipe.path} has no `build` and no `matrix`, so it has no jobs", "Add one of the two.")
    return recipe.matrix or (make_job(recipe.name, recipe.build or Build(), {}),)


def settle_job(recipe: Recipe, options: Options, listed: Job | None = None) -> Job:
    """The job with the flags worked in. Its GPU targets are empty where nothing names any."""
    flags = flag_setting(options)
    if listed is None and options.only:
        listed = find_matrix_job(recipe, options.only)
    job = listed or Job("", recipe.build or Build())
    defines = layered(job.build.cmake, options.defines)
    if listed:
        _refuse_disagreement(listed, flags)
        defines = layered(PORTABLE, defines)
    build = replace(job.build, variant=flags.variant or job.build.variant, cmake=defines)
    if build.variant != "hipblas":
        return Job(job.id, replace(build, gpu_targets=()))
    if flags.rocm and build.rocm and not in_range(flags.rocm, build.rocm):
        raise UsageError(f"--rocm {flags.rocm} is outside the recipe's range, {build.rocm}", "Change one of the two.")
    targets, origin = _gpu_targets(build, flags, listed)
    build = replace(build, gpu_targets=targets, rocm=",".join(filter(None, [build.rocm, flags.rocm])))
    return Job(job.id, build, targets_from=origin, rocm=flags.rocm)


def _refuse_disagreement(listed: Job, flags: Setting) -> None:
    def disagreement(flag: str) -> UsageError:
        return UsageError(f"{flag} disagrees with the job {listed.id}", "Drop the flag, or choose another job.")

    own = listed.setting
    if flags.variant and flags.variant != own.variant:
        raise disagreement("--variant")
    if flags.gpu_targets and own.gpu_targets and flags.gpu_targets != own.gpu_targets:
        raise disagreement("--gpu-targets")
    if "cmake" in listed.fixed:
        for name, value in flags.cmake.items():
            if own.cmake.get(name, value) != value:
                raise disagreement("-D")


def _gpu_targets(build: Build, flags: Setting, listed: Job | None) -> tuple[tuple[str, ...], str]:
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
        return targets, PRESENT
    return build.default_gpu_targets, "default_gpu_targets in the recipe"
