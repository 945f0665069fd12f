"""Writes a first recipe: for a fork, or as the user's own copy of a bundled one."""

import os
import posixpath
from dataclasses import dataclass, replace
from pathlib import Path

from patchkit.errors import UsageError, redact
from patchkit.events import Listener, Recorder, recording
from patchkit.ggml.layout import find_layout
from patchkit.ggml.programs import main_programs
from patchkit.patching.model import Patch
from patchkit.patching.series import load_series
from patchkit.project.address import kind_of, recipe_name, source_at
from patchkit.project.adoption import adopt
from patchkit.project.files import Project, recover_project
from patchkit.project.options import Options, StrPath, flag_setting
from patchkit.project.session import Session, checked_location, checked_ref
from patchkit.recipe.arguments import is_remote, without_login
from patchkit.recipe.build import Build
from patchkit.recipe.load import bundled_recipe, load_recipe, read_recipe
from patchkit.recipe.source import Source, SourceKind
from patchkit.recipe.template import recipe_text
from patchkit.results import Report
from patchkit.source.fetch import Fetcher
from patchkit.stages.fix import fail_on_uncured, fix_stage
from patchkit.stages.scan import needs_rocm_7
from patchkit.support import yamldoc
from patchkit.support.files import path_fault, shown
from patchkit.support.trees import Tree
from patchkit.support.versions import in_range

# RDNA3's largest chip: every ROCm that ggml accepts has code and kernel data for it.
_DEFAULT_GPU_TARGETS = ("gfx1100",)
_ROCM_7 = ">=7"


def init(
    address: str,
    options: Options | None = None,
    *,
    output: StrPath | None = None,
    patches: StrPath | None = None,
    subdir: str | None = None,
    fix: bool = False,
    use_compiler: bool = True,
    listener: Listener | None = None,
) -> Report:
    """`address` is a git URL, a page of a branch, a path, an archive, `pypi:NAME[==VERSION]`, or a bundled recipe."""
    with recording(listener) as recorder:
        options = options or Options()
        address = os.fspath(address)
        bundled = None if os.path.isdir(address) else bundled_recipe(address)
        if bundled is None:
            _start(address, options, _Modes(output, patches, subdir, fix, use_compiler), recorder)
        elif patches or subdir or fix or options.ref or options.rocm or options.gpu_targets:
            raise UsageError(
                f"{bundled.stem} is a bundled recipe, which init only copies",
                "Give only -o. Then edit the copy, or `bump` it.",
            )
        else:
            _copy(bundled, _free_path(output or bundled.name, recorder), recorder)
        return recorder.report


@dataclass(frozen=True)
class _Modes:
    """The arguments of `init` that are its own."""

    output: StrPath | None
    patches: StrPath | None
    subdir: str | None
    fix: bool
    use_compiler: bool


def _start(address: str, options: Options, modes: _Modes, recorder: Recorder) -> None:
    subdir = modes.subdir
    patches = modes.patches
    if not modes.use_compiler and not modes.fix:
        raise UsageError("--no-compiler goes with --fix", "Drop it, or add --fix.")
    setting = replace(flag_setting(options), variant="hipblas")
    if subdir and (fault := path_fault(subdir)):
        raise UsageError(f"--subdir: '{subdir}' {fault}", "Give a folder inside the source.")
    if options.ref:
        checked_ref(options.ref, "--ref")
    mirror = options.source and checked_location(options.source, kind_of(address), "--source")
    fetcher = Fetcher(recorder, mirror, options.offline)
    with recorder.stage("fetch"):
        source = source_at(address, options.ref or "", fetcher)
        path = _free_path(modes.output or f"{recipe_name(source)}.yaml", recorder)
        series = load_series([Path(patches)], recorder) if patches else []
        source = _pinned(source, subdir, series, fetcher)
        tree = fetcher.fetch(source).tree

    entry = _relative_to(path, str(Path(patches).resolve())) if patches else None
    build = Build(default_gpu_targets=setting.gpu_targets or _DEFAULT_GPU_TARGETS, targets=tuple(main_programs(tree)))
    source = _as_written(source, path, recorder)
    project = _new_project(path, recipe_text(source, entry, build), recorder)
    next_step = "Name the revision that the patches were made for with --ref, then `bump`."
    patched = adopt(load_series(project.recipe.patches, recorder), tree, setting, project, next_step)
    wants_older_rocm = setting.rocm and not in_range(setting.rocm, _ROCM_7)
    if not wants_older_rocm and needs_rocm_7(patched, setting):
        build = replace(build, rocm=_ROCM_7)
        project.recipe_text.text = recipe_text(source, entry, build)
    if not modes.fix:
        _write(project)
        return
    fixed = fix_stage(
        patched, setting, (), recorder, wanted_rocm=build.rocm, use_compiler=modes.use_compiler, jobs=options.jobs
    )
    if fixed.patches:
        project.add(fixed.patches)
    _write(project)
    fail_on_uncured(fixed.errors, Session(path, None, recorder).command)


