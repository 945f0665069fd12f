"""Writes a first recipe for a fork."""

import os
import posixpath
import re
from dataclasses import replace
from pathlib import Path
from urllib.parse import unquote

from patchkit.errors import UsageError, redact
from patchkit.events import Listener, Recorder, recording
from patchkit.ggml.layout import find_layout
from patchkit.ggml.setting import Setting
from patchkit.patching.diff.fuzz import apply_with_fuzz
from patchkit.patching.diff.reader import parse_diffs
from patchkit.patching.diff.rewrite import rewritten
from patchkit.patching.judge import judge, touched_files
from patchkit.patching.model import Diff, Patch
from patchkit.patching.plan import make_plan
from patchkit.patching.series import load_series
from patchkit.project.files import Project
from patchkit.project.options import Options, StrPath, flag_setting
from patchkit.project.session import checked_location, checked_ref
from patchkit.project.verdict import report_plan
from patchkit.recipe.arguments import is_remote, word_fault
from patchkit.recipe.load import load_recipe
from patchkit.recipe.source import Source
from patchkit.recipe.template import recipe_text
from patchkit.results import PatchResult, Report, State
from patchkit.source.fetch import ARCHIVE_NAME, Fetcher
from patchkit.source.gitsource import open_mirror
from patchkit.stages.scan import cure, fail_on_uncured
from patchkit.support.files import encode, path_fault, shown
from patchkit.support.trees import Overlay, Tree

_PAGE = re.compile(r"(.+?)(?:/-)?/(?:tree|commit|commits|src/branch|src/commit|releases/tag)/([^?#]+?)/?(?:[?#].*)?")
_PYPI = re.compile(r"pypi:([^=]+)(?:==(.+))?|https?://[^/]+/project/([^/]+)/?([^/]+)?/?")


def init(
    address: str,
    options: Options | None = None,
    *,
    output: StrPath | None = None,
    patches: StrPath | None = None,
    subdir: str | None = None,
    fix: bool = False,
    listener: Listener | None = None,
) -> Report:
    """`address` is a git URL, a page of a branch, a path, an archive, or `pypi:NAME[==VERSION]`."""
    with recording(listener) as recorder:
        options = options or Options()
        setting = replace(flag_setting(options), variant="hipblas")
        series = load_series([Path(patches)], recorder) if patches else []
        with recorder.stage("fetch"):
            source, fetcher = _source(address, options, recorder)
            path = Path(output or f"{_name(source)}.yaml")
            if os.path.lexists(path) or path.suffix not in (".yaml", ".yml"):
                raise UsageError(f"{path} exists already, or is not named *.yaml", "Give another file with -o.")
            if subdir and (fault := path_fault(subdir)):
                raise UsageError(f"--subdir: '{subdir}' {fault}", "Give a folder inside the source.")
            fetched = fetcher.fetch(source)
            folder = subdir.strip("/") if subdir else source.subdir or _tree_start(fetched.tree, series)
            source = replace(
                source, pin="" if source.kind == "archive" else fetched.pin, sha256=fetched.sha256, subdir=folder
            )
            tree = fetcher.fetch(source).tree
            recorder.report.pin = fetched.pin
        path.parent.mkdir(parents=True, exist_ok=True)
        entry = _as_written(str(Path(patches).resolve()), path) if patches else None
        written = replace(
            source, location=source.location if source.kind == "pypi" else _as_written(source.location, path)
        )
        path.write_bytes(encode(recipe_text(written, entry, setting.gpu_targets or ("gfx1100",))))
        try:
            project = Project(load_recipe(path), recorder)
            patched = _adopt(load_series(project.recipe.patches, recorder), tree, setting, project)
            cures, errors = cure(patched, setting, (), recorder) if fix else ({}, 0)
            if cures:
                project.add(cures)
            project.commit()
        except BaseException:
            path.unlink()
            raise
        recorder.report.written = list(dict.fromkeys([str(path.resolve()), *recorder.report.written]))
        recorder.info(f"the recipe is {shown(path)}")
        fail_on_uncured(errors)
        return recorder.report


def _name(source: Source) -> str:
    last = re.split(r"[/:]", source.location.partition("?")[0].rstrip("/").removesuffix("/.git"))[-1]
    return re.sub(r"[^\w.-]+", "-", re.sub(r"\.(git|tar\.\w+|tgz|tar|zip)$", "", last)).strip(".-") + "-rocm"


