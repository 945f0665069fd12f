"""Runs Ninja."""

import re
from collections import Counter
from collections.abc import Sequence
from pathlib import Path

from patchkit.build.failure import tool_failure
from patchkit.build.folder import BuildFolder
from patchkit.build.precompiled import precompiled_header
from patchkit.build.resources import available_memory, gpu_compile_slots
from patchkit.errors import UsageError, suggest
from patchkit.events import Recorder
from patchkit.support import process

_STATUS = re.compile(r"\[(\d+)/(\d+)\] (.*)")
_GPU_LIBRARIES = ("ggml-hip", "ggml-cuda")


def choose_targets(job: BuildFolder, wished: Sequence[str]) -> list[str]:
    """The recipe's targets, which must exist, and those of `wished` that this tree has."""
    listing = process.run(job.command(["ninja", "-t", "targets", "all"])).output
    known = sorted(set(re.findall(r"(?m)^([\w.+-]+): phony$", listing)))
    for target in job.build.targets:
        if target not in known:
            raise UsageError(f"this tree has no build target '{target}'", suggest(target, known))
    tools = [name for tool in wished for name in (tool, tool.removeprefix("llama-")) if name in known]
    # A back end that is loaded at run time is no dependency of the tools.
    backends = [name for name in _GPU_LIBRARIES if name in known]
    return list(dict.fromkeys([*backends, *([*job.build.targets, *tools] or ["all"])]))


def compile_targets(job: BuildFolder, targets: list[str], jobs: int, recorder: Recorder) -> None:
    statistics = job.folder / "ccache.log"
    statistics.unlink(missing_ok=True)
    job.log.write_text("")
    slots = gpu_compile_slots(jobs, available_memory())
    with precompiled_header(job, targets, jobs) as env:
        env |= {"NINJA_STATUS": "[%f/%t] ", "CCACHE_STATSLOG": str(statistics)}
        if slots < jobs and targets[0] in _GPU_LIBRARIES:
            recorder.info(f"memory allows {slots} GPU compiles at a time")
            _ninja(job, targets[:1], slots, env, recorder)
        _ninja(job, targets, jobs, env, recorder)
    hits, compiled = _cache_counts(statistics)
    recorder.report.compiler_cache = dict(Counter(recorder.report.compiler_cache) + Counter(hits=hits, misses=compiled))
    if hits + compiled:
        recorder.info(f"compiler cache: {hits} of {hits + compiled} files were hits ({hits / (hits + compiled):.0%})")
    elif "no work to do" in job.log.read_text(errors="replace"):
        recorder.info("nothing to compile")


def _ninja(job: BuildFolder, targets: list[str], jobs: int, env: dict[str, str], recorder: Recorder) -> None:
    with job.log.open("a", buffering=1) as log:

        def follow(line: str) -> None:
            log.write(line + "\n")
            recorder.output(line)
            if status := _STATUS.match(line):
                recorder.listener.progress(int(status[1]), int(status[2]), status[3].rpartition("/")[2])

        result = process.run(job.command(["ninja", "-j", str(jobs), *targets], env), on_line=follow)
    if not result.ok:
        raise tool_failure("the build failed", result.output, job.log, job.source, recorder)


def _cache_counts(statistics: Path) -> tuple[int, int]:
    """ccache logs a line `# FILE`, and then the counters that the file raised."""
    entries = statistics.read_text(errors="replace").split("# ")[1:] if statistics.exists() else []
    hits = sum(bool(re.search(r"(?m)^(direct|preprocessed)_cache_hit$", entry)) for entry in entries)
    return hits, len(entries) - hits
