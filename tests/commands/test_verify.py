"""`verify`, on the toy fork and on the real ggml of llama-cpp-python 0.3.23."""

from pathlib import Path

import pytest
from helpers import RULES, edit, recipe, write
from simulated import SETTINGS

from patchkit.commands.demo import MAIN_FILE
from patchkit.support.trees import Folder

ONLY_FOR_CDNA = "\n#ifdef __gfx942__\nstatic_assert(sizeof(int) == 1);\n#endif\n"


def contents(folder):
    tree = Folder(folder)
    return {path: tree.get(path) for path in tree.paths()}


def test_a_recipe_is_judged_for_each_target_and_leaves_no_build(cli, checked_fork, shared_simulator):
    recipe(checked_fork, [RULES], SETTINGS)
    outcome = cli("verify", "r.yaml", "--gpu-targets", "gfx1100,gfx90a", "--json", code=7)
    failed = [check["name"] for check in outcome.json["checks"] if check["status"] == "failed"]
    assert failed == ["GPU command toy-check count (simulated gfx90a)"]
    rows = {line.split()[0]: line.split() for line in outcome.text.splitlines() if line.startswith("gfx")}
    assert ("FAILED" in rows["gfx1100"], "FAILED" in rows["gfx90a"]) == (False, True)

    assert not cli("verify", "r.yaml", "--json").json["binaries"]
    cli("run", "r.yaml", "--", "toy-check", code=2)
    cli("clean", "r.yaml")
    assert not Path(".patchkit/r").exists()


def test_a_checkout_is_judged_for_every_family_and_left_as_it_is(cli, fork, warm_rocm, shared_simulator):
    cli("patch", fork.path, RULES)
    write(fork.path, {MAIN_FILE: (fork.path / MAIN_FILE).read_text() + ONLY_FOR_CDNA})
    before = contents(fork.path)
    outcome = cli("verify", fork.path, "--operations-only", "--json", code=6)
    assert outcome.json["error"] == "the GPU side does not compile for gfx942"
    assert [finding["file"] for finding in outcome.json["findings"] if finding["severity"] == "error"] == [MAIN_FILE]
    assert len({check["simulated"] for check in outcome.json["checks"] if check["kind"] == "device-code"}) == 6
    assert contents(fork.path) == before


def test_a_run_in_which_no_kernel_ran_does_not_pass(cli, fork, warm_rocm, shared_simulator):
    outcome = cli("verify", recipe(fork, [RULES]), "--gpu-targets", "gfx1100", "--operations-only", code=7)
    assert "nothing could be run for gfx1100" in outcome.text


@pytest.mark.parametrize(
    ("flags", "said"),
    [(["--ref", "v1"], "is for a recipe"), (["--variant", "cpu"], "hipblas"), (["--case", "a=1"], "--case")],
)
def test_bad_flags_are_refused(cli, fork, flags, said):
    assert said in cli("verify", fork.path, *flags, code=2).text


REAL_FAULTS = [
    ("gfx1100", "FLASH_ATTN_EXT head=512 gqa=2 batch=1", "gpu-abort", "fattn-tile.cuh"),
    ("gfx1100", "SOFT_MAX row=1024 option=none", "gpu-race", "common.cuh"),
    ("gfx1100", "GROUP_NORM row=1024", "gpu-race", "common.cuh"),
    ("gfx1100", "ROLL type=f32 layout=permuted", "gpu-wrong-values", "roll.cu"),
    ("gfx1100", "REPEAT type=bf16 layout=plain", "gpu-abort", "binbcast.cu"),
    ("gfx1100", "DIAG_MASK_INF layout=permuted", "gpu-wrong-values", "diagmask.cu"),  # which the CPU refuses
    ("gfx1152", "MUL_MAT type=q8_0 batch=1 depth=2304", "gpu-wrong-values", "mmvq.cu"),
]


