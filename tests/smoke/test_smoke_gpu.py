"""The checks on a real card. There is none here, so real CPU tools stand in, with a card's lines added to their log."""

import re
from pathlib import Path

import pytest
from helpers import CHECKOUT, write
from smoke_helpers import library_with_code_for, machine_with, script, statuses, without_library_checks, wrap

from patchkit.events import Recorder
from patchkit.recipe.smoke import Smoke, SmokeCommand
from patchkit.smoke.llama.gguf_header import read_tensors
from patchkit.smoke.llama.model import WIDE, write_model
from patchkit.smoke.request import SmokeRequest
from patchkit.smoke.run import run_smoke

CARD = "echo 'using device CUDA0 (A card) - 9 MiB free'; echo 'load_tensors: CUDA0 model buffer size = 9.00 MiB'"
FLAGS = ("--types", "Q4_0", "--json")


@pytest.fixture
def with_card(conda_bin, monkeypatch):
    """`on_gpu` is a step before each run on the card."""
    without_library_checks(monkeypatch)

    def make(on_gpu=":"):
        return wrap(conda_bin, perplexity=f'if [[ "$*" == *"-ngl 999"* ]]; then {CARD}; {on_gpu}; fi\nexec REAL "$@"')

    return make


def backend_ops(log):
    script("bin/test-backend-ops", f"cat {CHECKOUT}/tests/fixtures/gpu/backend-ops-{log}.log")


def differences_from_floats(outcome):
    found = re.search(r"the CPU differs by (\S+) and the GPU by (\S+)", outcome.check("GPU Q4_0")["detail"])
    return float(found[1]), float(found[2])


def test_the_gpu_model_fills_a_wave_and_groups_its_queries():
    write_model(Path("wide.gguf"), WIDE)
    shapes = {tensor.name: tensor.shape for tensor in read_tensors(Path("wide.gguf"))}
    assert shapes["blk.0.ffn_up.weight"][0] == shapes["blk.0.attn_q.weight"][0] >= 2048
    assert shapes["blk.0.attn_q.weight"][1] > shapes["blk.0.attn_k.weight"][1]


def test_a_card_that_agrees_satisfies_require_gpu(cli, with_card):
    folder = with_card()
    backend_ops("good")
    outcome = cli("smoke", folder, *FLAGS, "--require-gpu")
    assert "on CUDA0 (A card)" in outcome.check("GPU execution")["detail"]
    names = ["GPU reference model", "GPU Q4_0", "GPU KV cache q8_0", "GPU experts"]
    names += ["GPU with -fa off", "GPU with -ctk q8_0 -ctv f16", "GPU with -ctk f16 -ctv q8_0"]
    assert statuses(outcome, "gpu-agreement") == dict.fromkeys(names, "passed")
    assert outcome.check("GPU matrix products")["status"] == "passed"
    assert "not tested" not in outcome.text


@pytest.mark.parametrize(
    ("when", "said"),
    [("wide-Q4_0.gguf*-ub 32", "for a prompt"), ("wide-Q4_0.gguf*-ub 1 ", "for single tokens")],
)
def test_a_card_that_is_wrong_in_one_kind_of_kernel_fails(cli, with_card, when, said):
    pattern = when.replace(" ", "\\ ")
    folder = with_card(f'[[ "$*" == *{pattern}* ]] && set -- "$@" --rope-freq-scale 0.3')
    outcome = cli("smoke", folder, *FLAGS, code=7)
    assert [check["name"] for check in outcome.json["checks"] if check["status"] == "failed"] == ["GPU Q4_0"]
    assert said in outcome.check("GPU Q4_0")["detail"]
    cpu, gpu = differences_from_floats(outcome)
    assert cpu < 0.005 < 0.0125 < gpu


def test_a_disagreement_that_is_the_cpus_fault_shows_it(cli, conda_bin, monkeypatch):
    without_library_checks(monkeypatch)
    spoil = '[[ "$*" == *wide-Q4_0.gguf* ]] && set -- "$@" --rope-freq-scale 0.3'
    folder = wrap(conda_bin, perplexity=f'if [[ "$*" == *"-ngl 999"* ]]; then {CARD}; else {spoil}; fi\nexec REAL "$@"')
    cpu, gpu = differences_from_floats(cli("smoke", folder, *FLAGS, code=7))
    assert gpu < 0.005 < 0.0125 < cpu


