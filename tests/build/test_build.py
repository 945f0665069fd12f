"""Builds with the real compilers: the toy fork whole, and one file of the real tree."""

import json
import os
import re
import shutil
import signal
import socket
import subprocess
import time
from pathlib import Path

import pytest
from helpers import PATCHKIT, RULES, Repo, contents, edit, need, recipe, write
from releases import folder_of

from patchkit.build.compile_commands import read_gpu_commands
from patchkit.build.frontend import front_end_flags, side_flags
from patchkit.build.resources import gpu_compile_slots
from patchkit.commands.demo import MAIN_FILE, SHIM, TOY
from patchkit.ggml.predefined import HOST
from patchkit.smoke.code_objects import bundle_targets, fat_binary
from patchkit.support import process

CUDA = "ggml/src/ggml-cuda"
BUILD = Path(".patchkit/r/build/hipblas-gfx1100")
HIP = "build:\n  gpu_targets: gfx1100\n"
INCLUDE = '#include "common.cuh"\n'


def compiled(build):
    entries = (build / "ccache.log").read_text().split("# ")[1:] if (build / "ccache.log").exists() else []
    return sorted(Path(entry.splitlines()[0]).name for entry in entries if "\ncache_miss" in entry)


def test_build_run_rebuild_and_reuse(cli, fork, rocm):
    fork.commit(
        {f"{CUDA}/k{n}.cu": INCLUDE + f"__global__ void k{n}(int * x) {{ *x = WARP_SIZE; }}\n" for n in range(4)}
    )
    recipe(fork, [RULES], HIP)
    first = cli("apply", "r.yaml", "--until", "build", "--gpu-targets", "gfx1030,gfx1100", "-D", "NO_SUCH=1")
    assert "GPU targets: gfx1030, gfx1100 (from --gpu-targets)" in first.text
    assert "do not use NO_SUCH" in first.text
    build = BUILD.with_name("hipblas-gfx1030-gfx1100")
    assert bundle_targets(fat_binary(build / "bin/libggml-hip.so")) == [{"gfx1030", "gfx1100"}] * 5
    said = subprocess.check_output([*PATCHKIT, "run", "r.yaml", "--", "toy-hello", "a b", "--json", "$HOME"], text=True)
    assert said == "hello, a b\nhello, --json\nhello, $HOME\n"
    assert "Did you mean 'toy-hello'" in cli("run", "r.yaml", "--", "toy-helo", code=2).text

    flags = ["--until", "build", "--gpu-targets", "gfx1030,gfx1100"]
    again = cli("apply", "r.yaml", *flags, "--work-dir", "other folder", "--json")
    assert again.json["compiler_cache"] == {"hits": 6}
    assert "15 passed before" in again.text
    assert "nothing to compile" in cli("apply", "r.yaml", *flags, "--work-dir", "other folder").text

    # Both a source's own change, and one in a header that was precompiled, must reach the objects.
    for file, expected in ((f"{CUDA}/k1.cu", 1), (SHIM, 5)):
        write(".", {"more.patch": fork.diff({file: (fork.path / file).read_text() + "static int unused_here;\n"})})
        recipe(fork, [RULES, "more.patch"], HIP)
        cli("apply", "r.yaml", "--until", "build", "--skip", "preflight", "--gpu-targets", "gfx1030,gfx1100")
        assert len(compiled(build)) == expected
    assert "started toy-hello" in cli("smoke", "r.yaml").text


def test_the_precompiled_header_changes_no_device_code(cli, fork, rocm, monkeypatch):
    from bench_build import device_code

    fork.commit(
        {f"{CUDA}/k{n}.cu": INCLUDE + f"__global__ void k{n}(float * x) {{ *x = sinf(*x) * {n}; }}\n" for n in range(4)}
    )
    recipe(fork, [RULES], HIP)
    codes = []
    for folder, is_off in (("with", ""), ("without", "1")):
        monkeypatch.setenv("PATCHKIT_NO_PCH", is_off)
        monkeypatch.setenv("CCACHE_DIR", str(Path(f"ccache-{folder}").absolute()))
        monkeypatch.setenv("CCACHE_LOGFILE", str(Path(f"{folder}.log").absolute()))
        cli("apply", "r.yaml", "--until", "build", "--skip", "preflight", "--work-dir", folder)
        assert ("patchkit-pch/compile" in Path(f"{folder}.log").read_text()) != bool(is_off)
        codes.append([device_code(path) for path in sorted(Path(folder).rglob("*.cu.o"))])
    assert codes[0] == codes[1]
    assert all(codes[0])


