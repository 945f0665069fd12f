"""Packs a build that has passed its smoke test."""

import hashlib

from patchkit import __version__
from patchkit.build.folder import BuildFolder
from patchkit.errors import redact
from patchkit.package import archive
from patchkit.package.manifest import SCHEMA, Manifest, PatchEntry, ToolchainEntry
from patchkit.patching.plan import Plan
from patchkit.project.session import Session
from patchkit.smoke.request import SmokeRequest
from patchkit.toolchain.store import installed_packages


def package_stage(session: Session, plan: Plan, built: BuildFolder, request: SmokeRequest, bundle_rocm: bool) -> None:
    name = built.job_id or f"{session.recipe.name}-{built.folder.name}"
    destination = session.work_root / "dist" / f"{name}{archive.SUFFIX}"
    destination.parent.mkdir(exist_ok=True)
    destination.unlink(missing_ok=True)  # a run that fails must not leave an older package to be taken for its own
    archive.make_archive(destination, built, _manifest(session, plan, built, bundle_rocm), request, session.recorder)
    session.recorder.report.packages.append(str(destination))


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