def test_the_faults_of_a_real_release_are_found(cli, rocm, user_cache, monkeypatch):
    source = "{pypi: llama-cpp-python, pin: 0.3.23, subdir: vendor/llama.cpp}"
    write(".", {"r.yaml": f"patchkit: 1\nsource: {source}\nbuild: {{rocm: '7', gpu_targets: gfx1100}}\n"})

    def faults(target, case, code):
        flags = ["--gpu-targets", target, "--case", case, "--strict", "--skip", "scan", "--json"]
        findings = cli("verify", "r.yaml", *flags, code=code).json["findings"]
        return [(finding["kind"], Path(finding["file"]).name) for finding in findings]

    for target, case, kind, file in REAL_FAULTS:
        assert faults(target, case, 7) == [(kind, file)], case
    assert faults("gfx1151", REAL_FAULTS[-1][1], 0) == []

    def values(case, code=0):
        flags = ["--case", case, "--strict", "--skip", "scan", "--json"]
        (check,) = [one for one in cli("verify", "r.yaml", *flags, code=code).json["checks"] if "values" in one["name"]]
        return check["detail"]

    # The simulator's triangular solver, and a fused router whose tensors share their memory.
    assert values("SOLVE_TRI size=80") == "4 cases were compared with the CPU"
    assert values("SOFT_MAX experts=4 values=scratch") == "14 cases were compared with the CPU"

    def remembered(case, *flags, code=0):
        outcome = cli("verify", "r.yaml", "--case", case, "--skip", "scan", "--json", *flags, code=code)
        return [check["is_remembered"] for check in outcome.json["checks"] if check["kind"] == "gpu-operations"]

    # An edit to a kernel repeats the cases that launch it, and no others.
    scale, clamp = "SCALE layout=plain", "CLAMP type=f32 layout=plain"
    assert [remembered(case, "--fresh") for case in (scale, clamp)] == [[False, False]] * 2
    assert "nothing has changed" in cli("verify", "r.yaml", "--case", scale, "--skip", "scan").text
    edit(".patchkit/r/src/ggml/src/ggml-cuda/scale.cu", "+ bias", "- bias - 1")
    cli("refresh", "r.yaml", "--new", "spoil")
    assert remembered(clamp) == [True, True]
    assert remembered(scale, "--strict", code=7)[0]

    # Padding that is not cleared shows only among a graph's results. A fault of the CPU is none of the GPU.
    edit(".patchkit/r/src/ggml/src/ggml-cuda/mmq.cu", "if (size_alloc > size_data) {", "if (false) {")
    edit(
        ".patchkit/r/src/ggml/src/ggml-cpu/vec.cpp",
        "F16_VEC_REDUCE(sumf, sum);",
        "F16_VEC_REDUCE(sumf, sum); sumf *= 2;",
    )
    cli("refresh", "r.yaml", "--new", "spoil-more")
    assert "1 latent fault" in values("MUL_MAT type=q8_0 batch=9 depth=96 values=scratch", code=7)
    assert "latent" not in values("MUL_MAT type=q8_0 batch=9 depth=96 values=usual")
    assert values("MUL_MAT type=f16 type_b=f32 batch=1 rows=17 channels=1").endswith("it is the CPU that is wrong")
    attention = "FLASH_ATTN_EXT head=128 gqa=1 batch=1 type_k=f16 option=sinks"
    assert values(attention).endswith("it is the CPU that is wrong")

    # A fused router that may overwrite its logits is wrong unless its blocks keep step.
    edit(".patchkit/r/src/ggml/src/ggml-cuda/ggml-cuda.cu", "return is_ok;", "return true;")
    cli("refresh", "r.yaml", "--new", "fuse-always")
    router = "SOFT_MAX experts=32 gate=softmax fused=top_k+norm values=scratch"
    assert [kind for kind, _ in faults("gfx1100", router, 7)] == ["gpu-race"]

    # The program begins no case once a real card's time is up.
    monkeypatch.setenv("PATCHKIT_SECONDS", "-1")
    assert "supports no case" in cli("verify", "r.yaml", "--case", scale, "--skip", "scan", "--fresh", code=2).text
