"""Compares the speed of the build in use with the previous one."""

import statistics
import tempfile
from collections.abc import Sequence
from dataclasses import asdict
from pathlib import Path

from patchkit.build.folder import BuildFolder
from patchkit.errors import SmokeError, UsageError
from patchkit.events import Listener, Recorder, recording
from patchkit.project.builds import check_toolchain
from patchkit.project.options import Options, StrPath, as_list
from patchkit.project.status import described, facts
from patchkit.project.use import as_usable, chosen_build, session_for_use
from patchkit.project.workdir import WorkDir, open_work_dir
from patchkit.results import Report
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.llama.speed import FEWEST_ROUNDS, WORKLOADS, Speeds, Stopwatch, default_model
from patchkit.smoke.programs import PERPLEXITY, find_tool
from patchkit.smoke.request import SLOW_TIMEOUT
from patchkit.smoke.verdicts import Failed, Skipped
from patchkit.stages.smoke import checked_model
from patchkit.toolchain.cards import choose_cards


def bench(
    recipe: StrPath,
    options: Options | None = None,
    *,
    model: StrPath | None = None,
    rounds: int = FEWEST_ROUNDS,
    arguments: Sequence[str] = (),
    listener: Listener | None = None,
) -> Report:
    """`arguments` go to llama-perplexity. A slower build is reported in `speeds`, and is no error."""
    with recording(listener) as recorder:
        if rounds < FEWEST_ROUNDS:
            raise UsageError(
                f"--rounds: {rounds} is too few to tell a change from noise", f"Give {FEWEST_ROUNDS} or more."
            )
        model_file = checked_model(model)
        session = session_for_use(recipe, options, recorder)
        chosen_build(session, WorkDir(session.work_root))  # fails before a work folder is made for nothing
        # Locked, since a build that ran meanwhile would spoil the times.
        with open_work_dir(session.work_root, recorder) as work, tempfile.TemporaryDirectory() as scratch:
            current = chosen_build(session, work)
            if not current.generation or not current.generation.previous:
                hint = "There will be one once `apply` has put a second build into use."
                raise UsageError(f"{current.name} has no previous build to compare with", hint)
            builds = {"in use:  ": current, "previous:": as_usable(work, current.generation.previous)}
            for label, usable in builds.items():
                check_toolchain(session, usable.built)
                recorder.info(f"{label} {described(facts(usable.provenance, usable.built.binaries))}")
            both = [_binaries(usable.built, Path(scratch)) for usable in builds.values()]
            try:
                flags = as_list(arguments)
                if model_file is None:
                    model_file = default_model(both[0])
                    flags = ["-t", "1", *flags]  # on so small a model, threads only wait for each other
                new, old = (Stopwatch(binaries, model_file, flags) for binaries in both)
                with recorder.stage("bench"):
                    _race(new, old, rounds, recorder)
            except (Failed, Skipped) as failure:
                raise SmokeError(str(failure), "Try another --model, or other flags.") from None
        return recorder.report


def _binaries(built: BuildFolder, scratch: Path) -> Binaries:
    if find_tool(built.binaries, PERPLEXITY) is None:
        raise UsageError(f"{built.binaries} has no {PERPLEXITY} to time", "`bench` is for llama.cpp and its forks.")
    env = choose_cards(built.build.gpu_targets).env if built.build.variant == "hipblas" else {}
    return Binaries(built.binaries, scratch, built.toolchain, SLOW_TIMEOUT, env)


def _race(new: Stopwatch, old: Stopwatch, rounds: int, recorder: Recorder) -> None:
    for workload in WORKLOADS:
        speeds = Speeds([], [])
        turns = [(new, speeds.in_use), (old, speeds.previous)]
        for done in range(1, rounds + 1):
            for stopwatch, results in turns:
                results.append(stopwatch.tokens_per_second(workload))
            turns.reverse()  # whichever runs second finds the caches warm, and the chip hot
            recorder.listener.progress(done, rounds, workload.name)
        if new.device != old.device:
            recorder.warning(f"the build in use runs on {new.device}, and the previous one on {old.device}")
        verdict = speeds.verdict
        row = {"test": workload.name, "device": new.device, "change": speeds.change, "verdict": verdict}
        recorder.report.speeds.append(row | asdict(speeds))
        if verdict in ("slower", "faster"):
            verdict = f"{abs(speeds.change):.0%} {verdict}"
        figures = f"{_spread(speeds.in_use)} tokens/s, and before {_spread(speeds.previous)}"
        recorder.info(f"{workload.name} on {new.device}: {figures}: {verdict}")


def _spread(speeds: list[float]) -> str:
    return f"{statistics.median(speeds):,.1f} ({min(speeds):,.1f} to {max(speeds):,.1f})"