def _as_written(location: str, recipe: Path) -> str:
    """A recipe gets committed: a password stays out of it, and a path counts from its folder."""
    if is_remote(location) or location.startswith("file://"):
        return re.sub(r"^(https?://)[^/]*@", r"\1", location)
    return Path(os.path.relpath(location, recipe.resolve().parent)).as_posix()


def _source(address: str, options: Options, recorder: Recorder) -> tuple[Source, Fetcher]:
    ref = checked_ref(options.ref, "--ref") if options.ref else ""
    release = _PYPI.fullmatch(address)
    kind = "pypi" if release else "archive" if ARCHIVE_NAME.search(address) and not os.path.isdir(address) else "git"
    fetcher = Fetcher(recorder, options.source and checked_location(options.source, kind, "--source"), options.offline)
    if release:
        name, version = release[1] or release[3], release[2] or release[4]
        if word_fault(name):
            raise UsageError(f"'{name}' is not the name of a project", "Write pypi:NAME or pypi:NAME==VERSION.")
        return Source(kind, name, ref or (checked_ref(version, "the version") if version else "")), fetcher
    page = _PAGE.fullmatch(address) if kind == "git" and not os.path.exists(address) else None
    location = checked_location(page[1] if page else address, kind, "SOURCE")
    if re.match(r"https?://[^/]*@", location):
        recorder.warning(f"the login in {redact(location)} is left out of the recipe. Give it to a credential helper.")
    if kind == "archive":
        return Source(kind, location), fetcher
    with open_mirror(fetcher.mirror or location, options.offline, recorder) as mirror:
        names = {name.split("/", 2)[-1] for name in mirror.refs}
        # A branch's name may hold slashes, and a folder may follow it.
        parts = unquote(page[2]).split("/") if page else []
        count = next((count for count in range(len(parts), 0, -1) if "/".join(parts[:count]) in names), len(parts))
        named = checked_ref("/".join(parts[:count]), "SOURCE") if parts else ""
        track = next((name for name in (ref, named) if f"refs/heads/{name}" in mirror.refs), mirror.default_branch())
    folder = "/".join(parts[count:])
    return Source(kind, location, ref or named or "HEAD", track, subdir="" if path_fault(folder) else folder), fetcher


def _tree_start(tree: Tree, series: list[Patch]) -> str:
    """Where a vendored llama.cpp starts, unless the patches are written for the project around it."""
    layout = find_layout(tree)
    folder = posixpath.dirname(posixpath.dirname(layout.sources)) if layout else ""
    touched = [path for patch in series for step in patch.steps for path in touched_files(step, tree)]
    fits_inside = sum(bool(tree.get(f"{folder}/{path}")) - bool(tree.get(path)) for path in touched) >= 0
    return folder if folder and tree.get(f"{folder}/include/llama.h") and fits_inside else ""


def _adopt(series: list[Patch], tree: Tree, setting: Setting, project: Project) -> Tree:
    """Returns the patched tree. Diffs that apply only with fuzz are cut afresh."""
    work, adopted, recut = Overlay(tree), [], {}
    for patch in series:
        texts, notes = [], []
        for step in patch.steps:
            verdict = judge(step, work, tree, setting)
            loose = apply_with_fuzz(step, work) if verdict.state.failed and isinstance(step, Diff) else None
            texts.append(rewritten(step, work, loose[1]) if loose else getattr(step, "source", ""))
            notes += loose[0] if loose else []
            work.changes |= loose[1] if loose else {} if verdict.state.failed else verdict.changes
        if notes:
            project.rewrite(patch, "".join(texts))
            recut[patch.name] = PatchResult(patch.name, State.MERGED, tuple(notes), "cut afresh; review it")
            patch = replace(patch, steps=parse_diffs("".join(texts), str(patch.path), None, project.recorder.warning))
        adopted.append(patch)
    plan = make_plan(adopted, tree, setting)
    plan = replace(
        plan, results=[recut.get(result.name, result) if not result.state.failed else result for result in plan.results]
    )
    report_plan(
        plan, project.recorder, False, "Name the revision that the patches were made for with --ref, then `bump`."
    )
    return plan.tree
