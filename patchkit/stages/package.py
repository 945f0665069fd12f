"""The package stage: pack, unpack somewhere else, test that copy, and only then publish."""

import hashlib
import tarfile
import tempfile
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from patchkit import __version__
from patchkit.build.folder import BuildFolder
from patchkit.errors import redact
from patchkit.events import Recorder
from patchkit.package import contents as package
from patchkit.patching.plan import Plan
from patchkit.project.session import Session
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.suite import run_smoke
from patchkit.support.files import read_json, shown
from patchkit.toolchain.discover import RECORD


def _manifest(session: Session, plan: Plan, job: BuildFolder, request: SmokeRequest) -> dict[str, Any]:
    source, root = session.recipe.source, job.toolchain.root
    packages = read_json(root.parent / RECORD).get("packages", {}) if root else {}
    return {
        "schema": 1,
        "patchkit": __version__,
        "name": session.recipe.name,
        "source": {
            source.kind: redact(source.location),
            "subdir": source.subdir,
            "sha256": session.fetched.sha256,
        },
        "pin": session.fetched.pin,
        "patches": [
            {
                "name": patch.name,
                "state": result.state,
                "sha256": hashlib.sha256(patch.path.read_bytes()).hexdigest(),
            }
            for patch, result in zip(session.patches, plan.results, strict=True)
        ],
        "variant": job.build.variant,
        "gpu_targets": job.build.gpu_targets,
        "flags": {name: redact(value) for name, value in job.build.cmake.items()},
        "toolchain": {
            "origin": job.toolchain.origin,
            "rocm": job.toolchain.rocm,
            "gpu_compiler": job.compilers.gpu_compiler,
            "packages": packages,
        },
        "smoke": [asdict(check) for check in session.recorder.report.checks if check.job == request.job],
    }


def package_stage(session: Session, plan: Plan, job: BuildFolder, request: SmokeRequest, bundle_rocm: bool) -> None:
    recorder: Recorder = session.recorder
    name = request.job or f"{session.recipe.name}-{job.folder.name}"
    destination = session.work_root / "dist" / f"{name}.tar.gz"
    destination.parent.mkdir(exist_ok=True)
    destination.unlink(missing_ok=True)
    contents = package.built_files(job.binaries, job.source)
    if bundle_rocm:
        contents |= package.runtime_files(job.binaries, job.toolchain, job.build.gpu_targets)
    manifest = _manifest(session, plan, job, request)
    manifest |= {"bundles_rocm": bundle_rocm, "oldest_glibc": package.oldest_glibc(contents)}
    with tempfile.TemporaryDirectory(prefix="unpacked-", dir=destination.parent) as elsewhere:
        untested = Path(elsewhere, destination.name)
        package.write_archive(untested, name, contents, manifest)
        with tarfile.open(untested) as archive:
            archive.extractall(elsewhere, **({"filter": "tar"} if hasattr(tarfile, "tar_filter") else {}))  # type: ignore[arg-type]
        recorder.info("testing a copy unpacked elsewhere")
        copy = replace(request, folder=Path(elsewhere, name, "bin"), job=f"{request.job} package".strip())
        run_smoke(replace(copy, outside=job.folder, is_self_contained=bundle_rocm), recorder)
        untested.replace(destination)
    recorder.report.packages.append(str(destination))
    size = destination.stat().st_size / 1e6
    recorder.info(f"{shown(destination)}: {size:.0f} MB, for glibc {manifest['oldest_glibc']} or newer")
