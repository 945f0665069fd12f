"""Brings the work tree in step with the recipe."""

from patchkit.ggml.setting import Setting
from patchkit.patching.plan import Plan
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.support.files import shown
from patchkit.support.wording import counted, listed


def patch_stage(session: Session, work: WorkDir, setting: Setting, *, strict: bool, discard_edits: bool) -> Plan:
    recorder = session.recorder
    with recorder.stage("patch"):
        plan = session.plan(setting, strict)
        written, extra = work.sync(session.fetched.tree, plan.tree.changes, discard_edits)
        if written:
            recorder.info(f"{shown(work.src)}: {counted(written, 'file')} written")
        else:
            recorder.info(f"{shown(work.src)}: up to date")
        if extra:
            recorder.warning(f"the work tree has files that no patch makes, and a build may use: {listed(extra)}")
    return plan
