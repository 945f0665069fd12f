"""The simulator, on the HIP programs in fixtures/simulator. They are compiled by the real ROCm 6.4 and 7."""

import json
import shutil
import signal
from dataclasses import replace

import pytest
from helpers import RULES, edit, write
from simulated import Program

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.commands.demo import TOY
from patchkit.simulator.card import Card
from patchkit.simulator.findings import FaultKind, Lack
from patchkit.simulator.llvm import find_llvm
from patchkit.simulator.simulator import IN_STEP
from patchkit.simulator.traits import kernel_traits

WAVE_32, WAVE_64 = "gfx1100", "gfx90a"


@pytest.fixture
def built(shared_simulator):
    """The tests share the program."""

    def build(toolchain):
        program = Program(toolchain, shared_simulator / toolchain.rocm)
        return program if (program.folder / "bin/program").exists() else program.build("program.hip")

    return build


@pytest.fixture
def program(rocm, built):
    return built(rocm)


@pytest.fixture
def copy(program, tmp_path):
    """The same build in another folder, to be changed."""
    shutil.copytree(program.folder.parent, tmp_path / "a copy")
    moved = Program(program.toolchain, tmp_path / "a copy")
    edit(moved.folder / "compile_commands.json", str(program.folder.parent), str(moved.folder.parent), count=-1)
    return moved


def assert_right(program, card, *scenarios):
    outcome = program.run(card, *scenarios)
    assert (outcome.findings.faults, outcome.findings.lacks, outcome.findings.races) == ((), (), ())
    assert "wrong" not in outcome.result.output
    assert outcome.result.output.count(" done\n") == len(scenarios), outcome.result.output
    return outcome


def only_fault(outcome):
    assert outcome.findings.lacks == ()
    assert not outcome.result.ok
    (fault,) = outcome.findings.faults
    return fault


@pytest.mark.parametrize(
    ("target", "lanes", "has_matrices"),
    [
        ("gfx906", 64, False),
        ("gfx1030", 32, False),
        ("gfx1100", 32, True),
        ("gfx1151", 32, True),
        ("gfx1201", 32, True),
        ("gfx908", 64, True),
        ("gfx90a", 64, True),
        ("gfx942:xnack-", 64, True),
    ],
)
def test_one_build_runs_as_each_family(program, target, lanes, has_matrices):
    scenarios = ["dot_products", "matrices"] if has_matrices else ["dot_products"]
    outcome = assert_right(program, target, *scenarios)
    assert f"{lanes} lanes" in outcome.result.output
    assert outcome.findings.kernels == ("dot_and_reduce", "multiply")[: len(scenarios)]


@pytest.mark.parametrize("target", [WAVE_32, WAVE_64])
def test_lanes_keep_step(any_rocm, built, target):
    assert_right(
        built(any_rocm), target, "divergence", "local_memory", "barrier", "waiting", "matrices", "dot_products"
    )


def test_the_runtime(any_rocm, built):
    assert_right(built(any_rocm), WAVE_32, "poison", "graph", "variables", "blas", "at_the_limits", "nothing_odd")


@pytest.mark.parametrize("scenario", ["no_barrier_after_first_wave", "no_barrier_after_last_wave"])
def test_a_missing_barrier_is_a_race_with_both_lines(program, scenario):
    (race,) = program.run(WAVE_32, scenario).findings.races
    text = (program.source / "lockstep.h").read_text().splitlines()
    lines = sorted(text[touch.lines[0].number - 1].strip() for touch in (race.first, race.second))
    assert "reversed[255 - index] =" in lines[0]
    assert lines[1].endswith("= reversed[thread];")


def test_a_race_is_seen_though_the_first_and_last_blocks_are_idle(program):
    (race,) = program.run(WAVE_32, "idle_blocks_around_a_race").findings.races
    assert "race_in_the_middle" in race.kernel


@pytest.mark.parametrize("target", [WAVE_32, WAVE_64])
def test_moves_between_lanes_and_votes(any_rocm, built, target):
    assert_right(built(any_rocm), target, "moves", "places", "votes", "atomics_in_a_loop")


def test_a_read_just_past_a_buffer_is_survived_and_a_write_is_not(program):
    outcome = program.run(WAVE_32, "read_just_past_buffer")
    assert list(map(str, outcome.findings.overreads)) == ["load_at reads offset 4000 of a buffer of 40 bytes"]
    assert "wrong" not in outcome.result.output
    assert only_fault(outcome).kernel == "store_at"


def test_a_refused_call_spoils_the_capture(program):
    outcome = program.run(WAVE_32, "copy_in_capture")
    assert outcome.findings.refusals == ("hipMemcpy is called while a graph is being captured",)
    assert outcome.result.output.count("wrong: ") == 2