@pytest.mark.parametrize(
    ("file", "old", "new", "flags", "said"),
    [
        ("CMakeLists.txt", "add_executable", "set(GGML_HIP OFF)\nadd_executable", [], "back end was not enabled"),
        (
            "CMakeLists.txt",
            "add_executable",
            "set(CMAKE_HIP_ARCHITECTURES gfx900)\nadd_executable",
            [],
            "would be built for gfx900",
        ),
        ("CMakeLists.txt", "option(GGML_HIP ", "option(USE_AMD ", [], "no CMake option for hipblas"),
        (
            "CMakeLists.txt",
            "add_executable",
            "find_package(absent REQUIRED CONFIG)\nadd_executable",
            [],
            "CMake cannot find absent",
        ),
        ("hello.cpp", "main", "main", ["-D", "AMDGPU_TARGETS=gfx900"], "GPU targets were overridden"),
        ("hello.cpp", "std::printf", "std::print_it", [], "hello.cpp:5:14: error"),
    ],
)
def test_a_build_that_is_not_what_was_asked_fails(cli, fork, warm_rocm, file, old, new, flags, said):
    edit(fork.path / file, old, new)
    fork.commit()
    assert said in cli("apply", recipe(fork, [RULES], HIP), "--skip", "preflight", *flags, code=6).text


def test_an_older_tree_on_rocm_6(cli, fork, rocm6):
    """With its own name for the option, and through every stage."""
    edit(fork.path / "CMakeLists.txt", "GGML_HIP ", "LLAMA_HIPBLAS ")
    edit(fork.path / "ggml/src/CMakeLists.txt", "GGML_HIP", "LLAMA_HIPBLAS")
    fork.commit()
    outcome = cli("apply", recipe(fork, [RULES], HIP), "--json")
    assert outcome.json["toolchain"]["rocm"].startswith("6.4")
    assert outcome.check("code object gfx1100")["status"] == "passed"
    assert (BUILD / "bin/libggml-hip.so").exists()


def test_a_tree_that_compiles_hip_as_cxx_gets_the_gpu_compiler_for_that(cli, fork, rocm):
    listing = fork.path / "ggml/src/ggml-hip/CMakeLists.txt"
    # Such trees choose the flags for C by what the C++ compiler is.
    edit(fork.path / "CMakeLists.txt", "project(toy CXX)", "project(toy C CXX)")
    for_c = "add_library(c c.c)\ntarget_compile_options(c PRIVATE -Wunreachable-code-break)"
    edit(listing, "enable_language(HIP)", for_c)
    write(listing.parent, {"c.c": "int plain;\n"})
    edit(listing, "LANGUAGE HIP", "LANGUAGE CXX")
    edit(listing, "hip::host", "hip::device")
    fork.commit()
    outcome = cli("apply", recipe(fork, [RULES], HIP), "--json")
    assert outcome.check("code object gfx1100")["status"] == "passed"


def test_the_cuda_variant(cli, fork):
    need("nvcc")
    cli("apply", recipe(fork, [RULES]), "--variant", "cuda", "--until", "build")
    assert Path(".patchkit/r/build/cuda/bin/libggml-cuda.so").exists()


