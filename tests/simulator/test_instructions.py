"""Each instruction that the simulator implements, against values that were worked out without it."""

import re

import pytest
from instructions import run_calls, wrong_calls
from lane_calls import LANE_CALLS
from matrix_calls import MATRIX_CALLS
from wave_calls import wave_calls

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.simulator.llvm import find_llvm
from patchkit.simulator.runtime import build_runtime

CALLS = {
    "gfx1100": [*MATRIX_CALLS["gfx1100"], *LANE_CALLS, *wave_calls(32)],
    "gfx1201": MATRIX_CALLS["gfx1201"],
    "gfx90a": [*MATRIX_CALLS["gfx90a"], *wave_calls(64)],
    "gfx942": MATRIX_CALLS["gfx942"],
}
# By `after_hints` in instructions.hip, and by the scenarios of test_simulator.py.
TESTED_ELSEWHERE = re.compile(
    r"s_(nop|sleep|setprio|waitcnt|barrier)|sched_\w+|wave_barrier|in_step|poll|trap|ockl_f?printf_\w+"
    r"|work(item|group)_id_[xyz]|ockl_get_\w+|(implicitarg|dispatch)_ptr"
)
OTHER_NAMES = re.compile(r"(update_dpp|mov_dpp|permlanex?16)_f32|permlane(x?16|64)")


@pytest.mark.parametrize("target", CALLS)
def test_each_instruction_gives_its_values(rocm, shared_simulator, tmp_path, target):
    results = run_calls(rocm, tmp_path, target, CALLS[target])
    assert wrong_calls(CALLS[target], results) == []


def test_no_instruction_lacks_a_test(rocm, shared_simulator, tmp_path):
    run_calls(rocm, tmp_path, "gfx942", CALLS["gfx942"])
    (command,) = read_gpu_commands(tmp_path / "build/compile_commands.json")
    functions = build_runtime(find_llvm(rocm, command), tmp_path / "build/bin").functions
    implemented = {found[1] for name in functions if (found := re.fullmatch(r"sim_(?:lane|wave)_(\w+)", name))}
    names = {call.name for calls in CALLS.values() for call in calls}
    tested = {name.removeprefix("llvm.amdgcn.").removeprefix("__").replace(".", "_") for name in names}
    assert len(implemented) > 200
    assert [
        name
        for name in implemented - tested
        if not TESTED_ELSEWHERE.fullmatch(name) and not OTHER_NAMES.fullmatch(name)
    ] == []
