"""Expands a recipe's `matrix` into jobs."""

import itertools
import math
import re
from collections.abc import Callable
from dataclasses import replace
from typing import Any

from patchkit.ggml.gpus import compact
from patchkit.recipe.build import BUILD_READERS, Build, build_identity, check_build
from patchkit.recipe.model import Job
from patchkit.recipe.values import read_words
from patchkit.support.cache import digest
from patchkit.support.yamldoc import Value
from patchkit.syntax.cmake.defines import by_name, layered

_MOST_COMBINATIONS = 10_000  # before `exclude`; far more than any CI system runs
# A job's id names a folder and an artifact, so its parts are cut short.
_LONGEST_PART = 32
_LONGEST_NAME = 100


def _container(value: Value) -> str:
    image = value.text(allow_empty=True)
    if image and not re.fullmatch(r"\w[\w./:@-]*", image, re.ASCII):
        raise value.error(f"'{image}' is not the name of a container image", "Correct it.")
    return image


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
    wanted = _product(value, keys)
    if "exclude" in keys:
        wanted = _without_excluded(wanted, keys["exclude"], base)
    if "include" in keys:
        wanted += map(_settings, keys["include"].items())

    jobs: dict[str, Job] = {}
    for settings in wanted:
        job = make_job(recipe_name, base, settings)
        check_build(job.build, value.error)
        if jobs.setdefault(job.id, job).build != job.build:
            job = replace(job, id=f"{job.id}-{digest(build_identity(job.build, with_content=False))[:6]}")
            jobs.setdefault(job.id, job)
    if not jobs:
        raise value.error("no job is left", "Add a list of values, or remove `matrix`.")
    return tuple(jobs.values())


def _product(value: Value, keys: dict[str, Value]) -> list[dict[str, Any]]:
    axes = {}
    for key, given in keys.items():
        if key in JOB_READERS:
            axes[key] = [JOB_READERS[key](item) for item in given.items()]
            if not axes[key]:
                raise given.error("the list is empty", "Add a value, or remove the key.")
    if not axes:
        return []
    if math.prod(map(len, axes.values())) > _MOST_COMBINATIONS:
        raise value.error(f"more than {_MOST_COMBINATIONS} combinations", "Shorten the lists.")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def _without_excluded(product: list[dict[str, Any]], exclude: Value, base: Build) -> list[dict[str, Any]]:
    wanted = product
    for entry in exclude.items():
        pattern = _settings(entry)
        if not any(_fits(_build(base, settings), pattern) for settings in product):
            raise entry.error("this entry excludes no job", "Spell its values as the lists above do, or remove it.")
        wanted = [settings for settings in wanted if not _fits(_build(base, settings), pattern)]
    return wanted


def _build(base: Build, settings: dict[str, Any]) -> Build:
    return replace(base, **{**settings, "cmake": layered(base.cmake, settings.get("cmake", {}))})


def _fits(build: Build, pattern: dict[str, Any]) -> bool:
    others = dict(pattern)
    defines = by_name(others.pop("cmake", {}))
    has_defines = defines.items() <= by_name(build.cmake).items()
    return has_defines and all(getattr(build, key) == wanted for key, wanted in others.items())


def make_job(recipe_name: str, base: Build, settings: dict[str, Any]) -> Job:
    """Settings that cannot matter are dropped, so that jobs which mean the same build get the same id."""
    build = _build(base, settings)
    if build.variant != "hipblas":
        build = replace(build, gpu_targets=(), default_gpu_targets=(), rocm="")
    elif build.gpu_targets:
        build = replace(build, default_gpu_targets=())
    parts = [build.variant, "-".join(compact(build.gpu_targets or build.default_gpu_targets))]
    if build.rocm and build.rocm != base.rocm:
        parts.append(f"rocm{build.rocm}")
    parts += [f"{name}-{value}" for name, value in sorted(build.cmake.items()) if base.cmake.get(name) != value]
    if build.targets != base.targets:
        parts.append("-".join(build.targets))
    if build.preset != base.preset:
        parts.append(build.preset)
    parts.append(build.container)
    job_id = "-".join([id_prefix(recipe_name), *(_readable(part, _LONGEST_PART) for part in parts if part)])
    return Job(job_id, build, frozenset(settings))


def id_prefix(recipe_name: str) -> str:
    return _readable(recipe_name, _LONGEST_NAME)


def _readable(text: str, longest: int) -> str:
    """Safe in a shell and as an artifact's name. A hash stands in for what had to go."""
    safe = re.sub(r"[^\w.-]+", "-", text, flags=re.ASCII).strip("-.")[:longest]
    if safe == text:
        return safe
    return f"{safe}-{digest(text)[:4]}".lstrip("-")
