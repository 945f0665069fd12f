"""What every format shares: the folder `dist`, and the manifest."""

import hashlib
from pathlib import Path

from patchkit import __version__
from patchkit.build.folder import BuildFolder
from patchkit.errors import redact
from patchkit.package.manifest import SCHEMA, Manifest, PatchEntry, ToolchainEntry
from patchkit.patching.plan import Plan
from patchkit.project.session import Session
from patchkit.project.state import times_of
from patchkit.project.workdir import WorkDir
from patchkit.smoke.request import SmokeRequest
from patchkit.stages.package.protocol import Packer
from patchkit.toolchain.store import installed_packages


def package_stage(
    session: Session, packer: Packer, plan: Plan, built: BuildFolder, request: SmokeRequest, bundle_rocm: bool
) -> None:
    dist = _emptied_dist(session, packer.file_pattern(built))
    package = packer.pack(dist, built, _manifest(session, plan, built, bundle_rocm), request)
    session.recorder.report.packages.append(str(package))


def _emptied_dist(session: Session, pattern: str) -> Path:
    """A run that fails must not leave an older package to be taken for its own."""
    dist = session.work_root / "dist"
    dist.mkdir(exist_ok=True)
    work = WorkDir(session.work_root, session.recorder)
    for path in sorted(dist.glob(pattern)):
        if work.record.packages.get(path.name) == times_of(path):
            path.unlink()
        else:  # someone has changed it since, perhaps to sign it
            work.set_aside([path.name], dist)
    return dist


def _manifest(session: Session, plan: Plan, built: BuildFolder, bundle_rocm: bool) -> Manifest:
    source = session.recipe.source
    toolchain = built.toolchain
    patches = [
        PatchEntry(patch.name, result.state, hashlib.sha256(patch.path.read_bytes()).hexdigest())
        for patch, result in zip(session.patches, plan.results, strict=True)
    ]
    return Manifest(
        schema=SCHEMA,
        patchkit=__version__,
        name=session.recipe.name,
        source={source.kind: redact(source.location), "subdir": source.subdir, "sha256": session.fetched.sha256},
        pin=session.fetched.pin,
        patches=tuple(patches),
        variant=built.build.variant,
        gpu_targets=built.build.gpu_targets,
        flags={name: redact(value) for name, value in built.build.cmake.items()},
        toolchain=ToolchainEntry(
            toolchain.origin, toolchain.rocm, toolchain.gpu_compiler, installed_packages(toolchain)
        ),
        smoke=tuple(check for check in session.recorder.report.checks if check.job == built.job_id),
        bundles_rocm=bundle_rocm,
    )
