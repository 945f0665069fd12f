"""The smoke test on simulated cards, with the toy fork and the real compiler."""

import json
import subprocess
import tarfile
from pathlib import Path

import pytest
from helpers import PATCHKIT, RULES, recipe, write
from simulated import HIP_CMAKE, SETTINGS, Program
from smoke_helpers import library_with_code_for, machine_with, statuses, without_library_checks, wrap

from patchkit.commands.demo import MAIN_FILE
from patchkit.errors import SmokeError
from patchkit.events import Recorder
from patchkit.faults.diagnosis import diagnose_run
from patchkit.recipe.load import load_recipe
from patchkit.recipe.smoke import Smoke
from patchkit.smoke.kernel_ledger import readable
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.run import run_smoke
from patchkit.smoke.simulated import targets_to_simulate

SPLIT = "GPU command toy-check copy, two devices {} peer access (simulated gfx1100)"


def test_the_patched_fork_runs_on_simulated_cards(cli, checked_fork):
    recipe(checked_fork, [RULES], SETTINGS)
    outcome = cli("apply", "r.yaml", "--skip", "preflight", "--until", "package", "--json")
    assert outcome.check(SPLIT.format("with"))["status"] == outcome.check(SPLIT.format("without"))["status"] == "passed"
    assert "not tested on a real card, only on a simulated gfx1100" in outcome.text
    with tarfile.open(outcome.json["packages"][0]) as archive:
        checks = json.load(archive.extractfile("r-hipblas-gfx1100/manifest.json"))["smoke"]
    executions = {check["simulated"]: check["status"] for check in checks if check["kind"] == "gpu-execution"}
    assert executions == {"": "skipped", "gfx1100": "passed"}

    outcome = cli("smoke", "r.yaml", "--require-gpu", "--json", code=7)
    expected = {"GPU execution": "failed", "GPU execution (simulated gfx1100)": "passed"}
    assert statuses(outcome, "gpu-execution") == expected
    assert not any(check["simulated"] for check in cli("smoke", "r.yaml", "--no-simulate", "--json").json["checks"])

    outcome = cli("smoke", "r.yaml", "--simulate", "gfx90a,gfx803", "--json", code=7)
    (failure,) = (check for check in outcome.json["checks"] if check["status"] == "failed")
    assert failure["name"] == "GPU command toy-check count (simulated gfx90a)"
    assert failure["detail"].endswith("Kernels that no passing run used: toy_count_lanes")
    assert "lacks the target gfx803" in outcome.check("GPU command toy-check count (simulated gfx803)")["detail"]

    # Kernels come from the tree, so after it has moved on they say nothing of these binaries.
    checked_fork.commit({MAIN_FILE: (checked_fork.path / MAIN_FILE).read_text() + "// newer\n"})
    cli("apply", recipe(checked_fork, [RULES], SETTINGS), "--until", "patch")
    outcome = cli("smoke", "r.yaml", "--json")
    assert not any(check["simulated"] for check in outcome.json["checks"])
    assert "no card is simulated" in outcome.text


EAGER = """\
#include <hip/hip_runtime_api.h>
#include <cstdio>
extern "C" void rocblas_initialize();
int main() {
    rocblas_initialize();
    int devices = 0;
    if (hipDeviceSynchronize() != hipSuccess) return 1;
    (void) hipGetDeviceCount(&devices);
    printf("%d devices\\n", devices);
}
"""


def test_a_tool_that_starts_rocblas_before_it_counts_the_gpus_runs_on_the_cpu(cli, fork, warm_rocm):
    tool = "add_executable(eager eager.cpp)\ntarget_link_libraries(eager PRIVATE hip::host rocblas)\n"
    fork.commit({HIP_CMAKE: (fork.path / HIP_CMAKE).read_text() + tool, "ggml/src/ggml-hip/eager.cpp": EAGER})
    settings = "build: {gpu_targets: gfx1100}\nsmoke: {commands: [{run: [eager], expect: 0 devices, devices: cpu}]}\n"
    outcome = cli("apply", recipe(fork, [RULES], settings), "--skip", "preflight", "--json")
    assert outcome.check("command eager")["status"] == "passed"
    assert "that call is skipped" in outcome.text

    alone = subprocess.run([*PATCHKIT, "run", "r.yaml", "--", "eager"], capture_output=True, text=True)
    assert diagnose_run(alone.stderr).kind == "no-device"


