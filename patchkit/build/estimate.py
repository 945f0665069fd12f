"""How long a build still takes: what each file should cost, scaled by the pace of those that are done."""

import posixpath
import re
from collections.abc import Iterable, Mapping, Sequence

from patchkit.build.ninja import LogEntry
from patchkit.syntax.languages import is_gpu_source

# Seconds of CPU for one file of llama.cpp, and for GPU code one target. Only their ratios matter.
_GPU_COSTS = {
    r"fattn-mma-.*": 23.0,
    r"fattn-tile-.*": 23.0,
    r"mmq-.*": 22.0,
    r"mmf-.*": 13.0,
    r"fattn-vec-.*": 13.0,
    r"(binbcast|fattn|mmvf|mmvq)\..*": 40.0,
    r"ggml-cuda\..*": 15.0,
    r".*": 2.7,
}
_HOST_COST = 4.0
_LINK_COST = 0.3
_CACHE_HIT_SHARE = 0.1
"""A file that took less than this share of its usual time came from the compiler cache."""
_ENOUGH_FOR_A_PACE = 0.1
"""From this share on, GPU and host code each have their own pace: the cache may hold all of one alone."""


def _is_gpu_object(output: str) -> bool:
    return is_gpu_source(output.removesuffix(".o"))


def _usual_cost(output: str, gpu_targets: int) -> float:
    if not output.endswith(".o"):
        return _LINK_COST
    if _is_gpu_object(output):
        for pattern, cost in _GPU_COSTS.items():
            if re.fullmatch(pattern, posixpath.basename(output)):
                return cost * max(gpu_targets, 1)
    return _HOST_COST


class Estimate:
    def __init__(
        self, pending: Sequence[str], earlier: Mapping[str, LogEntry], gpu_targets: int, jobs: int, gpu_jobs: int
    ) -> None:
        """`earlier` is Ninja's log from before this build."""
        self._earlier = earlier
        self._jobs = jobs
        usual = {output: _usual_cost(output, gpu_targets) for output in pending}
        compiled = {
            output: earlier[output].seconds
            for output in pending
            if output in earlier and earlier[output].seconds > usual[output] * _CACHE_HIT_SHARE
        }
        # The log is in this machine's seconds, so it only shares out what its files would usually cost together.
        self._costs = dict(usual)
        usual_total = sum(usual[output] for output in compiled)
        logged_total = sum(compiled.values())
        for output, seconds in compiled.items():
            self._costs[output] = usual_total * seconds / logged_total
        gpu = [output for output in usual if _is_gpu_object(output)]
        host = [output for output in usual if not _is_gpu_object(output)]
        self._groups = [(gpu, gpu_jobs), (host, jobs)]

    def _cost(self, outputs: Iterable[str]) -> float:
        return sum(self._costs[output] for output in outputs)

    def seconds_left(self, log: Mapping[str, LogEntry], elapsed: float) -> float | None:
        """None until something has been compiled."""
        took = {
            output: log[output].seconds
            for output in self._costs
            if output in log and log[output] != self._earlier.get(output)
        }
        compiled = [output for output in took if took[output] > self._costs[output] * _CACHE_HIT_SHARE]
        if not compiled:
            return None
        common_pace = sum(took[output] for output in compiled) / self._cost(compiled)
        whole = 0.0
        longest = 0.0
        for outputs, jobs in self._groups:
            done = [output for output in outputs if output in took]
            spent = sum(took[output] for output in done)
            pace = common_pace
            if self._cost(done) > self._cost(outputs) * _ENOUGH_FOR_A_PACE:
                pace = spent / self._cost(done)
            to_come = [self._costs[output] * pace for output in outputs if output not in took]
            whole += (spent + sum(to_come)) / jobs
            longest = max([longest, *to_come])
        # At the end, all cores but one wait for a long file, which is about half done by then.
        tail = longest / 2
        return max(whole - elapsed + tail * (1 - 1 / self._jobs), tail)