@pytest.mark.parametrize(("target", "said"), [("gfx1151", "integrated: 1"), ("gfx1100", "integrated: 0")])
def test_an_integrated_card_says_so(program, target, said):
    assert said in program.run(target, "integrated").result.output


def test_a_damaged_cache_entry_is_made_again(program, tmp_path):
    assert_right(program, "gfx1102", "divergence")
    libraries = (tmp_path / "cache/simulator").glob("*.so")
    damaged = [path for path in libraries if b"sim_kernel\0" in path.read_bytes() and path.stat().st_size < 1 << 16]
    assert damaged
    for path in damaged:
        path.write_bytes(path.read_bytes()[:100])
    assert_right(program, "gfx1102", "divergence")


@pytest.mark.parametrize(
    ("scenario", "kind", "text"),
    [
        ("too_much_local_memory", FaultKind.LOCAL_MEMORY, "store_at needs 65537 bytes of local memory"),
        ("too_much_private_memory", FaultKind.LOCAL_MEMORY, "hoard needs more than 262144 bytes of private memory"),
        ("beyond_launch_bounds", FaultKind.LAUNCH, "129 threads in a block, beyond its bound of 128"),
        ("too_little_local_memory", FaultKind.BAD_ACCESS, "of local memory, and was launched with 64 bytes of it"),
        ("empty_grid", FaultKind.LAUNCH, "a grid of 0 x 1 x 1 blocks"),
        ("just_after_buffer", FaultKind.BAD_ACCESS, "store_at writes just outside a buffer of 40 bytes"),
        ("just_before_buffer", FaultKind.BAD_ACCESS, "store_at writes just outside a buffer of 40 bytes"),
        ("far_after_buffer", FaultKind.BAD_ACCESS, "store_at accesses offset 400000 of a buffer of 40 bytes"),
        ("read_far_past_buffer", FaultKind.BAD_ACCESS, "load_at accesses offset 400000 of a buffer of 40 bytes"),
        ("host_pointer", FaultKind.BAD_ACCESS, "argument 1, which points into no device buffer"),
        ("freed_buffer", FaultKind.BAD_ACCESS, "argument 1, which points into no device buffer"),
        ("copy_beyond_buffer", FaultKind.BAD_ACCESS, "hipMemcpy accesses 11 bytes from offset 0 of a buffer of 10"),
        ("assertion", FaultKind.TRAP, "oddity != ASSERTION"),
        ("divided_wave", FaultKind.HANG, "odd has lanes of one wave that wait at different barriers"),
        ("endless_wait", FaultKind.HANG, "wait_for_wave waits at a barrier that one of its waves never reaches"),
        ("host_only_instance", FaultKind.NO_DEVICE_CODE, "numbered<1> has no device code for gfx1100"),
    ],
)
def test_what_a_card_would_refuse(program, scenario, kind, text):
    fault = only_fault(program.run(Card(WAVE_32, patience=0.3), scenario))
    assert fault.kind is kind
    assert text in str(fault)


def test_a_kernel_says_that_it_has_no_code_for_a_family(program):
    fault = only_fault(program.run("gfx906", "matrices"))
    assert fault.kind is FaultKind.NO_DEVICE_CODE
    assert str(fault) == "multiply trapped after printing: multiply has no device code for family 9"


@pytest.mark.parametrize(("target", "prints"), [("gfx906", True), (WAVE_32, False)])
def test_such_a_kernel_is_known_before_it_runs(program, target, prints):
    simulator = program.simulator()
    (command,) = read_gpu_commands(program.folder / "compile_commands.json")
    unit = simulator.sources.unit_of(command, target)
    traits = kernel_traits(find_llvm(program.toolchain, command), simulator.sources, unit)
    assert any(one.can_print for name, one in traits.items() if "multiply" in name) == prints
    assert {one.most_threads for name, one in traits.items() if "store_at" in name} == {128}
    assert max(one.most_threads for one in traits.values()) == 1024


def test_a_source_does_not_compile_for_a_target(program):
    fault = only_fault(program.run("gfx1031", "dot_products"))
    assert "does not compile for gfx1031: families.h:" in str(fault)
    assert "no table for this chip" in str(fault)


def test_a_crash_of_the_host_code_is_not_a_kernels_fault(program):
    outcome = program.run(WAVE_32, "host_crash")
    assert signal.SIGSEGV.name in outcome.result.ending
    assert outcome.findings.faults == ()