@pytest.mark.parametrize(
    "said", ["rocBLAS error: Could not initialize Tensile host: No devices found", "failed to initialize ROCm"]
)
def test_a_tool_that_aborts_for_want_of_a_card_fails_only_where_there_is_one(cli, with_card, monkeypatch, said):
    folder = with_card(f"echo '{said}'; kill -ABRT $$")
    library_with_code_for("bin/libggml-hip.so", "gfx1100")
    assert cli("smoke", folder, *FLAGS).check("GPU execution")["status"] == "skipped"
    machine_with(monkeypatch, 110000)
    assert "gfx1100 was not used" in cli("smoke", folder, *FLAGS, code=7).check("GPU execution")["detail"]


def test_a_crash_over_something_else_that_failed_to_initialize_is_not_skipped(cli, with_card):
    folder = with_card("echo 'failed to initialize the context'; kill -SEGV $$")
    assert "SIGSEGV" in cli("smoke", folder, *FLAGS, code=7).check("GPU execution")["detail"]


def test_a_crash_with_the_gpus_hidden_says_so(cli, conda_bin, monkeypatch):
    without_library_checks(monkeypatch)
    folder = wrap(conda_bin, perplexity="echo 'ggml_cuda_init: failed to initialize ROCm'; kill -SEGV $$")
    assert "It found no GPU" in cli("smoke", folder, *FLAGS, code=7).check("reference model")["detail"]


def test_a_tool_that_needs_a_gpu_is_shown_the_real_one_for_small_batches(cli, conda_bin, monkeypatch, tmp_path):
    without_library_checks(monkeypatch)
    crash = "[ $HIP_VISIBLE_DEVICES = -1 ] && echo 'failed to initialize ROCm' && kill -SEGV $$"
    place = f'if [[ "$*" == *"-ngl 999"* ]]; then {CARD}; else echo "$*" >> {tmp_path}/on-cpu; fi'
    folder = wrap(conda_bin, perplexity=f'{crash}\n{place}\nexec REAL "$@"')
    library_with_code_for("bin/libggml-hip.so", "gfx1100")
    machine_with(monkeypatch, 110000)
    outcome = cli("smoke", folder, *FLAGS)
    assert outcome.check("GPU Q4_0")["status"] == "passed"
    assert "shown this machine's card" in outcome.text
    assert set(re.findall(r"-ub (\d+)", (tmp_path / "on-cpu").read_text())) == {"1", "16"}


def test_a_cache_that_the_card_keeps_as_f16_fails(cli, with_card):
    outcome = cli("smoke", with_card('set -- "$@" -ctv f16'), *FLAGS, "--kv-cache", "q8_0", code=7)
    assert "V is kept as f16" in outcome.check("GPU KV cache q8_0")["detail"]


def test_only_the_cards_with_code_are_shown_and_the_others_are_named(cli, with_card, monkeypatch, tmp_path):
    folder = with_card(f"echo $HIP_VISIBLE_DEVICES >> {tmp_path}/shown")
    library_with_code_for("bin/libggml-hip.so", "gfx1100")
    machine_with(monkeypatch, 100306, 110000)
    outcome = cli("smoke", folder, *FLAGS)
    assert set(Path("shown").read_text().split()) == {"1"}
    assert "gfx1036" in outcome.json["notices"][0]
    assert statuses(outcome, "gpu-execution") == {"GPU execution": "passed"}


def test_a_hidden_card_is_skipped_by_name(cli, with_card, monkeypatch):
    folder = with_card()
    library_with_code_for("bin/libggml-hip.so", "gfx1100")
    machine_with(monkeypatch, 110000)
    monkeypatch.setenv("ROCR_VISIBLE_DEVICES", "-1")
    check = cli("smoke", folder, *FLAGS).check("GPU execution")
    assert check["status"] == "skipped"
    assert "ROCR_VISIBLE_DEVICES hides it" in check["detail"]


def test_a_launcher_starts_the_gpu_runs_alone(cli, conda_bin, monkeypatch, tmp_path):
    without_library_checks(monkeypatch)
    write(".", {"my config": "configured\n"})
    script("emulator", f'cat "$2" >> {tmp_path}/runs; shift 3; echo "$*" >> {tmp_path}/runs; {CARD}; exec "$@"')
    outcome = cli("smoke", wrap(conda_bin), *FLAGS, "--under", "./emulator --config 'my config' --")
    runs = Path("runs").read_text().splitlines()
    assert set(runs[::2]) == {"configured"}
    assert all("-ngl 999" in line for line in runs[1::2])
    assert outcome.check("GPU Q4_0")["status"] == "passed"
    assert "under emulator" in outcome.check("GPU execution")["detail"]