def _copy(bundled: Path, path: Path, recorder: Recorder) -> None:
    original = load_recipe(bundled)
    project = Project(replace(original, path=path, name=path.stem, patches=()), recorder, new_text=bundled.read_text())
    folder = project.new_folder()
    for patch in load_series(original.patches, recorder):
        project.create(folder / patch.name, patch.path.read_bytes())
    project.recipe_text.replace_patches({index: [] for index in range(len(original.patches))})
    project.recipe_text.add_patch(project.as_entry(folder))
    _write(project)


def _free_path(given: StrPath, recorder: Recorder) -> Path:
    path = Path(given)
    recover_project(path, recorder)  # a recipe that a killed run had begun to write is taken back
    if os.path.lexists(path) or path.suffix not in (".yaml", ".yml"):
        raise UsageError(f"{path} exists already, or is not named *.yaml", "Give another file with -o.")
    return path


def _new_project(path: Path, text: str, recorder: Recorder) -> Project:
    # The recipe's paths count from its folder, so that must exist before they are read.
    path.parent.mkdir(parents=True, exist_ok=True)
    return Project(read_recipe(yamldoc.parse(text, path)), recorder, new_text=text)


def _write(project: Project) -> None:
    """The recipe and its patches together, all or nothing. The report names the recipe first."""
    project.commit()
    report = project.recorder.report
    report.written = list(dict.fromkeys([str(project.recipe_text.path), *report.written]))
    project.recorder.info(f"the recipe is {shown(project.recipe.path)}")


def _pinned(source: Source, subdir: str | None, series: list[Patch], fetcher: Fetcher) -> Source:
    fetched = fetcher.fetch(source)
    fetcher.recorder.report.pin = fetched.pin
    folder = (subdir or "").strip("/") or source.subdir or _tree_start(fetched.tree, series)
    pin = "" if source.kind == SourceKind.ARCHIVE else fetched.pin
    return replace(source, pin=pin, sha256=fetched.sha256, subdir=folder)


def _as_written(source: Source, recipe: Path, recorder: Recorder) -> Source:
    """A recipe gets committed: a login stays out of it, and a path counts from its folder."""
    if source.kind == SourceKind.PYPI:
        return source
    location = without_login(source.location)
    if location != source.location:
        recorder.warning(
            f"the login in {redact(source.location)} is left out of the recipe. "
            "Give it to a credential helper or ~/.netrc, or with --source."
        )
    if not is_remote(location) and not location.startswith("file://"):
        location = _relative_to(recipe, location)
    return replace(source, location=location)


def _relative_to(recipe: Path, path: str) -> str:
    return Path(os.path.relpath(path, recipe.resolve().parent)).as_posix()


def _tree_start(tree: Tree, series: list[Patch]) -> str:
    """Where a vendored llama.cpp starts, unless the patches are written for the project around it."""
    layout = find_layout(tree)
    if layout is None:
        return ""
    folder = posixpath.dirname(posixpath.dirname(layout.sources))
    if not folder or not tree.get(f"{folder}/include/llama.h"):
        return ""
    touched = [path for patch in series for step in patch.steps for path in step.touched_files(tree)]
    inside = [path for path in touched if tree.get(f"{folder}/{path}")]
    outside = [path for path in touched if tree.get(path)]
    if len(outside) > len(inside):
        return ""
    return folder
