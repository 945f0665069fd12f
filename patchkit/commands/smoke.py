"""Smoke tests a recipe's build, or any folder of binaries."""

import os
import shlex
import shutil
from collections.abc import Sequence
from dataclasses import replace
from pathlib import Path

from patchkit.errors import UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.package.manifest import manifest_of
from patchkit.project.builds import is_outdated, latest_build
from patchkit.project.options import Options, StrPath, flag_setting
from patchkit.project.session import Session
from patchkit.project.workdir import WorkDir
from patchkit.recipe.build import Build
from patchkit.results import Report
from patchkit.smoke import folders
from patchkit.smoke.request import DEFAULT_TIMEOUT, SLOW_TIMEOUT, SmokeRequest
from patchkit.stages.smoke import (
    checked_case,
    checked_model,
    checked_types,
    request_for,
    simulation_asked_for,
    smoke_stage,
)
from patchkit.support.trees import Folder


def smoke_test(
    recipe_or_folder: StrPath,
    options: Options | None = None,
    *,
    types: Sequence[str] = (),
    kv_cache: Sequence[str] = (),
    model: StrPath | None = None,
    require_gpu: bool = False,
    simulate: Sequence[str] = (),
    no_simulate: bool = False,
    under: Sequence[str] = (),
    timeout: float | None = None,
    strict: bool = False,
    thorough: bool = False,
    case: str = "",
    listener: Listener | None = None,
) -> Report:
    """`under` is a launcher for each run on the GPU. `timeout` is for each run of a tool, in seconds."""
    with recording(listener) as recorder:
        weight_types = checked_types(types)
        kv_types = checked_types(kv_cache)
        model_file = checked_model(model)
        simulated = simulation_asked_for(simulate, no_simulate)
        launcher = _checked_launcher(under)
        words = checked_case(case)
        seconds = timeout or (SLOW_TIMEOUT if model or launcher else DEFAULT_TIMEOUT)

        def test(request: SmokeRequest) -> None:
            wanted = request.wanted.overruled(types=weight_types, kv_cache=kv_types, simulate=simulated)
            request = replace(request, is_strict=strict, is_thorough=thorough)
            request = replace(request, case=words, is_of_operations_only=bool(words))
            smoke_stage(replace(request, wanted=wanted, model=model_file, launcher=launcher, timeout=seconds), recorder)

        if Path(recipe_or_folder).is_dir():
            test(_folder_request(Path(recipe_or_folder).resolve(), options or Options(), require_gpu, recorder))
            return recorder.report
        session = Session(recipe_or_folder, options, recorder)
        latest_build(session, WorkDir(session.work_root))  # fails before a work folder is made for nothing
        with session.work_dir(during_bump=True) as work:
            built = latest_build(session, work)
            request = request_for(session, built, require_gpu=require_gpu)
            if built.build.variant == "hipblas" and simulated is None and is_outdated(work, built):
                recorder.warning("no card is simulated, as it would run the new kernels with the old binaries")
                request = replace(request, wanted=request.wanted.overruled(simulate=()))
            test(replace(request, patched=_patched_files(session, work)))
        return recorder.report


def _patched_files(session: Session, work: WorkDir) -> tuple[str, ...]:
    """Only for the line about coverage, so a patch that is being edited does not stop the test."""
    try:
        steps = [step for patch in session.patches for step in patch.steps]
        return tuple(path for step in steps for path in step.touched_files(Folder(work.src)))
    except UsageError:
        return ()


def _checked_launcher(under: Sequence[str]) -> tuple[str, ...]:
    """The tools run in a scratch folder, and perhaps with another PATH, so its files are given by their whole paths."""
    if not under:
        return ()
    hint = "Give a command line, such as --under 'rocjitsu --config FILE --'."
    words = list(under)
    if isinstance(under, str):
        try:
            words = shlex.split(under)
        except ValueError as error:
            raise UsageError(f"--under: {str(error).lower()}", hint) from None
    program = shutil.which(words[0]) if words else None
    if program is None:
        raise UsageError(f"--under: no program '{''.join(words[:1])}' was found", hint)
    return (os.path.abspath(program), *map(_with_whole_path, words[1:]))


def _with_whole_path(word: str) -> str:
    flag, equals, value = word.rpartition("=")
    if os.path.isfile(value):
        return f"{flag}{equals}{os.path.abspath(value)}"
    return word


def _folder_request(given: Path, options: Options, require_gpu: bool, recorder: Recorder) -> SmokeRequest:
    flags = flag_setting(options)
    folder = folders.binaries_in(given)
    request = SmokeRequest(
        folder,
        folders.toolchain_for(folder, recorder),
        is_build_output=folders.is_build_output(folder),
        compile_commands=folders.compile_commands_near(folder),
        require_gpu=require_gpu,
        repeat=f"patchkit smoke {shlex.quote(str(given))} --simulate",
    )
    variant = flags.variant
    targets = flags.gpu_targets
    manifest = manifest_of(folder)
    if manifest:
        request = replace(request, is_build_output=True, runtime=manifest.runtime)
        variant = variant or manifest.variant
        targets = targets or manifest.gpu_targets
    if targets:
        return replace(request, build=Build("hipblas", targets))
    if variant:
        return replace(request, build=Build(variant))
    return request
