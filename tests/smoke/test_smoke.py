"""The smoke test on real binaries, sound and broken."""

import json
import re
import shutil
import subprocess
import sys
import tarfile
from pathlib import Path
from xml.etree import ElementTree

import gguf
import pytest
from conftest import USER_CACHE
from helpers import CHECKOUT, need, write
from releases import PINNED
from smoke_helpers import machine_with, without_library_checks, wrap

import patchkit
from patchkit.package.contents import runtime_files
from patchkit.smoke.binaries import Binaries
from patchkit.smoke.code_objects import bundle_targets, fat_binary
from patchkit.smoke.library import Library
from patchkit.smoke.llama import trace
from patchkit.smoke.llama.comparison import PROMPT
from patchkit.smoke.llama.evaluate import Evaluator, Scoring
from patchkit.smoke.llama.model import write_model
from patchkit.smoke.startup import Startup
from patchkit.smoke.verdicts import Failed
from patchkit.support import process
from patchkit.toolchain.probe import proven_compiler

# Unoptimised C++ compiles in a third of the time; ggml's quantizers are C.
RECIPE = f"""\
patchkit: 1
source: {{pypi: llama-cpp-python, pin: {PINNED}, subdir: vendor/llama.cpp}}
build:
  variant: cpu
  cmake:
    LLAMA_OPENSSL: OFF
    CMAKE_CXX_FLAGS_RELEASE: -w -DNDEBUG
    CMAKE_C_FLAGS_RELEASE: -O2 -DNDEBUG
    CMAKE_PROJECT_INCLUDE: {CHECKOUT}/tests/fixtures/unity.cmake
smoke: {{types: [Q8_0, IQ2_XXS], kv_cache: [q4_0]}}
"""


@pytest.fixture(scope="session")
def built(tmp_path_factory):
    """The real tree's cpu variant, carried from recipe to package."""
    need("cmake", "ninja", "g++")
    home = write(tmp_path_factory.mktemp("built"), {"real.yaml": RECIPE})
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("PATCHKIT_CACHE", str(USER_CACHE))
        return patchkit.apply(home / "real.yaml", patchkit.Options(work_dir=home / "work"), until="package")


@pytest.fixture
def wrapped(built, monkeypatch):
    """Wrapper scripts around the real tools, with a step of the test's before or after."""
    without_library_checks(monkeypatch)
    return lambda **scripts: wrap(built.binaries, **scripts)


def test_a_sound_build_passes_and_says_what_it_did_not_test(built):
    checks = {check.name: check for check in built.checks if not check.job}
    assert checks["GPU execution"].status == "skipped"
    assert "with an importance matrix" in checks["quantize IQ2_XXS"].detail
    assert checks["KV cache q4_0"].status == checks["type q8_1"].status == "passed"
    assert sum("decoders agree" in check.detail for check in checks.values()) >= 20


def test_the_package_runs_elsewhere(built):
    with tarfile.open(built.packages[0]) as archive:
        archive.extractall("elsewhere", filter="data")
    (top,) = Path("elsewhere").iterdir()
    manifest = json.loads((top / "manifest.json").read_text())
    assert (manifest["pin"], manifest["flags"]["GGML_NATIVE"], manifest["oldest_glibc"][:2]) == (PINNED, "OFF", "2.")
    assert {check["status"] for check in manifest["smoke"]} == {"passed", "skipped"}
    listing = subprocess.check_output(["ldd", top / "bin/llama-perplexity"], text=True)
    assert f"{top}/bin/libggml-base" in listing
    assert built.binaries not in listing


def test_binaries_that_someone_else_built(cli, conda_bin):
    outcome = cli("smoke", conda_bin, "--json", "--junit", "out/junit.xml")
    assert outcome.check("quantize Q4_K_M")["status"] == "passed"
    assert len(ElementTree.parse("out/junit.xml").findall(".//testcase")) == len(outcome.json["checks"])


def overwrite(byte):
    """A step that fills the middle of the quantized file, which is in its layers."""
    code = f"import sys, os; f = open(sys.argv[1], 'r+b'); f.seek(600000); f.write({byte})"
    return f'REAL "$@" && {sys.executable} -c "{code}" "${{@: -2:1}}"'


