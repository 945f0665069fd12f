"""Runs Ninja."""

import re
import time
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from patchkit.build import ninja
from patchkit.build.estimate import Estimate
from patchkit.build.failure import tool_failure
from patchkit.build.folder import BuildFolder
from patchkit.build.outputs import gather
from patchkit.build.precompiled import precompiled_header
from patchkit.build.resources import available_memory, gpu_compile_slots
from patchkit.build.tree_copy import naming_originals
from patchkit.errors import UsageError, suggest
from patchkit.events import Recorder
from patchkit.support import process

_GPU_LIBRARIES = ("ggml-hip", "ggml-cuda")
_CACHE_HIT = re.compile(r"(?m)^(direct|preprocessed)_cache_hit$")


def choose_targets(built: BuildFolder, wished: Sequence[str]) -> list[str]:
    """The recipe's targets, which must exist, and those of `wished` that this tree has."""
    graph = ninja.read_graph(built)
    known = graph.targets
    for target in built.build.targets:
        if target not in known:
            raise UsageError(f"this tree has no build target '{target}'", suggest(target, known))
    chosen = list(built.build.targets)
    # Only for llama.cpp itself is it known which few of its many tools make a useful build.
    is_llama = "llama-perplexity" in known or "perplexity" in known
    if not chosen and (built.build.project or not is_llama or not wished):
        chosen.append("all")
    for tool in wished:
        chosen += [name for name in (tool, tool.removeprefix("llama-")) if name in known]
    # A back end that is loaded at run time is no dependency of the tools.
    backends = [name for name in _GPU_LIBRARIES if name in known]
    # A tool that `run` added would otherwise be left behind, beside newer libraries.
    present = [path for path in graph.programs.values() if (built.folder / path).exists()]
    return list(dict.fromkeys([*backends, *chosen, *present]))


def compile_targets(built: BuildFolder, targets: list[str], jobs: int, recorder: Recorder) -> None:
    graph = ninja.read_graph(built)
    statistics = built.folder / "ccache.log"
    statistics.unlink(missing_ok=True)
    built.log.write_text("")
    pending = ninja.pending_outputs(built, targets)
    gpu_jobs = jobs
    if targets[0] in _GPU_LIBRARIES:
        gpu_jobs = gpu_compile_slots(jobs, available_memory())
    estimate = Estimate(pending, ninja.read_log(built.folder), len(built.build.gpu_targets), jobs, gpu_jobs)
    with precompiled_header(built, pending, jobs) as env:
        env |= {"NINJA_STATUS": ninja.STATUS_FORMAT, "CCACHE_STATSLOG": str(statistics)}
        run = _NinjaRun(built, env, estimate, time.monotonic(), recorder)
        # Ninja would come to these last, so a broken script would show only after the whole back end has compiled.
        if pending and (generated := ninja.generated_sources(built, graph, targets)):
            run.make(generated, jobs)
        if gpu_jobs < jobs:
            recorder.info(f"memory allows {gpu_jobs} GPU compiles at a time")
            run.make(targets[:1], gpu_jobs)
        run.make(targets, jobs)
    _gather_strays(built, graph)
    _report_cache(built, statistics, recorder)


@dataclass(frozen=True)
class _NinjaRun:
    built: BuildFolder
    env: dict[str, str]
    estimate: Estimate
    started: float
    recorder: Recorder

    def make(self, targets: list[str], jobs: int) -> None:
        command = self.built.command(["ninja", "-j", str(jobs), *targets], self.env)
        with self.built.log.open("a", buffering=1) as log:

            def follow(line: str) -> None:
                log.write(line + "\n")
                self.recorder.output(line)
                self._show_progress(line)

            result = process.run(command, on_line=follow)
        if not result.ok:
            failure = tool_failure("the build failed", result.output, self.built.log, self.built.tree, self.recorder)
            failure.detail = naming_originals(failure.detail, self.built)
            raise failure

    def _show_progress(self, line: str) -> None:
        status = ninja.STATUS.match(line)
        if status is None:
            return
        seconds = self.estimate.seconds_left(ninja.read_log(self.built.folder), time.monotonic() - self.started)
        if seconds is not None:
            self.recorder.listener.time_left(seconds)
        self.recorder.listener.progress(int(status[1]), int(status[2]), status[3].rpartition("/")[2])


def _gather_strays(built: BuildFolder, graph: ninja.Graph) -> None:
    """A project may send its binaries to folders of its own choosing."""
    made = [built.folder / path for path in graph.binaries]
    strays = [path for path in made if path.exists() and not path.is_relative_to(built.binaries)]
    if strays:
        gather(built, strays)


def _report_cache(built: BuildFolder, statistics: Path, recorder: Recorder) -> None:
    """ccache logs a line `# FILE`, and then the counters that the file raised."""
    entries = []
    if statistics.exists():
        entries = statistics.read_text(errors="replace").split("# ")[1:]
    hits = len([entry for entry in entries if _CACHE_HIT.search(entry)])
    totals = recorder.report.compiler_cache
    for name, count in (("hits", hits), ("misses", len(entries) - hits)):
        if count:
            totals[name] = totals.get(name, 0) + count
    if entries:
        recorder.info(f"compiler cache: {hits} of {len(entries)} files were hits ({hits / len(entries):.0%})")
    elif "no work to do" in built.log.read_text(errors="replace"):
        recorder.info("nothing to compile")
