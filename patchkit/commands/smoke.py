"""Smoke tests a recipe's build, or any folder of binaries."""

from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.project.builds import latest_build
from patchkit.project.options import Options, StrPath, flag_setting
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.recipe.arguments import word_fault
from patchkit.results import Report
from patchkit.smoke.binaries import DEFAULT_TIMEOUT, PERPLEXITY, QUANTIZE, Failed, find_tool
from patchkit.smoke.gguf_header import read_tensors
from patchkit.smoke.request import SmokeRequest
from patchkit.stages.smoke import smoke_stage
from patchkit.support import process
from patchkit.support.files import read_json
from patchkit.toolchain.discover import private_toolchains
from patchkit.toolchain.model import Toolchain


def smoke_test(
    recipe_or_folder: StrPath,
    options: Options | None = None,
    *,
    types: Sequence[str] = (),
    kv_cache: Sequence[str] = (),
    model: StrPath | None = None,
    require_gpu: bool = False,
    timeout: float | None = None,
    listener: Listener | None = None,
) -> Report:
    """`timeout` is for each run of a tool, in seconds."""
    with recording(listener) as recorder:
        for name in (*types, *kv_cache):
            if fault := word_fault(name):
                raise UsageError(f"the type '{name}' {fault}", "Write types such as Q8_0,Q4_K_M.")
        request = SmokeRequest(
            Path(recipe_or_folder).resolve(),
            types=tuple(types),
            kv_cache=tuple(kv_cache),
            model=_checked_model(model) if model else None,
            require_gpu=require_gpu,
            timeout=timeout or DEFAULT_TIMEOUT * (12 if model else 1),
        )
        if request.folder.is_dir():
            smoke_stage(_for_folder(request, options or Options(), recorder), recorder)
            return recorder.report
        session = Session(recipe_or_folder, options, recorder)
        latest_build(session, WorkDir(session.work_root))  # fails before a work folder is made for nothing
        with session.work_dir(during_bump=True) as work:
            built, wanted = latest_build(session, work), session.recipe.smoke
            request = replace(request, folder=built.binaries, toolchain=built.toolchain, variant=built.build.variant)
            request = replace(
                request, types=request.types or wanted.types, kv_cache=request.kv_cache or wanted.kv_cache
            )
            smoke_stage(replace(request, gpu_targets=built.build.gpu_targets, job=built.job_id), recorder)
        return recorder.report


def _checked_model(model: StrPath) -> Path:
    try:
        read_tensors(Path(model))
    except Failed as problem:
        raise UsageError(f"--model: {problem}", "Give a model in GGUF format, best in F16.") from None
    return Path(model).resolve()


def _for_folder(request: SmokeRequest, options: Options, recorder: Recorder) -> SmokeRequest:
    """The folder may also be a build folder, an install prefix or an unpacked package."""
    flags, given = flag_setting(options), request.folder
    folder = next((path for path in (given, given / "bin", given / "build/bin") if find_tool(path, QUANTIZE)), given)
    manifest = read_json(folder.parent / "manifest.json")
    manifest = manifest if "patchkit" in manifest else {}
    return replace(
        request,
        folder=folder,
        toolchain=home_of(folder, recorder),
        variant=flags.variant or manifest.get("variant"),
        gpu_targets=flags.gpu_targets or tuple(manifest.get("gpu_targets", ())),
    )


def home_of(folder: Path, recorder: Recorder) -> Toolchain:
    """This machine, unless the binaries start only in the private toolchain."""
    tool, private = find_tool(folder, PERPLEXITY), private_toolchains()

    def starts(toolchain: Toolchain) -> bool:
        return process.run(toolchain.command([str(tool), "--version"], folder), timeout=30).ok

    if tool and private and not starts(Toolchain()) and starts(private[0]):
        recorder.warning("these binaries do not start on this machine itself; they are tested in the private toolchain")
        return private[0]
    return Toolchain()