@pytest.mark.parametrize(
    ("scripts", "said"),
    [
        ({"quantize": "exit 0"}, "wrote no file"),
        ({"quantize": 'cp "${@: -3:1}" "${@: -2:1}"'}, "no Q8_0 tensor"),
        ({"quantize": 'REAL "${@:1:$#-1}" Q4_0'}, "no Q8_0 tensor"),
        ({"quantize": 'REAL "$@"; truncate -s 700000 "${@: -2:1}"'}, "llama-perplexity exited with 1"),
        ({"quantize": overwrite("bytes(30000)")}, "above the bound"),
        ({"quantize": overwrite("bytes([255]) * 9000")}, "NaN"),
        ({"quantize": "kill -SEGV $$"}, "killed by SIGSEGV"),
        ({"perplexity": "echo 'Final estimate: PPL = 5.0'"}, "saved no result"),
        ({"perplexity": 'REAL "$@"; truncate -s 9000 logits.bin'}, "incomplete"),
    ],
    ids=["idle", "copy", "other-type", "truncated", "corrupt", "nan", "crash", "only-prints", "partial-result"],
)
def test_a_broken_tool_is_caught(cli, wrapped, scripts, said):
    assert said in cli("smoke", wrapped(**scripts), "--types", "Q8_0", "--junit", "j.xml", code=7).text
    assert ElementTree.parse("j.xml").find(".//failure") is not None


def test_a_hang_is_caught(cli, wrapped):
    assert "hung" in cli("smoke", wrapped(perplexity="sleep 600"), "--timeout", "3", code=7).text


def test_a_lost_end_of_the_log_is_no_fault(cli, wrapped):
    outcome = cli("smoke", wrapped(perplexity='REAL "$@" 2>&1 | sed "/system_info/,\\$d"'), "--types", "Q8_0", "--json")
    assert outcome.check("quantize Q8_0")["status"] == "passed"


@pytest.mark.parametrize(
    ("flags", "said"),
    [
        (["--types", "Q8_0", "--require-gpu"], "GPU execution was not tested"),
        (["--types", "Q8_0", "--variant", "hipblas"], "not a ROCm build"),
        (["--types", "Q8_O"], "Did you mean 'Q8_0'"),
        (["--types", "Q8_0", "--kv-cache", "turbo3"], "KV cache turbo3"),
        (["--types", "MXFP4_MOE"], "has proved nothing"),
    ],
)
def test_what_was_asked_for_must_be_shown(cli, wrapped, flags, said):
    assert said in cli("smoke", wrapped(), *flags, code=7).text


def test_a_model_of_the_users(cli, wrapped):
    write_model(Path("mine.gguf"), layer_seed=9)
    assert (
        cli("smoke", wrapped(), "--model", "mine.gguf", "--types", "Q4_0", "--json").check("quantize Q4_0")["status"]
        == "passed"
    )
    cli("smoke", "bin", "--model", "bin/llama-quantize", code=2)


def test_a_missing_library_and_an_empty_folder(cli, built):
    shutil.copytree(built.binaries, "bin", symlinks=True, ignore=shutil.ignore_patterns("libggml-cpu*"))
    assert "libggml-cpu" in cli("smoke", "bin", code=7).text
    assert "llama-quantize is not in" in cli("smoke", write("empty", {"x": ""}), code=7).text


@pytest.mark.parametrize(
    ("body", "said"),
    [
        ("for (long i = 0; i < n; i++) y[i] = i % 3;", "disagrees with the gguf package"),
        ("__builtin_trap();", "dequantizer crashed"),
    ],
)
def test_a_wrong_dequantizer_is_caught(built, tmp_path, monkeypatch, body, said):
    write(".", {"wrong.c": f"void dequantize_row_q4_0(const void * x, float * y, long n) {{ {body} }}"})
    subprocess.run(["cc", "-shared", "-fPIC", "wrong.c", "-o", "wrong.so"], check=True)
    monkeypatch.setenv("LD_PRELOAD", str(tmp_path / "wrong.so"))
    folder = Path(built.binaries)
    library = Library(Binaries(folder, tmp_path), Startup((), (folder / "libggml-base.so",), ()))
    wrong, sound = (kind for kind in library.types.values() if kind.name in ("q4_0", "q8_0"))
    library.convert([wrong, sound])
    assert "decoders agree" in library.check(sound)
    with pytest.raises(Failed, match=said):
        library.check(wrong)


