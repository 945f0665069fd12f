"""Smoke tests a finished build."""

from patchkit.build.folder import BuildFolder
from patchkit.events import Recorder
from patchkit.project.session import Session
from patchkit.smoke.binaries import BACKEND_OPS, PERPLEXITY, QUANTIZE
from patchkit.smoke.request import SmokeRequest
from patchkit.toolchain.cards import find_cards


def tools_to_build(built: BuildFolder, for_package: bool) -> list[str]:
    """What the smoke test needs of a build."""
    tools = [QUANTIZE, PERPLEXITY]
    is_hip = built.build.variant == "hipblas"
    if built.build.variant == "cuda" or (is_hip and (for_package or find_cards())):
        tools.append(BACKEND_OPS)
    return tools


def request_for(session: Session, built: BuildFolder, *, require_gpu: bool) -> SmokeRequest:
    wanted = session.recipe.smoke
    return SmokeRequest(
        built.binaries,
        built.toolchain,
        built.build.variant,
        built.build.gpu_targets,
        wanted.types,
        wanted.kv_cache,
        require_gpu=require_gpu,
        job=built.job_id,
    )


def smoke_stage(request: SmokeRequest, recorder: Recorder) -> None:
    from patchkit.smoke.suite import run_smoke

    recorder.report.binaries = str(request.folder)
    with recorder.stage("smoke"):
        run_smoke(request, recorder)