@pytest.mark.parametrize(
    ("scenario", "lack"),
    [
        ("unknown_intrinsic", "the intrinsic llvm.amdgcn.s.getpc"),
        ("unknown_assembly", "the inline assembly `v_nop`"),
        ("unknown_call", "the runtime call hipDeviceSetLimit"),
        ("wait_for_block", "blocks that wait for each other, in odd"),
    ],
)
def test_a_lack_is_named_and_not_blamed_on_the_build(program, scenario, lack):
    outcome = program.run(Card(WAVE_32, patience=0.3), scenario)
    assert (outcome.findings.lacks, outcome.findings.faults) == ((lack,), ())
    assert not outcome.result.ok


def test_lacks_of_the_setting(copy):
    with pytest.raises(Lack, match="the target gfx803"):
        copy.run("gfx803")

    (copy.source / "program.hip").unlink()
    assert "program.hip is gone" in copy.run(WAVE_32, "divergence").findings.lacks[0]
    (copy.folder / "main.o").unlink()
    assert "the object files" in copy.run(WAVE_32, "divergence").findings.lacks[0]

    database = copy.folder / "compile_commands.json"
    edit(database, json.loads(database.read_text())[0]["arguments"][0], "/gone/clang++")
    with pytest.raises(Lack, match="the compiler that made this build, /gone/clang"):
        copy.run(WAVE_32)


def test_the_compiler_shows_where_rocm_is(program):
    """A folder of binaries is tested with no ROCm chosen."""
    unchosen = Program(replace(program.toolchain, prefix="", rocm="", hip=""), program.folder.parent)
    assert_right(unchosen, WAVE_32, "divergence")


def test_a_kernel_needs_peer_access_to_reach_another_device(program):
    assert_right(program, Card(WAVE_32, devices=2, peer_access=True), "other_device")
    fault = only_fault(program.run(Card(WAVE_32, devices=2, peer_access=False), "other_device"))
    assert "points into device 0, to which device 1 has no peer access" in str(fault)


def test_the_cache_goes_by_content(program, copy, tmp_path):
    def libraries():
        return set((tmp_path / "cache/simulator").glob("*.so"))

    assert_right(program, WAVE_32, "divergence", "dot_products")
    before = libraries()
    assert assert_right(copy, WAVE_32, "divergence", "dot_products").compiled == []

    edit(copy.source / "families.h", "distance = warpSize / 2", "distance = warpSize / 4")
    outcome = copy.run(WAVE_32, "divergence", "dot_products")
    assert outcome.compiled == ["compiling program.hip for the simulated gfx1100"]
    assert "divergence done\nwrong" in outcome.result.output
    assert len(libraries() - before) == 1


def test_the_bundled_patches_run_on_two_devices(rocm6, built, cli, tmp_path):
    fork = shutil.copytree(TOY, tmp_path / "fork")
    cli("patch", fork, RULES)
    backend = fork / "ggml/src/ggml-cuda"
    program = Program(rocm6, tmp_path).build("two_devices.hip", "-DGGML_USE_HIP", f"-I{backend}")
    for peer_access in (True, False):
        outcome = program.run(Card(WAVE_32, devices=2, peer_access=peer_access))
        assert outcome.result.output == f"peer access: {int(peer_access)}, wrong values: 0\n"
        assert outcome.findings.kernels == ("toy_add_neighbour",)

    # The fallback reads its rows as if they had no gaps between them.
    edit(backend / "ggml-cuda.cu", "job.width, job.from, job.pitch,", "job.width, job.from, job.width,")
    program.build("two_devices.hip", "-DGGML_USE_HIP", f"-I{backend}")
    assert "wrong values: 24" in program.run(Card(WAVE_32, devices=2, peer_access=True)).result.output


ORDER = """\
#include <hip/hip_runtime.h>
#include <dlfcn.h>
#include <cstdio>
__global__ void sign(int *digits) { *digits = *digits * 10 + blockIdx.x + 1; }
int main() {
    for (int order : {1, -1}) {
        reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "sim_order_blocks"))(order);
        int *digits, found = 0;
        if (hipMalloc(&digits, sizeof found) || hipMemset(digits, 0, sizeof found)) return 1;
        sign<<<8, 1>>>(digits);
        if (hipMemcpy(&found, digits, sizeof found, hipMemcpyDeviceToHost)) return 1;
        printf("%d ", found);
    }
}
"""


def test_blocks_run_in_the_order_that_is_asked_for(rocm, tmp_path):
    program = Program(rocm, tmp_path)
    write(program.source, {"order.hip": ORDER})
    assert program.build("order.hip").run(WAVE_32).result.output == "12345678 87654321 "