NEEDY = """\
#include <hip/hip_runtime.h>
#include <csignal>
#include <cstdio>
#include <cstdlib>
__global__ void offloaded() {}
int main(int, char **words) {
    int devices = 0;
    if (hipGetDeviceCount(&devices) != hipSuccess) {
        fputs("ggml_cuda_init: failed to initialize ROCm\\n", stderr);
        raise(SIGSEGV);
    }
    if (atoi(words[1]) >= atoi(getenv("OFFLOADS_FROM"))) offloaded<<<1, 1>>>();
    return hipDeviceSynchronize();
}
"""
NEEDY_PERPLEXITY = """\
batch=$(echo "$*" | sed 's/.* -ub \\([0-9]*\\).*/\\1/')
"${0%/*}/program" "$batch" || kill -SEGV $$
exec REAL "$@"
"""


def test_a_tool_that_needs_a_gpu_is_shown_one_that_does_no_work(conda_bin, warm_rocm, monkeypatch):
    without_library_checks(monkeypatch)
    program = Program(warm_rocm, Path.cwd())
    write(program.source, {"needy.cu": NEEDY})
    program.build("needy.cu")
    monkeypatch.chdir(program.folder)
    wrap(conda_bin, perplexity=NEEDY_PERPLEXITY)
    commands, wanted = program.folder / "compile_commands.json", Smoke(types=("Q8_0",), simulate=())
    request = SmokeRequest(program.folder / "bin", warm_rocm, wanted=wanted, compile_commands=commands)

    monkeypatch.setenv("OFFLOADS_FROM", "32")
    recorder = Recorder()
    assert {check.name: check.status for check in run_smoke(request, recorder)}["quantize Q8_0"] == "passed"
    assert "crashes where it finds no GPU" in recorder.report.warnings[0]

    for batch, said in {"2": "no code for offloaded", "1": "It found no GPU"}.items():
        monkeypatch.setenv("OFFLOADS_FROM", batch)
        with pytest.raises(SmokeError, match=said):
            run_smoke(request, Recorder())


def test_a_spoiled_fallback_fails(cli, checked_fork):
    text = (checked_fork.path / MAIN_FILE).read_text()
    checked_fork.commit(
        {MAIN_FILE: text.replace("(job.to, job.pitch, job.staging,", "(job.to, job.width, job.staging,")}
    )
    outcome = cli("apply", recipe(checked_fork, [RULES], SETTINGS), "--skip", "preflight", "--json", code=7)
    assert "ends: wrong" in outcome.check(SPLIT.format("with"))["detail"]


def test_a_kernel_is_named_by_its_types():
    kernel = "product<(ggml_type)138, &(dot(void const*, int const&)), (ggml_type)7>"
    assert readable(kernel, {138: "iq3_k"}) == "product<iq3_k, dot, (ggml_type)7>"


@pytest.mark.parametrize(
    ("cards", "chosen", "expected"),
    [
        ((), None, ["gfx1030", "gfx1100", "gfx90a"]),
        ((110001,), None, ["gfx1030", "gfx90a"]),
        ((110002,), None, ["gfx1030", "gfx1100", "gfx90a"]),
        ((110000,), ("gfx1100", "gfx906"), ["gfx1100", "gfx906"]),
        ((), (), []),
    ],
)
def test_one_target_is_simulated_for_each_family_that_no_card_can_run(monkeypatch, cards, chosen, expected):
    machine_with(monkeypatch, *cards)
    request = SmokeRequest(Path("bin"), wanted=Smoke(simulate=chosen))
    assert targets_to_simulate(request, ("gfx1030", "gfx1100", "gfx1101", "gfx90a:xnack-")) == expected


@pytest.mark.parametrize(
    ("given", "expected"),
    [("false", ()), ("true", None), ("gfx906", ("gfx906",)), ("[gfx120X]", ("gfx1200", "gfx1201"))],
)
def test_the_recipe_chooses_the_targets(repo, given, expected):
    assert load_recipe(recipe(repo, extra=f"smoke: {{simulate: {given}}}\n", pin="main")).smoke.simulate == expected


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--simulate", "navi31"], "not an AMD GPU target"), (["--simulate", "gfx906", "--no-simulate"], "exclude")],
)
def test_bad_flags_are_refused(cli, flags, said):
    assert said in cli("smoke", ".", *flags, code=2).text


def test_what_cannot_be_simulated_is_skipped_with_the_reason(cli, conda_bin, monkeypatch):
    without_library_checks(monkeypatch)

    def reason():
        outcome = cli("smoke", "bin", "--types", "Q8_0", "--simulate", "gfx1100", "--json")
        check = outcome.check("GPU execution (simulated gfx1100)")
        assert check["status"] == "skipped"
        return check["detail"]

    wrap(conda_bin)
    assert "only HIP builds" in reason()
    library_with_code_for("bin/libggml-hip.so", "gfx1100")
    assert "needs the build's compile_commands.json" in reason()
    write(".", {"compile_commands.json": "[]"})
    assert "the simulator lacks the commands" in reason()
