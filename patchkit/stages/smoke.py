"""Smoke tests a finished build."""

import shlex
from collections.abc import Sequence
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.errors import UsageError
from patchkit.events import Recorder
from patchkit.ggml.gpus import TARGET_HINT
from patchkit.project.options import StrPath, as_list, flag_targets
from patchkit.project.session import Session
from patchkit.recipe.arguments import word_fault
from patchkit.recipe.smoke import SmokeCommand
from patchkit.smoke.folders import compile_commands_near
from patchkit.smoke.programs import BACKEND_OPS, PERPLEXITY, QUANTIZE
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.verdicts import Failed
from patchkit.toolchain.cards import find_cards


def tools_to_build(built: BuildFolder, for_package: bool, commands: Sequence[SmokeCommand] = ()) -> list[str]:
    """What the smoke test needs of a build. test-backend-ops is of use only where there is, or will be, a real card."""
    tools = [QUANTIZE, PERPLEXITY, *(command.run[0] for command in commands)]
    is_hip = built.build.variant == "hipblas"
    if built.build.variant == "cuda" or (is_hip and (for_package or find_cards())):
        tools.append(BACKEND_OPS)
    return tools


def simulation_asked_for(simulate: Sequence[str], no_simulate: bool) -> tuple[str, ...] | None:
    """The targets that the two flags choose, as `smoke.simulate` would. None where they are not given."""
    texts = as_list(simulate)
    if texts and no_simulate:
        raise UsageError("--simulate and --no-simulate exclude each other", "Drop one of the two.")
    if no_simulate:
        return ()
    if not texts:
        return None
    targets = flag_targets(texts, "--simulate")
    if not targets:
        raise UsageError("--simulate is empty", TARGET_HINT)
    return targets


def checked_types(given: Sequence[str]) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(as_list(given)))
    for name in names:
        fault = word_fault(name)
        if fault:
            raise UsageError(f"the type '{name}' {fault}", "Write types such as Q8_0,Q4_K_M.")
    return names


def checked_model(model: StrPath | None) -> Path | None:
    if not model:
        return None
    from patchkit.smoke.llama.gguf_header import read_tensors

    try:
        read_tensors(Path(model))
    except Failed as problem:
        raise UsageError(f"--model: {problem}", "Give a model in GGUF format, best in F16.") from None
    return Path(model).resolve()


def checked_case(text: str) -> tuple[str, ...]:
    operation, *parameters = text.split() or [""]
    if "=" in operation or not all("=" in word for word in parameters):
        raise UsageError(f"--case: '{text}' is not an operation and its parameters", "Write 'ROLL layout=permuted'.")
    return (operation.upper(), *parameters) if operation else ()


def request_for(
    session: Session, built: BuildFolder, *, require_gpu: bool, simulate: tuple[str, ...] | None = None
) -> SmokeRequest:
    only = f"--only {shlex.quote(built.job_id)}" if built.job_id else ""
    return SmokeRequest(
        folder=built.binaries,
        toolchain=built.toolchain,
        build=built.build,
        wanted=session.recipe.smoke.overruled(simulate=simulate),
        job=built.job_id,
        is_build_output=True,
        compile_commands=compile_commands_near(built.binaries),
        tree=built.source,
        require_gpu=require_gpu,
        repeat=f"{session.command('smoke', only)} --simulate",
    )


def smoke_stage(request: SmokeRequest, recorder: Recorder) -> None:
    from patchkit.smoke.run import run_smoke

    recorder.report.binaries = str(request.folder)
    with recorder.stage("smoke"):
        run_smoke(request, recorder)