@pytest.mark.parametrize(("launcher", "said"), [("no-such-emulator", "no program"), ("env 'a", "quotation")])
def test_a_bad_launcher_is_refused(cli, launcher, said):
    assert said in cli("smoke", ".", "--under", launcher, code=2).text


def test_a_back_end_that_is_loaded_at_run_time_is_found_with_its_rocblas(cli, with_card):
    folder = with_card()
    write("sdk", {"rocblas/library/TensileLibrary_lazy_gfx1100.dat": ""})
    library_with_code_for("sdk/librocblas.so.5", "gfx1100", "-Wl,-soname,librocblas.so.5")
    linked = ["-Wl,--no-as-needed", "sdk/librocblas.so.5", f"-Wl,-rpath,{Path('sdk').absolute()}"]
    library_with_code_for("bin/ggml/backends0/libggml-hip.so", "gfx1100", *linked)
    assert statuses(cli("smoke", folder, *FLAGS), "kernel-data") == {"rocBLAS data gfx1100": "passed"}
    Path("sdk/librocblas.so.5").unlink()
    assert "libggml-hip.so needs librocblas.so.5" in cli("smoke", folder, *FLAGS, code=7).text


def test_a_rocblas_that_a_wheel_tool_copied_without_its_data_is_reported(cli, with_card):
    folder = with_card()
    name = "librocblas-5cfdc900.so.5"
    library_with_code_for(f"own.libs/{name}", "gfx1100", f"-Wl,-soname,{name}")
    linked = ["-Wl,--no-as-needed", f"own.libs/{name}", f"-Wl,-rpath,{Path('own.libs').absolute()}"]
    library_with_code_for("bin/libggml-hip.so", "gfx1100", *linked)
    outcome = cli("smoke", folder, *FLAGS)
    assert statuses(outcome, "kernel-data") == {"rocBLAS data gfx1100": "skipped"}
    assert f"{name} was copied without it" in outcome.text


@pytest.mark.parametrize(("result", "status"), [("hipSuccess", "passed"), ("hipErrorNoDevice", "skipped")])
def test_a_command_shows_gpu_execution_only_by_a_launch_in_the_runtimes_log(monkeypatch, tmp_path, result, status):
    log = '"${AMD_LOG_LEVEL_FILE:-cpu}_$$"'
    script("bin/speak", f"echo ':3:hip_module.cpp :825 : 1 us:  hipLaunchKernel: Returned {result} : ' > {log}")
    library_with_code_for("bin/libggml-hip.so", "gfx1100")
    machine_with(monkeypatch, 110000)
    wanted = Smoke(commands=(SmokeCommand(("speak",), tmp_path),))
    checks = run_smoke(SmokeRequest(tmp_path / "bin", wanted=wanted), Recorder())
    found = {check.name: check.status for check in checks}
    assert (found["GPU command speak"], found["GPU execution"]) == ("passed", status)


def test_a_fault_that_needs_a_flag_is_latent(cli, with_card):
    folder = with_card('[[ "$*" == *"-ctk q8_0 -ctv f16"* ]] && { echo "fattn.cu:384: fatal error"; kill -ABRT $$; }')
    (finding,) = cli("smoke", folder, *FLAGS).json["findings"]
    assert (finding["severity"], finding["file"], finding["line"]) == ("warning", "fattn.cu", 384)
    assert "anyone with -ctk q8_0 -ctv f16" in finding["message"]
    assert cli("smoke", folder, *FLAGS, "--strict", code=7).check("latent faults")["status"] == "failed"


@pytest.mark.parametrize(
    ("when", "name"), [("experts*-ub 136", "GPU experts"), ("-ub 1 *-ctk q8_0 -ctv q8_0", "GPU KV cache q8_0")]
)
def test_experts_and_repeated_tokens_are_ordinary_use(cli, with_card, when, name):
    pattern = when.replace(" ", "\\ ")
    outcome = cli("smoke", with_card(f'[[ "$*" == *{pattern}* ]] && exit 9'), *FLAGS, code=7)
    assert [check["name"] for check in outcome.json["checks"] if check["status"] == "failed"] == [name]
