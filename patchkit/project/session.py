"""One command's work on one recipe: its source, its series and its work folder."""

import shlex
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from functools import cached_property
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.ggml.setting import Setting
from patchkit.patching.model import Patch
from patchkit.patching.plan import Plan, make_plan
from patchkit.patching.series import load_series
from patchkit.project import laying
from patchkit.project.files import Project, default_work_root, recover_project
from patchkit.project.options import Options, StrPath
from patchkit.project.verdict import report_plan
from patchkit.project.workdir import WorkDir, open_work_dir
from patchkit.recipe.arguments import anchored, location_fault, ref_fault
from patchkit.recipe.load import find_recipe, load_recipe
from patchkit.recipe.model import Recipe
from patchkit.recipe.source import Source, SourceKind
from patchkit.source.fetch import Fetched, Fetcher
from patchkit.source.snapshot import Snapshot
from patchkit.support.trees import Overlay

BUMP_FOLDER = "bump"


def checked_ref(ref: str, flag: str) -> str:
    if fault := ref_fault(ref):
        raise UsageError(f"{flag}: '{ref}' {fault}", "Correct it.")
    return ref


def checked_location(location: str, kind: str, flag: str) -> str:
    if fault := location_fault(location, kind):
        raise UsageError(f"{flag}: '{location}' {fault}", "Give a URL or a path.")
    return anchored(location, Path.cwd())


class Session:
    def __init__(self, recipe: StrPath, options: Options | None, recorder: Recorder) -> None:
        self.options = options or Options()
        self.recorder = recorder
        self.recipe = self._read_recipe(self._find_recipe(recipe))
        self.argument = shlex.quote(str(recipe))
        """The recipe as the user would type it again."""
        self.work_root = Path(self.options.work_dir or default_work_root(self.recipe)).resolve()
        mirror = self.options.source and checked_location(self.options.source, self.recipe.source.kind, "--source")
        self.fetcher = Fetcher(recorder, mirror or None, self.options.offline)

    def _find_recipe(self, given: StrPath) -> Path:
        return find_recipe(given)

    def _read_recipe(self, path: Path) -> Recipe:
        recover_project(path, self.recorder)
        return load_recipe(path)

    def reread(self) -> None:
        """Take in what has changed in the recipe and its patches."""
        earlier = self.recipe
        self.recipe = self._read_recipe(earlier.path)
        outdated = ["patches", "own_files", "fetched"]
        if self.recipe.source != earlier.source:
            outdated.append("_upstream")
        for name in outdated:
            vars(self).pop(name, None)

    def project(self) -> Project:
        return Project(self.recipe, self.recorder, self.work_root)

    @property
    def arguments(self) -> str:
        """Those that name the same recipe and work folder."""
        if self.options.work_dir:
            return f"{self.argument} --work-dir {shlex.quote(str(self.options.work_dir))}"
        return self.argument

    def command(self, name: str, rest: str = "") -> str:
        return f"patchkit {name} {self.arguments} {rest}".rstrip()

    @cached_property
    def patches(self) -> list[Patch]:
        return load_series(self.recipe.patches, self.recorder)

    def source_at(self, ref: str | None, flag: str) -> Source:
        source = self.recipe.source
        if ref is None or ref == source.pin:
            return source
        if source.kind == SourceKind.ARCHIVE:
            raise UsageError(f"{flag} does not apply to an archive", "Change the recipe's address and sha256.")
        return replace(source, pin=checked_ref(ref, flag), sha256="")

    @cached_property
    def own_files(self) -> dict[str, Path]:
        """The user's file behind each path that the recipe's `files` lays into the tree."""
        return laying.own_files(self.recipe.files, self.work_root)

    def with_own_files(self, upstream: Snapshot) -> Snapshot:
        """The tree that the patches apply to."""
        if not self.own_files:
            return upstream
        return upstream.with_files(laying.read_own_files(self.own_files))

    def add_copies(self, patched: Overlay) -> dict[str, str]:
        """Make the `from_tree` copies, and return the original of each."""
        return laying.add_copies(self.recipe.files, patched, self.own_files)

    @cached_property
    def fetched(self) -> Fetched:
        """With the user's own files laid in."""
        return replace(self._upstream, tree=self.with_own_files(self._upstream.tree))

    @cached_property
    def _upstream(self) -> Fetched:
        source = self.source_at(self.options.ref, "--ref")
        with self.recorder.stage("fetch"):
            fetched = self.fetcher.fetch(source)
            self.recorder.report.pin = fetched.pin
            self.recorder.info(f"{source.location} at {fetched.pin}")
            if fetched.moves and not self.options.ref:
                self.recorder.warning(f"the pin '{source.pin}' is a branch, so it moves. Write 'pin: {fetched.pin}'.")
            if source.kind == SourceKind.PYPI and not self.recipe.source.sha256 and not self.options.ref:
                self.recorder.warning(f"a replaced download would go unnoticed. Add 'sha256: {fetched.sha256}'.")
        return fetched

    def prepare(self) -> Fetched:
        """The patches are read first: a bad one is found without waiting for a download."""
        _ = self.patches
        return self.fetched

    def plan(self, setting: Setting, strict: bool = False) -> Plan:
        """Reported, and with the `from_tree` copies made. A patch that fails raises."""
        plan = make_plan(self.patches, self.fetched.tree, setting)
        recut = ""
        if self.options.ref:
            carry = self.command("bump", f"--to {shlex.quote(self.options.ref)}")
            next_step = f"Carry the patches to that revision: {carry}"
        else:
            carry = self.command("bump", f"--from OLD_PIN --to {shlex.quote(self.recipe.source.pin or 'ADDRESS')}")
            next_step = f"Correct the patch; or, if the pin was moved by hand, carry the patches over: {carry}"
            recut = self.command("refresh", "--fuzz")
        report_plan(plan, self.recorder, strict, next_step, recut)
        self.add_copies(plan.tree)
        return plan

    @contextmanager
    def work_dir(self, during_bump: bool = False) -> Iterator[WorkDir]:
        """Locked. Another run may have had its turn first, so nothing that was read before still counts."""
        with open_work_dir(self.work_root, self.recorder) as work:
            self.reread()
            self.recorder.report.tree = str(work.src)
            if not during_bump and (work.root / BUMP_FOLDER / "state.json").exists():
                raise UsageError(
                    "a bump is in progress in this work folder",
                    f"Finish it with `{self.command('bump', '--continue')}`, or abandon it with --abort.",
                )
            yield work