def test_the_preflight_reports_every_cause_in_one_run(cli, fork, rocm):
    sources = {f"{CUDA}/k{n}.cu": INCLUDE + "int a = cudaFoo();\n" for n in range(2)}
    sources[f"{CUDA}/family.cu"] = INCLUDE + '#ifdef __gfx90a__\nstatic_assert(WARP_SIZE == 64, "lanes");\n#endif\n'
    sources[f"{CUDA}/mask.cu"] = (
        "#define HIP_ENABLE_WARP_SYNC_BUILTINS\n#include <hip/hip_runtime.h>\n"
        "__device__ int f(int x) { return __any_sync(1u, x); }\n"
    )
    sources[f"{CUDA}/lone.cu"] = "int size = WARP_SIZE;\n"
    fork.commit(sources)
    flags = ["--skip", "scan", "--gpu-targets", "gfx90a", "--json"]
    outcome = cli("apply", recipe(fork, [RULES], HIP), *flags, code=6)
    kinds = {"unmapped-symbol", "gpu-family", "warp-sync-builtins", "compile-error"}
    assert {kind for kind, _ in outcome.errors} == kinds
    assert [found["file"] for found in outcome.json["findings"] if found["symbol"] == "cudaFoo"] == [
        f"{CUDA}/k0.cu",
        f"{CUDA}/k1.cu",
    ]
    assert not list(Path(".patchkit").rglob("*.cu.o"))
    database = BUILD.with_name("hipblas-gfx90a") / "compile_commands.json"
    own = cli("scan", ".patchkit/r/src", "--compile-commands", database, "--json", code=6)
    assert {kind for kind, _ in own.errors} == kinds


@pytest.mark.parametrize(
    ("code", "kind"),
    [
        (
            "__global__ void k(int * x) { __shared__ int big[17000]; big[*x] = 1; __syncthreads(); *x = big[x[1]]; }",
            "local-memory",
        ),
        ("template <int N> void ggml_cuda_vec_case();\nvoid f() { ggml_cuda_vec_case<64>(); }", "missing-instance"),
        ("#include <rocwmma/rocwmma.hpp>", "rocwmma"),
        ("hipblasDatatype_t type;", "hipblas-7-type"),
        ("__hip_fp8_e4m3 number;", "fp8-gate"),
    ],
)
def test_a_failed_build_is_diagnosed_above_the_raw_error(cli, fork, warm_rocm, code, kind):
    fork.commit({f"{CUDA}/extra.cu": f"{INCLUDE}{code}\n"})
    outcome = cli("apply", recipe(fork, [RULES], HIP), "--skip", "scan,preflight", "--json", code=6)
    assert [found["kind"] for found in outcome.json["findings"]] == [kind]
    assert re.search(r"error: the build failed: .*\ncure: .*\n  .*(error|undefined)", outcome.text)


GENERATED_SOURCE = """\
cmake_minimum_required(VERSION 3.21)
project(p C)
add_library(slow slow.c)
add_library(middle middle.c)
target_link_libraries(middle slow)
add_custom_command(OUTPUT made.c COMMAND ${CMAKE_COMMAND} -P ${CMAKE_SOURCE_DIR}/make.cmake)
add_library(made OBJECT made.c)
add_executable(tool)
target_link_libraries(tool made middle)
add_custom_command(OUTPUT late.c COMMAND tool > late.c DEPENDS tool)
add_library(late late.c)
add_custom_command(OUTPUT unwanted.c COMMAND false)
add_executable(unwanted EXCLUDE_FROM_ALL unwanted.c)
"""


def test_a_broken_script_for_a_generated_source_fails_before_anything_is_compiled(cli, repo):
    need("cmake", "ninja", "cc")
    repo.commit({"CMakeLists.txt": GENERATED_SOURCE, "slow.c": "int slow;\n", "middle.c": "int middle;\n"})
    build = ["apply", "r.yaml", "--until", "build", "-j", "4"]
    recipe(repo, extra="build: {variant: cpu}\n")
    assert "make.cmake" in cli(*build, code=6).text
    assert list(Path(".patchkit/r/build/cpu/CMakeFiles").glob("*.dir/*.o")) == []

    repo.commit({"make.cmake": 'file(WRITE made.c "int main(void) { return 0; }")\n'})
    recipe(repo, extra="build: {variant: cpu}\n")
    cli(*build)