OVERLAP = """\
#include <hip/hip_runtime.h>
#include <algorithm>
#include <cstdio>
#include <cstdlib>
#include <numeric>
#include <vector>
// Reverses in place, so each block overwrites what another reads.
__global__ void reverse(int *values) {
    __shared__ int own[128];
    int index = blockIdx.x * 128 + threadIdx.x;
    for (int turn = 0; turn < blockIdx.x % 5; turn++) __syncthreads();  // some take longer to get there
    __syncthreads();
    own[threadIdx.x] = values[gridDim.x * 128 - 1 - index];
    __syncthreads();
    values[index] = own[threadIdx.x];
}
int main(int, char **words) {
    int blocks = atoi(words[1]), *values;
    std::vector<int> host(blocks * 128);
    size_t bytes = host.size() * sizeof(int);
    std::iota(host.rbegin(), host.rend(), 0);
    if (hipMalloc(&values, bytes) || hipMemcpy(values, host.data(), bytes, hipMemcpyHostToDevice)) return 1;
    reverse<<<blocks, 128>>>(values);
    if (hipMemcpy(host.data(), values, bytes, hipMemcpyDeviceToHost)) return 1;
    printf(std::is_sorted(host.begin(), host.end()) ? "right" : "wrong");
}
"""


def test_a_grid_runs_in_step_if_that_is_asked_for_and_it_fits_on_the_card(rocm, tmp_path, monkeypatch):
    program = Program(rocm, tmp_path)
    write(program.source, {"overlap.hip": OVERLAP})
    program.build("overlap.hip")
    assert program.run(WAVE_32, "64").result.output == "wrong"
    for name, value in IN_STEP.items():
        monkeypatch.setenv(name, value)
    assert [program.run(WAVE_32, blocks).result.output for blocks in ("64", "65")] == ["right", "wrong"]


PEEK = """\
#include <hip/hip_runtime.h>
#include <dlfcn.h>
#include <cstdio>
void ignore(int, uint64_t, size_t) {}
int main(int, char **words) {
    reinterpret_cast<void (*)(decltype(ignore) *)>(dlsym(RTLD_DEFAULT, "sim_rehearse"))(ignore);
    int values[2] = {5, 7}, copied = 0, *on_device, *pinned;
    if (hipMalloc(&on_device, sizeof values) || hipHostMalloc(&pinned, sizeof values)) return 1;
    if (hipMemcpy(on_device, values, sizeof values, hipMemcpyHostToDevice)) return 1;
    if (hipMemcpy(pinned, on_device + 1, sizeof copied, hipMemcpyDeviceToHost)) return 1;
    int *peeked = *words[1] == 'd' ? on_device + 1 : *words[1] == 'p' ? pinned : nullptr;
    printf("%d", *(volatile int *) peeked);
    return hipFree(on_device);
}
"""


def test_a_rehearsal_keeps_a_discrete_cards_memory_from_the_host(rocm, tmp_path):
    program = Program(rocm, tmp_path)
    write(program.source, {"peek.hip": PEEK})
    program.build("peek.hip")
    (fault,) = program.run(WAVE_32, "device").findings.faults
    assert str(fault) == "the host code touches device memory, at offset 4 of a buffer of 8 bytes"
    assert program.run(WAVE_32, "pinned").result.output == program.run("gfx1151", "device").result.output == "7"
    other = program.run(WAVE_32, "null")
    assert (other.result.ok, other.findings.faults) == (False, ())


MIDDLE = """\
#include <hip/hip_runtime.h>
#include <dlfcn.h>
#include <cstdlib>
__global__ void pass_on(int *results, int careless) {
    __shared__ int own[64];
    own[threadIdx.x] = threadIdx.x;
    if (blockIdx.x != careless) __syncthreads();
    results[blockIdx.x * 64 + threadIdx.x] = own[63 - threadIdx.x];
}
int main(int, char **words) {
    reinterpret_cast<void (*)(int)>(dlsym(RTLD_DEFAULT, "sim_order_blocks"))(-1);
    int blocks = atoi(words[1]), *results;
    if (hipMalloc(&results, blocks * 64 * sizeof(int))) return 1;
    pass_on<<<blocks, 64>>>(results, atoi(words[2]));
}
"""


def test_each_block_of_a_small_grid_is_watched_and_the_ends_of_a_large_one(rocm, tmp_path):
    program = Program(rocm, tmp_path)
    write(program.source, {"middle.hip": MIDDLE})
    program.build("middle.hip")
    grids = [("16", "5"), ("17", "0"), ("17", "16"), ("17", "5")]
    assert [len(program.run(WAVE_32, *grid).findings.races) for grid in grids] == [1, 1, 1, 0]