def hip_library(rocm, folder, *flags):
    write(folder, {"k.hip": "#include <hip/hip_runtime.h>\n__global__ void k(int * x) { *x = 1; }\n"})
    argv = [
        proven_compiler(rocm, ("gfx1100",)),
        "-shared",
        "-fPIC",
        "-no-hip-rt",
        *flags,
        "k.hip",
        "-o",
        "libggml-hip.so",
    ]
    result = process.run(rocm.command(argv, Path(folder).absolute()))
    assert result.ok, result.output
    return Path(folder, "libggml-hip.so")


@pytest.mark.parametrize("flags", [[], ["--offload-compress"]], ids=["plain", "compressed"])
def test_code_objects_are_read(rocm, flags):
    library = hip_library(rocm, "lib", "--offload-arch=gfx1100", "--offload-arch=gfx90a:xnack-", *flags)
    assert bundle_targets(fat_binary(library)) == [{"gfx1100", "gfx90a:xnack-"}]


def test_a_bundle_has_what_rocm_opens_by_name_and_one_targets_data(rocm, tmp_path):
    linked = ["-Wl,--no-as-needed", "-lamdhip64", "-lrocblas"]
    hip_library(rocm, "bin", "--offload-arch=gfx1100", *linked)
    names = " ".join(runtime_files(tmp_path / "bin", rocm, ("gfx1100",)))
    assert {"amdhip64", "rocblas", "amd_comgr", "LLVM"} <= set(re.findall(r"bin/lib(\w+)", names))
    assert "bin/libc.so" not in names
    assert set(re.findall(r"gfx[0-9a-f]+", names)) == {"gfx1100"}


def test_a_spirv_code_object_is_read(rocm, tmp_path):
    """This toolchain has no SPIR-V translator, so its real bundler is given a stand-in for the code."""
    write(".", {"host": "", "code": b"\x03\x02\x23\x07"})
    bundler = Path(proven_compiler(rocm, ("gfx1100",))).with_name("clang-offload-bundler")
    targets = "-targets=host-x86_64-unknown-linux-gnu,hip-spirv64-amd-amdhsa--amdgcnspirv"
    assert process.run(
        rocm.command([bundler, "-type=o", targets, "-input=host", "-input=code", "-output=out"], tmp_path)
    ).ok
    assert bundle_targets(Path("out").read_bytes()) == [{"amdgcnspirv"}]


def test_a_missing_target_and_an_unused_card_are_caught(cli, wrapped, rocm, monkeypatch):
    # It is linked with no HIP runtime, and a back end with an undefined symbol is refused.
    calls = ("__hipRegisterFatBinary", "__hipRegisterFunction", "__hipUnregisterFatBinary", "__hipPopCallConfiguration")
    stand_ins = [f"-Wl,--defsym={name}=0" for name in (*calls, "hipLaunchKernel")]
    hip_library(rocm, wrapped(), "--offload-arch=gfx1100", *stand_ins)
    outcome = cli("smoke", "bin", "--types", "Q8_0", "--gpu-targets", "gfx1100,gfx1030", "--json", code=7)
    assert [outcome.check(f"code object {target}")["status"] for target in ("gfx1100", "gfx1030")] == [
        "passed",
        "failed",
    ]
    assert any("no kernel data for gfx1100" in warning for warning in outcome.json["warnings"])
    machine_with(monkeypatch, 110000)
    assert "gfx1100 was not used" in cli("smoke", "bin", "--types", "Q8_0", code=7).text


def test_the_first_operation_that_differs_is_named(built):
    """The second side is the same tool, with a model in which one matrix is negated."""
    binaries = Binaries(Path(built.binaries), Path.cwd())
    library = trace.tracer(binaries, Path(built.tree, "ggml/include"))
    for name in ("sound", "same", "spoiled"):
        write_model(Path(f"{name}.gguf"))
    for tensor in gguf.GGUFReader("spoiled.gguf", "r+").tensors:
        if tensor.name == "blk.1.ffn_up.weight":
            tensor.data[:] = -tensor.data
    for name in ("sound", "same", "spoiled"):
        traced = trace.tracing(library, Path(name).absolute(), binaries)
        Evaluator(binaries).evaluate(traced, Scoring(Path(f"{name}.gguf").absolute(), PROMPT), on_gpu=False)
    assert "MUL_MAT of f16, giving ffn_up-1" in trace.first_difference(Path("sound"), Path("spoiled")).sentence
    assert "No single operation differs" in trace.first_difference(Path("sound"), Path("same")).sentence