def test_a_shipped_source_that_the_build_generates_again_is_no_edit(cli, repo):
    need("cmake", "ninja", "cc")
    cmake = (
        "cmake_minimum_required(VERSION 3.21)\nproject(p C)\nadd_executable(tool info.c)\n"
        "add_custom_command(OUTPUT ${CMAKE_SOURCE_DIR}/info.c\n"
        "  COMMAND cp ${CMAKE_SOURCE_DIR}/info.in ${CMAKE_SOURCE_DIR}/info.c)\n"
    )
    repo.commit({"CMakeLists.txt": cmake, "info.c": "stale\n", "info.in": "int main(void) { return 0; }\n"})
    build = ["apply", recipe(repo, extra="build: {variant: cpu}\n"), "--until", "build"]
    cli(*build)
    assert "nothing to compile" in cli(*build).text
    write(".patchkit/r/src", {"info.c": "int main(void) { return 1; }\n"})
    assert "edits that would be lost: info.c" in cli(*build, code=2).text


def test_ctrl_c_stops_the_compilers_and_the_next_run_resumes(cli, fork, warm_rocm, tmp_path):
    sleep_once = f"[ -e {tmp_path}/pid ] || {{ echo $$ > {tmp_path}/pid; exec sleep 600; }}"
    wait = f'add_custom_target(wait ALL sh -c "{sleep_once}" VERBATIM DEPENDS ggml-hip)\n'
    fork.commit({"CMakeLists.txt": (TOY / "CMakeLists.txt").read_text() + wait})
    command = [*PATCHKIT, "apply", recipe(fork, [RULES], HIP), "--until", "build", "--skip", "preflight", "--json"]
    child = subprocess.Popen(
        command, stdout=subprocess.PIPE, preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL)
    )
    while child.poll() is None and not (Path("pid").exists() and Path("pid").read_text()):
        time.sleep(0.05)
    child.send_signal(signal.SIGINT)
    assert json.loads(child.communicate()[0])["error"] == "interrupted"
    assert child.returncode == 130
    status = Path("/proc", Path("pid").read_text().strip(), "stat")
    assert not status.exists() or ") Z" in status.read_text()
    cli(*command[3:])
    assert "ggml-cuda.cu" not in (BUILD / "build.log").read_text()


def test_all_jobs_share_host_objects_and_go_on_after_a_failure(cli, fork, rocm):
    fork.commit({f"{CUDA}/extra.cu": "#ifdef __gfx900__\n#error not this one\n#endif\n"})
    recipe(fork, [RULES], "matrix:\n  gpu_targets: [gfx1030, gfx900, gfx1100]\n")
    outcome = cli("apply", "r.yaml", "--all", "--until", "build", "--skip", "preflight", "--json", code=6)
    assert [check["status"] for check in outcome.json["checks"]] == ["passed", "failed", "passed"]
    assert compiled(BUILD.with_name("r-hipblas-gfx1100")) == ["extra.cu", "ggml-cuda.cu"]
    assert "nothing to compile" in cli("apply", "r.yaml", "--only", "hipblas-gfx1030", "--until", "build").text


def test_unity_files_hit_in_another_work_folder_and_after_a_bump(cli, fork, rocm):
    unity = "add_library(parts a.cpp b.cpp)\nset_target_properties(parts PROPERTIES UNITY_BUILD ON)\n"
    parts = {f"{name}.cpp": f"const char * {name} = __FILE__;\n" for name in "ab"}
    fork.commit(parts | {"CMakeLists.txt": (TOY / "CMakeLists.txt").read_text() + unity})
    build = ["apply", recipe(fork, [RULES], HIP), "--until", "build", "--skip", "preflight", "--json"]
    assert cli(*build).json["compiler_cache"] == {"misses": 3}
    fork.commit({"hello.cpp": "int main() {}\n"})
    cli("bump", "r.yaml")
    assert cli(*build, "--work-dir", "other").json["compiler_cache"] == {"hits": 2, "misses": 1}


def test_another_machine_hits_through_redis(cli, fork, rocm, monkeypatch):
    need("redis-server")
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    server = subprocess.Popen(
        ["redis-server", "--bind", "127.0.0.1", "--port", str(port), "--save", ""], stdout=subprocess.PIPE
    )
    try:
        assert any(b"Ready to accept" in line for line in server.stdout)
        monkeypatch.setenv("CCACHE_REMOTE_STORAGE", f"redis://127.0.0.1:{port}|connect-timeout=5000")
        recipe(fork, [RULES], HIP)
        for machine, expected in (("one", {"misses": 2}), ("two", {"hits": 2})):
            monkeypatch.setenv("CCACHE_DIR", str(Path(f"ccache-{machine}").absolute()))
            outcome = cli("apply", "r.yaml", "--until", "build", "--skip", "preflight", "--work-dir", machine, "--json")
            assert outcome.json["compiler_cache"] == expected
    finally:
        server.terminate()
        server.communicate()


