"""Writes a recipe's series as plain diffs."""

import re
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.patching.model import Patch, Step
from patchkit.project.jobs import settle_job
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.results import Report
from patchkit.support import journal
from patchkit.support.files import encode
from patchkit.support.locks import folder_lock
from patchkit.support.trees import Changes, Entry, Folder, Tree

_EXPORT_HEADER = "# Written by `patchkit export`, which replaces the files listed here."


def export(
    recipe: StrPath, output: StrPath, options: Options | None = None, *, listener: Listener | None = None
) -> Report:
    """Write the patches that apply as plain diffs, with a quilt series file."""
    with recording(listener) as recorder:
        session = Session(recipe, options, recorder)
        setting = settle_job(session.recipe, session.options).setting
        session.prepare()
        with recorder.stage("patch"):
            plan = session.plan(setting)
        texts: dict[Path, str] = {}

        def collect(patch: Patch, step: Step, before: Tree, changes: Changes) -> None:
            if any(new != before.get(path) for path, new in changes.items()):
                texts[patch.path] = texts.get(patch.path, "") + step.as_diff(before, changes)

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
        journal.recover(folder)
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
        journal.commit(folder, {name: new for name, new in changes.items() if new != existing.get(name)})
    recorder.report.written = [str(folder / name) for name in files]
    recorder.info(f"wrote {len(files) - 1} patches and a series file to {folder}")
