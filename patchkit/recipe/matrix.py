"""Expands a recipe's `matrix` into jobs."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from patchkit.ggml.gpus import compact
from patchkit.recipe.build import BUILD_READERS, Build
from patchkit.recipe.model import Job
from patchkit.recipe.values import checked, read_words
from patchkit.support.cache import digest
from patchkit.support.yamldoc import Value
from patchkit.syntax.cmake.defines import by_name, layered

_MOST_COMBINATIONS = 10_000
_LONGEST_PART = 32


def _container(value: Value) -> str:
    def fault(text: str) -> str | None:
        return None if re.fullmatch(r"\w[\w./:@-]*", text, re.ASCII) else "is not the name of a container image"

    return checked(value, fault) if value.text(allow_empty=True) else ""


JOB_READERS: dict[str, Callable[[Value], Any]] = {
    **BUILD_READERS,
    "targets": lambda value: tuple(sorted(read_words(value.one_or_more()))),
    "container": _container,
}


def _settings(value: Value) -> dict[str, Any]:
    settings = {key: JOB_READERS[key](given) for key, given in value.mapping(JOB_READERS).items()}
    if not settings:
        raise value.error("the entry is empty", "Write it as {variant: cpu}, or remove it.")
    return settings


def read_matrix(value: Value, recipe_name: str, base: Build) -> tuple[Job, ...]:
    keys = value.mapping([*JOB_READERS, "include", "exclude"])
    axes = {
        key: [JOB_READERS[key](item) for item in given.items()] for key, given in keys.items() if key in JOB_READERS
    }
    for key, choices in axes.items():
        if not choices:
            raise keys[key].error("the list is empty", "Add a value, or remove the key.")
    if math.prod(map(len, axes.values())) > _MOST_COMBINATIONS:
        raise value.error(f"more than {_MOST_COMBINATIONS} combinations", "Shorten the lists.")
    product = [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())] if axes else []
    wanted = product
    for entry in keys["exclude"].items() if "exclude" in keys else []:
        pattern = _settings(entry)
        if not any(_fits(_build(base, settings), pattern) for settings in product):
            raise entry.error("this entry excludes no job", "Spell its values as the lists above do, or remove it.")
        wanted = [settings for settings in wanted if not _fits(_build(base, settings), pattern)]
    wanted += [_settings(entry) for entry in keys["include"].items()] if "include" in keys else []
    jobs: dict[str, Job] = {}
    for settings in wanted:
        job = make_job(recipe_name, base, settings)
        if jobs.setdefault(job.id, job).build != job.build:
            job = replace(job, id=f"{job.id}-{digest(vars(job.build))[:6]}")
            jobs.setdefault(job.id, job)
    if not jobs:
        raise value.error("no job is left", "Add a list of values, or remove `matrix`.")
    return tuple(jobs.values())


def _build(base: Build, settings: dict[str, Any]) -> Build:
    return replace(base, **{**settings, "cmake": layered(base.cmake, settings.get("cmake", {}))})


def _fits(build: Build, pattern: dict[str, Any]) -> bool:
    return all(
        by_name(wanted).items() <= by_name(build.cmake).items() if key == "cmake" else getattr(build, key) == wanted
        for key, wanted in pattern.items()
    )


def make_job(recipe_name: str, base: Build, settings: dict[str, Any]) -> Job:
    """Settings that cannot matter are dropped, so that jobs which mean the same build get the same id."""
    build = _build(base, settings)
    if build.variant == "hipblas":
        build = replace(build, default_gpu_targets=() if build.gpu_targets else build.default_gpu_targets)
    else:
        build = replace(build, gpu_targets=(), default_gpu_targets=(), rocm="")
    parts = [build.variant, "-".join(compact(build.gpu_targets or build.default_gpu_targets))]
    if build.rocm and build.rocm != base.rocm:
        parts.append(f"rocm{build.rocm}")
    parts += [f"{name}-{value}" for name, value in sorted(build.cmake.items()) if base.cmake.get(name) != value]
    parts += ["-".join(build.targets) if build.targets != base.targets else "", build.container]
    job_id = "-".join([id_prefix(recipe_name), *(_readable(part, _LONGEST_PART) for part in parts if part)])
    return Job(job_id, build, frozenset(settings))


def id_prefix(recipe_name: str) -> str:
    return _readable(recipe_name, 100)


def _readable(text: str, longest: int) -> str:
    """Safe in a shell and as an artifact's name. A hash stands in for what had to go."""
    safe = re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip("-.")[:longest]
    return safe if safe == text else f"{safe}-{digest(text)[:4]}".lstrip("-")
