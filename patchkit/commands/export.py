"""Writes a recipe's series as plain diffs, or as mails."""

import re
from enum import StrEnum
from pathlib import Path

from patchkit.errors import UsageError, suggest
from patchkit.events import Listener, Recorder, recording
from patchkit.ggml.setting import Setting
from patchkit.patching.diff.mail import as_mail
from patchkit.patching.model import Patch, Step
from patchkit.patching.plan import Plan
from patchkit.project.exported import write_export
from patchkit.project.jobs import settle_job
from patchkit.project.options import Options, StrPath
from patchkit.project.session import Session
from patchkit.results import Report
from patchkit.support import process
from patchkit.support.gitline import git_line
from patchkit.support.trees import Changes, Overlay, Tree
from patchkit.support.wording import counted

# `git am` takes no mail without an author.
_NO_AUTHOR = "patchkit <patchkit@localhost>"


class ExportFormat(StrEnum):
    DIFF = "diff"
    MBOX = "mbox"


def export(
    recipe: StrPath,
    output: StrPath,
    options: Options | None = None,
    *,
    format: str = ExportFormat.DIFF,
    listener: Listener | None = None,
) -> Report:
    """Write the patches that apply, with a quilt series file. `format` is "diff", or "mbox" for `git am`."""
    with recording(listener) as recorder:
        if format not in list(ExportFormat):
            raise UsageError(f"--format: unknown format '{format}'", suggest(format, ExportFormat))
        session = Session(recipe, options, recorder)
        setting = settle_job(session.recipe, session.options).setting
        session.prepare()
        with recorder.stage("patch"):
            plan = session.plan(setting)

        diffs = _diffs(session, plan, setting)
        if format == ExportFormat.MBOX:
            texts = _as_mails(diffs, session)
        else:
            texts = _as_diffs(diffs, recorder)
        if session.recipe.files:
            recorder.notice(
                "the recipe's `files` are not in the export; the diffs expect them to be in the tree already"
            )
        written = write_export(Path(output), texts, session)
        recorder.report.written = [str(path) for path in written]
        recorder.info(f"wrote {counted(len(texts), 'patch', 'patches')} and a series file to {output}")
        return recorder.report


def _diffs(session: Session, plan: Plan, setting: Setting) -> dict[str, list[str]]:
    """The diff of each step that changes something, by the name of its exported file."""
    by_path: dict[Path, list[str]] = {}

    def collect(patch: Patch, step: Step, before: Tree, changes: Changes) -> None:
        if Overlay(before, changes).differences():
            by_path.setdefault(patch.path, []).append(step.as_diff(before, changes))

    plan.replay(session.patches, setting, collect)
    by_name: dict[str, list[str]] = {}
    for patch in session.patches:
        if patch.path not in by_path:
            session.recorder.notice(f"{patch.name} changes nothing here, and is left out")
            continue
        # Numbered afresh, so that a shell's `*.patch` gives the series' order.
        stem = re.sub(r"[^\w.+-]+", "-", re.sub(r"^\d+[-_]", "", patch.path.stem))
        by_name[f"{len(by_name) + 1:04}-{stem}.patch"] = by_path[patch.path]
    return by_name


def _as_diffs(diffs: dict[str, list[str]], recorder: Recorder) -> dict[str, str]:
    texts = {name: "".join(steps) for name, steps in diffs.items()}
    for name, text in texts.items():
        if "\nGIT binary patch\n" in text:
            recorder.warning(f"{name} changes a binary file: `git apply` takes it, `patch` and quilt do not")
    return texts


def _as_mails(diffs: dict[str, list[str]], session: Session) -> dict[str, str]:
    author = _git_author(session.recipe.path.parent)
    texts = {}
    for name, steps in diffs.items():
        title = Path(name).stem.partition("-")[2].replace("-", " ")
        text = texts[name] = "".join(as_mail(step, title, author) for step in steps)
        if "\r\n" in text:
            session.recorder.warning(f"{name} has lines that end in CRLF, so it needs `git am --keep-cr`")
        if f"\nFrom: {_NO_AUTHOR}\n" in text:
            session.recorder.notice("a mail has no author yet. Set git's user.name and user.email, and export again.")
    return texts


def _git_author(folder: Path) -> str:
    """Whoever would commit there. git's guess from the host's name does not count."""
    line = git_line(
        "-c", "user.useConfigOnly=true", "var", "GIT_AUTHOR_IDENT", kept=("GIT_AUTHOR_NAME", "GIT_AUTHOR_EMAIL")
    )
    answer = process.run(process.Command(line, folder))
    ident = re.search(r"(?m)^(.*<.+>) \d+ ", answer.output)
    if not answer.ok or ident is None:
        return _NO_AUTHOR
    return ident[1]
