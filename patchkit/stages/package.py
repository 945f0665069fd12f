"""Packs a build that has passed its smoke test."""

import glob
import hashlib
from dataclasses import replace
from pathlib import Path

from patchkit import __version__
from patchkit.build.folder import BuildFolder
from patchkit.build.resources import cores
from patchkit.errors import redact
from patchkit.package import PackageFormat, archive
from patchkit.package.backend import PythonPackage, find_package
from patchkit.package.manifest import SCHEMA, Manifest, PatchEntry, ToolchainEntry
from patchkit.package.wheel import WheelMaker, build_tag
from patchkit.patching.plan import Plan
from patchkit.project.outputs import foreign_files
from patchkit.project.session import Session
from patchkit.project.state import times_of
from patchkit.project.workdir import WorkDir
from patchkit.smoke.request import SmokeRequest
from patchkit.support.wording import listed
from patchkit.toolchain.store import installed_packages


def package_stage(session: Session, plan: Plan, built: BuildFolder, request: SmokeRequest, bundle_rocm: bool) -> None:
    name = built.job_id or f"{session.recipe.name}-{built.folder.name}"
    destination = _emptied_dist(session, glob.escape(f"{name}{archive.SUFFIX}")) / f"{name}{archive.SUFFIX}"
    foreign = [session.work_root / path for path in foreign_files(WorkDir(session.work_root))]
    left_out = [path for path in foreign if path.is_relative_to(built.binaries)]
    if left_out:
        names = listed([path.name for path in left_out])
        session.recorder.warning(f"left out of the package, since the build did not make them: {names}")
    manifest = _manifest(session, plan, built, bundle_rocm)
    archive.make_archive(destination, built, manifest, request, session.recorder, left_out)
    session.recorder.report.packages.append(str(destination))


def wheel_stage(session: Session, plan: Plan, built: BuildFolder, request: SmokeRequest, bundle_rocm: bool) -> None:
    options = session.options
    dist = _emptied_dist(session, f"*-{build_tag(built)}-*.whl")
    maker = WheelMaker(python_package(session), built, options.jobs or cores(), options.offline, session.recorder)
    wheel = maker.make(dist, _manifest(session, plan, built, bundle_rocm), request)
    session.recorder.report.packages.append(str(wheel))


PACKAGE_STAGES = {PackageFormat.ARCHIVE: package_stage, PackageFormat.WHEEL: wheel_stage}


def python_package(session: Session) -> PythonPackage:
    """Raises UsageError where the source is none. It costs little, so it can be asked before the build."""
    tree = session.fetched.tree
    source = session.source_at(session.options.ref, "--ref")
    source = replace(source, subdir="", pin=session.fetched.pin, sha256=session.fetched.sha256)
    whole = session.fetcher.fetch(source).tree
    whole.require_whole("a wheel")
    return find_package(whole, tree.prefix.removeprefix(whole.prefix).strip("/"))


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
