"""Which build `run` and the launchers start, and whether it is what the recipe says today."""

import hashlib
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.patching.series import patch_files
from patchkit.project import generations
from patchkit.project.builds import build_folder, check_toolchain, fits, named_job, tree_digest
from patchkit.project.generations import Generation, Provenance
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.project.state import MARKER
from patchkit.project.workdir import WorkDir
from patchkit.recipe.build import build_identity
from patchkit.recipe.model import Recipe
from patchkit.recipe.source import Source, SourceKind
from patchkit.support.cache import digest

NOT_TESTED = "not smoke tested"
_NOT_RECORDED = "built by 0.1.0, which kept no verdict"


@dataclass(frozen=True)
class Usable:
    built: BuildFolder
    """Its `binaries` are those to start."""
    provenance: Provenance
    generation: Generation | None
    """None for a build of 0.1.0, which stays where it was compiled until the next `apply`."""

    @property
    def name(self) -> str:
        return self.built.folder.name


class _SessionWithoutRecipe(Session):
    def _find_recipe(self, given: StrPath) -> Path:
        return Path(given)

    def _read_recipe(self, path: Path) -> Recipe:
        return Recipe(path, path.stem, Source(SourceKind.GIT, ""))


def session_for_use(recipe: StrPath, options: Options | None, recorder: Recorder) -> Session:
    """A launcher names its work folder, and must start the tool while someone is halfway through editing the recipe."""
    try:
        return Session(recipe, options, recorder)
    except UsageError as error:
        if not options or not options.work_dir or not Path(options.work_dir, MARKER).exists():
            raise
        recorder.warning(f"the recipe cannot be read: {error.message}")
        return _SessionWithoutRecipe(recipe, options, recorder)


def recipe_digest(recipe: Recipe) -> str:
    """Of what decides the binaries. No patch is parsed, since each start of a launcher asks."""
    files = []
    for path in recipe.patches:
        folder = path.parent if path.name == "series" else path
        files += [*patch_files(folder), folder / "series"] if folder.is_dir() else [path]
    contents = [hashlib.sha256(path.read_bytes()).hexdigest() for path in files if path.is_file()]
    builds = [job.build for job in recipe.matrix] + ([recipe.build] if recipe.build else [])
    identities = [build_identity(build, with_content=False) for build in builds]
    return digest(recipe.source.pin, recipe.source.sha256, recipe.source.subdir, contents, identities)


def usable_builds(work: WorkDir) -> list[Usable]:
    """The one that went into use last comes last."""
    kept = [as_usable(work, generation) for generation in generations.all_in_use(work.root)]
    earlier = []
    for name, record in work.record.builds.items():
        built = build_folder(work, name, record)
        if not record.needs_verdict and built.binaries.is_dir() and all(one.name != name for one in kept):
            earlier.append(Usable(built, Provenance(record, _NOT_RECORDED, date=built.binaries.stat().st_mtime), None))
    return [*earlier, *kept]


def as_usable(work: WorkDir, generation: Generation) -> Usable:
    built = build_folder(work, generation.name, generation.provenance.build)
    return Usable(replace(built, kept_binaries=generation.binaries), generation.provenance, generation)


def keep_earlier_builds(work: WorkDir) -> None:
    """Copies the builds of 0.1.0 out of their build folders, which are about to change."""
    for usable in usable_builds(work):
        if usable.generation is None:
            generations.put_into_use(work, usable.name, usable.built.binaries, usable.provenance)


def chosen_build(session: Session, work: WorkDir) -> Usable:
    """The last one to go into use among those that the flags allow."""
    usables = usable_builds(work)
    job_id = named_job(session, [usable.provenance.build for usable in usables])
    for usable in reversed(usables):
        if fits(usable.provenance.build, session.options, job_id):
            return usable
    apply = session.command("apply")
    if any(fits(record, session.options, job_id) for record in work.record.builds.values()):
        hint = f"Run `{apply}` to see why. To use it anyway, add --until build."
        raise UsageError(f"the build in {work.root} has not passed its smoke test", hint)
    raise UsageError(f"{work.root} has no finished build for these flags", f"Run `{apply}` first.")


def build_to_start(session: Session, work: WorkDir) -> Usable:
    usable = chosen_build(session, work)
    check_toolchain(session, usable.built)
    if is_outdated(session.recipe, work, usable.provenance):
        outdated = f"the build in use is older than the recipe: the tree has changed since {usable.name} was built"
        session.recorder.warning(f"{outdated}. See `{session.command('status')}`.")
    return usable


def is_outdated(recipe: Recipe | None, work: WorkDir, provenance: Provenance) -> bool:
    if recipe and provenance.recipe not in ("", recipe_digest(recipe)):
        return True
    return provenance.build.tree != tree_digest(work)
