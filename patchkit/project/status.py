"""What a work folder has in use, and what waits in it."""

import re
import shlex
import textwrap
from datetime import datetime
from pathlib import Path
from typing import Any

from patchkit.project.generations import Provenance
from patchkit.project.session import BUMP_FOLDER
from patchkit.project.use import Usable, is_outdated, usable_builds
from patchkit.project.workdir import WorkDir
from patchkit.recipe.model import Recipe
from patchkit.support.wording import counted, listed

_LONGEST_FAILURE = 240
_COMMIT = re.compile(r"([0-9a-f]{12})[0-9a-f]{28,}")


def facts(provenance: Provenance, binaries: Path) -> dict[str, Any]:
    return {
        "pin": provenance.pin,
        "patches": list(provenance.patches),
        "rocm": provenance.build.toolchain.get("rocm", ""),
        "date": _date(provenance.date),
        "verdict": provenance.verdict,
        "binaries": str(binaries),
    }


def described(build: dict[str, Any]) -> str:
    parts = []
    if build["pin"]:
        pin = _COMMIT.sub(r"\1", build["pin"])
        parts.append(f"{pin} with {counted(len(build['patches']), 'patch', 'patches')}")
    if build["rocm"]:
        parts.append(f"ROCm {build['rocm']}")
    return ", ".join([*parts, _shown_date(build["date"]), build["verdict"]])


def folder_status(work: WorkDir, recipe: Recipe | None, arguments: str) -> dict[str, Any]:
    """`arguments` name the recipe and the work folder in a command."""
    usables = {usable.name: usable for usable in usable_builds(work)}
    builds = [_build_status(work, recipe, name, usables.get(name)) for name in usables | work.record.failures]
    is_bumping = (work.root / BUMP_FOLDER / "state.json").exists()
    edits = [] if is_bumping else work.edited_paths()
    behind = [build for build in builds if build["failure"] or build["is_outdated"]]
    if is_bumping:
        step = f"patchkit bump {arguments} --continue"
    elif edits:
        step = f"patchkit refresh {arguments} --new NAME"
    elif behind or not builds:
        step = f"patchkit apply {arguments}{_choosing(usables.get(behind[0]['name'])) if behind else ''}"
    else:
        step = f"patchkit run {arguments} -- TOOL"
    return {"work_dir": str(work.root), "builds": builds, "edits": edits, "is_bumping": is_bumping, "next": step}


def status_lines(status: dict[str, Any]) -> list[str]:
    lines = []
    for build in status["builds"]:
        lines.append(build["name"])
        in_use = described(build["in_use"]) if build["in_use"] else "nothing"
        lines.append(f"  in use    {in_use}{'; older than the recipe' if build['is_outdated'] else ''}")
        if build["previous"]:
            lines.append(f"  previous  {described(build['previous'])}")
        if failure := build["failure"]:
            lines.append(
                f"  failed    {_shown_date(failure['date'])}: {textwrap.shorten(failure['message'], _LONGEST_FAILURE)}"
            )
    if not status["builds"]:
        lines.append("nothing has been built")
    if status["edits"]:
        lines.append(f"unsaved edits: {listed(status['edits'])}")
    if status["is_bumping"]:
        lines.append("a bump is in progress")
    return [*lines, f"next: {status['next']}"]


def _build_status(work: WorkDir, recipe: Recipe | None, name: str, usable: Usable | None) -> dict[str, Any]:
    status: dict[str, Any] = {"name": name, "in_use": None, "previous": None, "failure": None, "is_outdated": False}
    if usable:
        status["in_use"] = facts(usable.provenance, usable.built.binaries)
        status["is_outdated"] = is_outdated(recipe, work, usable.provenance)
        if previous := usable.generation and usable.generation.previous:
            status["previous"] = facts(previous.provenance, previous.binaries)
    if failure := work.record.failures.get(name):
        status["failure"] = {"date": _date(failure.date), "message": failure.message}
    return status


def _choosing(usable: Usable | None) -> str:
    """The flag that makes `apply` build this one again."""
    if usable and usable.built.job_id:
        return f" --only {shlex.quote(usable.built.job_id)}"
    if usable and usable.built.build.gpu_targets:
        return f" --gpu-targets {shlex.quote(','.join(usable.built.build.gpu_targets))}"
    return ""


def _date(seconds: float) -> str:
    return datetime.fromtimestamp(seconds).astimezone().isoformat(timespec="seconds")


def _shown_date(date: str) -> str:
    return datetime.fromisoformat(date).strftime("%Y-%m-%d %H:%M")
