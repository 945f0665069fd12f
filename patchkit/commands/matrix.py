"""Lists the jobs of recipes for a CI system."""

import hashlib
from collections.abc import Sequence
from dataclasses import dataclass, replace

from patchkit.errors import UsageError
from patchkit.events import Listener, recording
from patchkit.ggml.gpus import TARGET_HINT
from patchkit.patching.metadata import when_holds
from patchkit.project.jobs import all_matrix_jobs, settle_job
from patchkit.project.options import Options, StrPath, as_list
from patchkit.project.session import Session
from patchkit.project.survey import stamp_of
from patchkit.recipe.arguments import is_remote, without_login
from patchkit.recipe.build import build_identity
from patchkit.recipe.model import Job
from patchkit.recipe.source import Source, SourceKind
from patchkit.support.cache import digest
from patchkit.support.trees import read_entry

GITHUB_LIMIT = 256


@dataclass(frozen=True)
class ListedJob:
    id: str
    recipe: str
    variant: str
    gpu_targets: str
    """Separated by commas, as --gpu-targets takes them."""
    cache_key: str
    rocm: str = ""
    container: str = ""


def matrix(recipes: Sequence[StrPath], *, listener: Listener | None = None) -> list[ListedJob]:
    """Nothing is fetched, so a branch that has moved does not change a `cache_key`."""
    with recording(listener) as recorder:
        jobs: dict[str, ListedJob] = {}
        for recipe in dict.fromkeys(map(str, as_list(recipes))):
            session = Session(recipe, Options(), recorder)
            for job in all_matrix_jobs(session.recipe):
                if job.id in jobs:
                    raise UsageError(
                        f"{recipe} and {jobs[job.id].recipe} both have the job {job.id}", "Give each its own `name`."
                    )
                jobs[job.id] = _listed(session, recipe, job)
        if len(jobs) > GITHUB_LIMIT:
            raise UsageError(
                f"{len(jobs)} jobs are more than GitHub's limit of {GITHUB_LIMIT}",
                "Use `exclude`, or several workflows.",
            )
        return list(jobs.values())


def _listed(session: Session, recipe: str, job: Job) -> ListedJob:
    build = job.build
    if build.variant == "hipblas" and not (build.gpu_targets or build.default_gpu_targets):
        raise UsageError(f"{recipe}: the job {job.id} names no GPU target", f"Add `gpu_targets`. {TARGET_HINT}")
    settled = settle_job(session.recipe, Options(), job)
    targets = ",".join(settled.build.gpu_targets)
    return ListedJob(job.id, recipe, build.variant, targets, _cache_key(session, settled), build.rocm, build.container)


def _cache_key(session: Session, job: Job) -> str:
    """Of what is built, not of how the recipe is written or where it lies."""
    source = session.recipe.source
    origin: object = source.sha256 or (_address(source), source.pin)
    if source.submodules is not None:
        origin = (origin, source.submodules)
    patches = [
        (hashlib.sha256(patch.path.read_bytes().replace(b"\r\n", b"\n")).hexdigest(), patch.strip)
        for patch in session.patches
        if any(when_holds(step.metadata, job.setting) is not False for step in patch.steps)
    ]
    if session.recipe.files:
        origin = (origin, _files(session))
    return digest(origin, source.subdir, patches, build_identity(replace(job.build, default_gpu_targets=())))


def _address(source: Source) -> str:
    """A local path is left out: it differs from one checkout to the next."""
    if source.kind == SourceKind.PYPI or is_remote(source.location):
        return without_login(source.location)
    return ""


def _files(session: Session) -> object:
    own = {path: stamp_of(read_entry(origin)) for path, origin in session.own_files.items()}
    return own, [(copy.path, copy.to) for copy in session.recipe.files.copies]
