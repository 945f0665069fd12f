"""The time left, on builds that are played out without a compiler."""

import pytest
from replay_time_left import errors

from patchkit.build.ninja import LogEntry, read_log

# In Ninja's order, the cheap GPU files come first. The seconds are deliberately not the estimate's own.
SECONDS = {
    **{f"ggml-cuda/op{n}.cu.o": 2 + n % 5 for n in range(60)},
    **{f"ggml-cuda/fattn-mma-f16-instance-{n}.cu.o": 20 + 3 * (n % 9) for n in range(20)},
    **{f"ggml-cuda/mmq-instance-{n}.cu.o": 25 + n % 12 for n in range(20)},
    **{f"src/host{n}.cpp.o": 1 + n % 11 for n in range(100)},
}


def worst_error(seconds, jobs, earlier=None):
    """The largest share by which the estimate is off, from a tenth of the time to nine tenths."""
    free_at = [0.0] * jobs
    entries = {}
    for output, cost in seconds.items():
        start = min(free_at)
        free_at[free_at.index(start)] = start + cost
        entries[output] = LogEntry(start, start + cost, "this run")
    return max(abs(error) for share, error in errors(entries, jobs, earlier=earlier) if 0.1 <= share <= 0.9)


@pytest.mark.parametrize("jobs", [1, 2, 8])
def test_a_first_build_goes_by_the_kind_of_each_file(jobs):
    assert worst_error(SECONDS, jobs) < 1 / 3


def test_host_code_from_the_cache_does_not_make_gpu_code_look_quick():
    cached = {output: 0.05 for output in SECONDS if "host" in output}
    assert worst_error(cached | {output: SECONDS[output] for output in SECONDS if output not in cached}, 2) < 1 / 3


def test_the_last_log_knows_a_forks_own_slow_files():
    seconds = SECONDS | {f"ggml-cuda/turbo{n}.cu.o": 300 for n in range(6)}
    earlier = {output: LogEntry(0, 3 * cost, "a slower run") for output, cost in seconds.items()}
    assert worst_error(seconds, 2) > 1 / 3
    assert worst_error(seconds, 2, earlier) < 1 / 3


def test_the_last_entry_of_an_output_counts(tmp_path):
    (tmp_path / ".ninja_log").write_text("# ninja log v7\n0\t9000\t1\ta b.o\tff\n500\t2000\t2\ta b.o\tff\n7\t")
    assert read_log(tmp_path) == {"a b.o": LogEntry(0.5, 2, "2")}