def test_memory_limits_parallel_gpu_compiles():
    assert [gpu_compile_slots(16, memory) for memory in (None, 2**29, 8 * 2**30, 2**40)] == [16, 1, 4, 16]


@pytest.fixture
def real_fork(llama):
    """The real tree with the toy's copy functions, and its event fault."""
    shutil.copytree(folder_of(llama), "fork", symlinks=True, ignore=shutil.ignore_patterns("*.gguf"))
    # The real shim has no alias for the toy's copy kind, which would be a third fault.
    toy = (TOY / MAIN_FILE).read_text().replace("cudaMemcpyDefault", "cudaMemcpyDeviceToDevice")
    edit(
        f"fork/{MAIN_FILE}",
        "// backend reg\n",
        toy[toy.index("struct toy_copy") : toy.index("cudaEvent_t ggml_backend")] + "// backend reg\n",
    )
    edit(f"fork/{MAIN_FILE}", "cudaEventCreateWithFlags(&event, cudaEventDisableTiming)", "cudaEventCreate(&event)")
    repo = Repo("fork")
    repo.commit()
    return repo


def test_the_real_tree_with_both_faults(cli, real_fork, rocm, tmp_path, monkeypatch):
    need("nvcc")
    source, configure_only = Path(".patchkit/r/src").absolute(), ["--until", "preflight", "--skip", "scan,preflight"]

    def under_hip():
        (command,) = (c for c in read_gpu_commands(BUILD / "compile_commands.json") if c.file.name == "ggml-cuda.cu")
        return command, process.run(
            rocm.command([*front_end_flags(command), *side_flags(command, HOST), command.file], command.directory)
        )

    def for_cuda():
        # nvcc comes without cuBLAS, whose header the preprocessor can do without.
        last_resort = write(tmp_path / "absent", {"cublas_v2.h": ""})
        argv = ["nvcc", "-E", "-std=c++17", "-Xcompiler", f"-P,-idirafter,{last_resort}", "-U__LINE__", "-D__LINE__=0"]
        argv += ["-Iggml/include", "-Iggml/src", MAIN_FILE]
        return " ".join(subprocess.run(argv, cwd=source, capture_output=True, text=True, check=True).stdout.split())

    cli("apply", recipe(real_fork, [], HIP), *configure_only)
    refused, before = under_hip()[1], for_cuda()
    assert not refused.ok
    assert {"cudaMemcpy3DPeerParms", "cudaEventCreate"} <= set(re.findall(r"error: .*?'(\w+)'", refused.output))

    assert (
        cli("apply", recipe(real_fork, [RULES], HIP), "--until", "preflight", "--skip", "preflight", "--json").states
        == ["applies"] * 2
    )
    command = under_hip()[0]
    accepted = process.run(rocm.command(command.argv, command.directory))
    assert accepted.ok, accepted.output
    expected = before.replace("cudaEventCreate(&event)", "cudaEventCreateWithFlags(&event, 0x02)")
    after = for_cuda()
    assert after != before
    assert after.split(";") == expected.split(";")

    patched = contents(source / CUDA)
    edit(real_fork.path / MAIN_FILE, "ggml_cuda_copy2d_across_devices", "ggml_cuda_copy_rows")
    real_fork.commit()
    cli("check", recipe(real_fork, [RULES], HIP), code=3)
    monkeypatch.setattr(subprocess.Popen, "__init__", lambda *a, **k: pytest.fail("a program was started"))
    assert cli("apply", "r.yaml", "--json", code=3).states == ["stale", "applies"]
    assert contents(source / CUDA) == patched


@pytest.mark.slow
def test_the_full_build(cli, user_cache):
    outcome = cli("apply", "llama-cpp-python-rocm", "--gpu-targets", "gfx1100", "--until", "package", "--json")
    assert outcome.check("code object gfx1100")["status"] == "passed"
    assert os.path.exists(outcome.json["packages"][0])
