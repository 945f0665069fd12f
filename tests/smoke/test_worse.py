"""A new build is held to the one in use: its cases, its kernels' registers, and its speed."""

import random
import shutil
from pathlib import Path

import pytest
from helpers import RULES, edit, need, recipe, write
from smoke_helpers import attention

from patchkit.commands.demo import MAIN_FILE
from patchkit.events import Recorder
from patchkit.recipe.smoke import Known
from patchkit.smoke.history import History, read_history, write_history
from patchkit.smoke.latent import Latent
from patchkit.smoke.llama.evaluate import Batching
from patchkit.smoke.llama.speed import Speeds

KERNEL = """
template <int count> __global__ void __launch_bounds__(1024) weigh(float * data) {
    float held[ROOM];
#pragma unroll
    for (int i = 0; i < ROOM; ++i) held[i] = data[i * count + threadIdx.x];
    __syncthreads();
#pragma unroll
    for (int i = 0; i < ROOM; ++i) data[i * count + threadIdx.x] = held[ROOM - 1 - i] * held[i];
}
template __global__ void weigh<7>(float *);
"""


@pytest.mark.parametrize(
    ("passed", "known", "severity"),
    [("576", (), "error"), ("64", (), "warning"), ("576", [Known(("FLASH_ATTN_EXT",), "Left out.")], "note")],
)
def test_a_latent_fault_is_an_error_in_a_case_that_passed_before(tmp_path, passed, known, severity):
    earlier = History()
    earlier.note_pass(f"head={passed}")
    write_history(tmp_path, earlier)
    latent, recorder = Latent(known, history=read_history(tmp_path)), Recorder()
    latent.add(attention(576), "head=576")
    worse, _ = latent.report(recorder, is_strict=False)
    assert ([finding.severity for finding in recorder.report.findings], len(worse)) == ([severity], severity == "error")


def test_the_cases_of_another_patchkit_are_not_compared(tmp_path):
    write(tmp_path, {"patchkit-cases.json": '{"version": "other", "passed": ["a"]}'})
    assert read_history(tmp_path) == History(has_lapsed=True)


def test_a_kernel_that_begins_to_spill_is_named(cli, fork, warm_rocm):
    def build(room):
        fork.commit({MAIN_FILE: original + KERNEL.replace("ROOM", str(room))})
        recipe(fork, [RULES], "build: {gpu_targets: gfx1100}\n")
        report = cli("apply", "r.yaml", "--until", "build", "--skip", "scan,preflight", "--json").json
        return [finding["message"] for finding in report["findings"]]

    original = (fork.path / MAIN_FILE).read_text()
    assert build(8) == []
    (message,) = build(700)
    assert "on gfx1100, weigh<7> spills" in message
    assert build(12) == []


def test_noise_is_no_change_and_a_steady_tenth_is():
    noise = random.Random(1)

    def runs(speed, spread):
        return [speed * noise.uniform(1 - spread, 1 + spread) for _ in range(10)]

    assert {Speeds(runs(100, 0.3), runs(100, 0.3)).verdict for _ in range(50)} == {"within the noise"}
    assert Speeds(runs(90, 0.04), runs(100, 0.04)).verdict == "slower"
    assert Speeds(runs(110, 0.04), runs(100, 0.04)).verdict == "faster"
    assert Speeds(runs(99, 0), runs(100, 0)).verdict == "within the noise"


def test_bench_finds_the_slower_build(cli, repo, conda_bin, monkeypatch):
    """Both are real llama.cpp. The second is made to take a prompt a token at a time."""
    monkeypatch.setattr("patchkit.commands.bench.WORKLOADS", [Batching("prompt", 64, 64, 64)])
    settings = "build: {variant: cpu, commands: [[chmod, +x, llama-perplexity, llama-quantize]], outputs: [llama-*]}\n"
    for flags in ("", "-ub 1"):
        tools = {"llama-perplexity": flags, "llama-quantize": ""}
        repo.commit({name: f'#!/bin/sh\nexec {conda_bin}/{name} "$@" {more}\n' for name, more in tools.items()})
        cli("apply", recipe(repo, extra=settings), "--until", "build")
        if not flags:
            assert "no previous build" in cli("bench", "r.yaml", code=2).text
    (speed,) = cli("bench", "r.yaml", "--json").json["speeds"]
    assert (speed["verdict"], speed["device"], len(speed["previous"])) == ("slower", "the CPU", 10)


def test_a_static_build_is_position_independent(cli, repo):
    need("cc", "cmake", "ninja")
    cmake = "cmake_minimum_required(VERSION 3.14)\nproject(t C)\nadd_library(part part.c)\n"
    repo.commit({"CMakeLists.txt": cmake, "part.c": "int part;\n"})
    cli("apply", recipe(repo, extra="build: {variant: cpu, cmake: {BUILD_SHARED_LIBS: OFF}}\n"), "--until", "build")
    assert "-fPIC" in Path(".patchkit/r/build/cpu/compile_commands.json").read_text()


def test_an_empty_patch_is_a_warning_and_a_bump_retires_it(cli, repo):
    repo.commit({"a": "1\n"})
    recipe(repo, [write("p", {"1.patch": "\n"})])
    outcome = cli("apply", "r.yaml", "--json")
    assert (outcome.states, "is empty" in outcome.json["warnings"][0]) == (["skipped"], True)
    cli("export", "r.yaml", "-o", "out")
    repo.commit({"a": "2\n"})
    assert cli("bump", "r.yaml", "--json").states == ["retired"]


def test_a_package_that_the_private_root_lacks_is_named(cli, fork, rocm):
    recipe(fork, [RULES], "build: {gpu_targets: gfx1100, packages: [make, libgrpc++-dev]}\n")
    assert "lacks libgrpc++-dev, which the recipe needs" in cli("apply", "r.yaml", code=5).text
    edit("r.yaml", "make", "--help")
    assert "not the name of a Debian package" in cli("apply", "r.yaml", code=2).text


@pytest.mark.slow
def test_a_package_is_added_to_a_private_root(cli, fork, rocm):
    cmake = (fork.path / "CMakeLists.txt").read_text()
    fork.commit({"CMakeLists.txt": cmake + "find_path(HEADER sqlite3.h REQUIRED)\n"})
    recipe(fork, [RULES], "build: {gpu_targets: gfx1100}\n")
    cli("apply", "r.yaml", "--until", "build", code=6)
    recipe(fork, [RULES], "build: {gpu_targets: gfx1100, packages: [libsqlite3-dev]}\n")
    root = Path(cli("apply", "r.yaml", "--until", "build", "--install-toolchain", "--json").json["toolchain"]["root"])
    assert root != rocm.root
    shutil.rmtree(root)
