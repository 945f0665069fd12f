"""The commands that end with the patches: check, patch and export."""

import os
import re
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from patchkit.bundled import bundled_patches
from patchkit.errors import UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.files import encode
from patchkit.ggml.setting import Setting
from patchkit.locks import folder_lock
from patchkit.patching import transaction
from patchkit.patching.model import Patch, Step
from patchkit.patching.plan import make_plan
from patchkit.patching.series import load_series
from patchkit.pipeline.jobs import flag_setting, settle_job
from patchkit.pipeline.options import Options, StrPath
from patchkit.pipeline.verdict import report_plan
from patchkit.results import Report
from patchkit.trees import Changes, Entry, Folder, Tree

if TYPE_CHECKING:
    from patchkit.pipeline.session import Session

_EXPORT_HEADER = "# Written by `patchkit export`, which replaces the files listed here."


def _session(recipe: StrPath, options: Options | None, recorder: Recorder) -> tuple["Session", Setting]:
    from patchkit.pipeline.session import Session  # `patch` starts faster without YAML and the sources

    session = Session(recipe, options, recorder)
    setting = settle_job(session.recipe, session.options).setting
    session.prepare()
    return session, setting


def check(
    recipe: StrPath, options: Options | None = None, *, strict: bool = False, listener: Listener | None = None
) -> Report:
    """The state of every hunk. Nothing is written outside the cache."""
    with recording(listener) as recorder:
        session, setting = _session(recipe, options, recorder)
        with recorder.stage("patch"):
            session.plan(setting, strict)
        return recorder.report


def patch(
    tree: StrPath,
    patches: Sequence[StrPath],
    options: Options | None = None,
    *,
    check_only: bool = False,
    reverse: bool = False,
    strict: bool = False,
    listener: Listener | None = None,
) -> Report:
    """Patch any folder, all or nothing."""
    with recording(listener) as recorder:
        root = Path(tree).resolve()
        if not root.is_dir():
            raise UsageError(f"{tree} is not a folder", "Name the tree first, then the patches.")
        recorder.report.tree = str(root)
        setting = flag_setting(options or Options())
        given = [patches] if isinstance(patches, str | os.PathLike) else patches
        series = load_series(map(_patch_path, given), recorder)
        if reverse:
            series = _reversed(series)
        with folder_lock(root, recorder):
            if transaction.recover(root):
                recorder.notice("an earlier run was cut short while writing; its changes were undone first")
            plan = make_plan(series, Folder(root), setting)
            next_step = (
                "Correct the patch; or adopt the series with `patchkit init SOURCE --patches DIR`, and `bump` it."
            )
            report_plan(plan, recorder, strict, next_step)
            if not check_only:
                changes = plan.tree.differences()
                transaction.commit(root, changes)
                recorder.report.written = sorted(changes)
        return recorder.report


def _patch_path(given: StrPath) -> Path:
    is_bare_name = not os.path.lexists(given) and "/" not in str(given) and str(given) != "patches"
    return (bundled_patches(str(given)) if is_bare_name else None) or Path(given)


def _reversed(series: list[Patch]) -> list[Patch]:
    for rule in (patch for patch in series if patch.is_rule):
        raise UsageError(
            f"{rule.name} is a rule, and only diffs can be reversed",
            "Write the series out as diffs with `patchkit export RECIPE -o DIR`, and reverse those.",
        )
    return [patch.reversed() for patch in reversed(series)]


def export(
    recipe: StrPath, output: StrPath, options: Options | None = None, *, listener: Listener | None = None
) -> Report:
    """Write the patches that apply as plain diffs, with a quilt series file."""
    from patchkit.patching.rewrite import rewritten

    with recording(listener) as recorder:
        session, setting = _session(recipe, options, recorder)
        with recorder.stage("patch"):
            plan = session.plan(setting)
        texts: dict[Path, str] = {}

        def collect(patch: Patch, step: Step, before: Tree, changes: Changes) -> None:
            if any(new != before.get(path) for path, new in changes.items()):
                texts[patch.path] = texts.get(patch.path, "") + rewritten(step, before, changes)

        plan.replay(session.patches, setting, collect)
        for patch in session.patches:
            if patch.path not in texts:
                recorder.notice(f"{patch.name} changes nothing here, and is left out")
            elif "\nGIT binary patch\n" in texts[patch.path]:
                recorder.warning(f"{patch.name} changes a binary file: `git apply` takes it, `patch` and quilt do not")
        _write_export(Path(output), _numbered(texts), recorder)
        return recorder.report


def _numbered(texts: dict[Path, str]) -> dict[str, str]:
    """Numbered afresh, so that a shell's `*.patch` gives the series' order."""
    stems = (re.sub(r"[^\w.+-]+", "-", re.sub(r"^\d+[-_]", "", path.stem)) for path in texts)
    return {f"{n:04}-{stem}.patch": text for n, (stem, text) in enumerate(zip(stems, texts.values(), strict=True), 1)}


def _write_export(folder: Path, files: dict[str, str], recorder: Recorder) -> None:
    if folder.exists() and not folder.is_dir():
        raise UsageError(f"{folder} is not a folder", "Give a new or empty folder with -o.")
    folder.mkdir(parents=True, exist_ok=True)
    with folder_lock(folder, recorder):
        transaction.recover(folder)
        existing = Folder(folder)
        series = existing.get("series")
        header, *earlier = series.text.splitlines() if series else [""]
        ours = {"series", *earlier} if header == _EXPORT_HEADER else set()
        if foreign := [
            p for p in existing.paths() if p not in ours and (p == "series" or p.endswith((".patch", ".diff")))
        ]:
            raise UsageError(
                f"{folder} holds {foreign[0]}, which no export wrote", "Give a new or empty folder with -o."
            )
        files = {**files, "series": "".join(f"{line}\n" for line in [_EXPORT_HEADER, *files])}
        changes: Changes = dict.fromkeys(ours.intersection(existing.paths()))
        changes |= {name: Entry(encode(text)) for name, text in files.items()}
        transaction.commit(folder, {name: new for name, new in changes.items() if new != existing.get(name)})
    recorder.report.written = [str(folder / name) for name in files]
    recorder.info(f"wrote {len(files) - 1} patches and a series file to {folder}")
