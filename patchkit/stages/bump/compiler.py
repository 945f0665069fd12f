"""Puts the files that the series touches through the compiler, where the work folder has a configured build."""

from dataclasses import dataclass

from patchkit.build import host_only
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.build.stamp import read_stamp
from patchkit.bump.carried import Carried
from patchkit.bump.carry import CarriedSeries
from patchkit.errors import ToolchainError
from patchkit.project.session import Session
from patchkit.results import Check, Finding, State, Status
from patchkit.support.wording import listed
from patchkit.syntax.languages import is_c_file
from patchkit.toolchain.model import Toolchain

_NAME = "merged files compile"


def touched_files(steps: list[Carried]) -> list[str]:
    """A hunk that was carried word for word may use a function whose signature upstream changed elsewhere."""
    return sorted({path for step in steps for path, entry in step.merged.changes.items() if entry})


@dataclass(frozen=True)
class MergeCheck:
    session: Session
    series: CarriedSeries

    @property
    def files(self) -> list[str]:
        return touched_files(self.series.steps)

    def skip(self, reason: str) -> None:
        if any(step.state == State.MERGED for step in self.series.steps):
            self.session.recorder.add(Check(_NAME, Status.SKIPPED, reason))

    def find_build(self) -> BuildFolder | None:
        """The last one to be configured. Where there is none to use, the report says why."""
        build, root = self.session.recipe.build, self.session.work_root
        if not any(map(is_c_file, self.files)):
            self.skip("none of them is C, C++ or HIP")
            return None
        databases = [
            path for name in ("build", host_only.FOLDER) for path in root.glob(f"{name}/*/compile_commands.json")
        ]
        databases.sort(key=lambda path: path.stat().st_mtime_ns)
        stamp = read_stamp(databases[-1].parent) if databases else None
        if build is None or stamp is None:
            self.skip("no build is configured in this work folder")
            return None
        built = BuildFolder(build, Toolchain.from_json(stamp.toolchain), root / "src", databases[-1].parent)
        if built.tree != built.source:
            self.skip("this build compiles a copy of the tree, which only `apply` updates")
            return None
        try:
            built.toolchain.require_present()
        except ToolchainError as error:
            self.skip(error.message)
            return None
        return built

    def run(self, built: BuildFolder) -> list[Finding]:
        """The work tree must hold the new tree with all of its patches. Returns the errors."""
        from patchkit.preflight.files import check_files

        recorder, files = self.session.recorder, self.files
        with recorder.stage("compile"):
            result = check_files([path for path in files if is_c_file(path)], built, cores())
            for finding in result.findings:
                recorder.add(finding)
            status = Status.PASSED
            if result.findings:
                status = Status.FAILED
            if result.checked:
                recorder.add(Check(_NAME, status, f"{listed(result.checked)}, as {built.folder.name} compiles them"))
            others = [path for path in files if path not in result.checked]
            if others:
                self.skip(f"{built.folder.name} does not compile {listed(others)}")
        return list(result.findings)

    def likeliest_cause(self, errors: list[Finding]) -> Carried | None:
        """A step that touches a file with an error, or else a header. One that needed a merge is the likelier."""
        steps = [one for one in self.series.steps if one.merged.changes]
        steps.sort(key=lambda one: one.state != State.MERGED)
        failing = {error.file for error in errors}
        for step in steps:
            if failing.intersection(step.merged.changes):
                return step
        return next((step for step in steps if any(map(is_c_file, step.merged.changes))), None)
