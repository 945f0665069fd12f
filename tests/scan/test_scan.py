from pathlib import Path

import pytest
from helpers import RULES, contents, edit, recipe, write
from releases import folder_of
from scanning import CUDA, CUDA_LIST, HIP_LIST, INCLUDE, add, healthy_tree  # noqa: F401

from patchkit.commands.demo import MAIN_FILE, SHIM


@pytest.mark.parametrize(
    "text",
    [
        '// cudaFoo();\n/* cudaFoo() */ auto s = "cudaFoo"; auto r = R"(\ncudaFoo()\n)";\n',
        "#if 0\nint a = cudaFoo();\n#endif\n#ifndef GGML_USE_HIP\nint b = cudaFoo();\n#endif\n",
        "#if CUDART_VERSION >= 12000\n#define NEW_ENOUGH\n#endif\n#ifdef NEW_ENOUGH\nint a = cudaFoo();\n#endif\n",
        "#define NEVER_USED(x) cudaFoo(x)\n#define DROP(x) 0\nint a = DROP(cudaFoo());\n",
        "static int cudaFoo(int cudaBar) { return cudaBar; }\nenum { cudaOne, cudaTwo };\nint a = cudaFoo(cudaTwo);\n",
        "struct s { int * cudaField; };\nusing cudaMine_t = int;\ncudaMine_t f(s x) { return *x.cudaField; }\n",
        "#if HIP_VERSION > 1\n#define cudaFoo 1\n#else\n#define cudaFoo 2\n#endif\nint a = cudaFoo;\n",
        "void f() { std::vector<int> cudaIds(4); auto [cudaLo, cudaHi] = g(cudaIds); }\n",
        "#ifdef GGML_CUDA_ONLY_AN_OPTION\n#include <cuda_bf16.h>\n#endif\n",
    ],
)
def test_what_hip_never_sees_raises_nothing(cli, tree, text):
    add(tree, "int a = cudaFoo();\n", "unused.cuh")
    assert cli("scan", add(tree, INCLUDE + text), "--json").json["findings"] == []


FAULTS = {
    "alias": ("void f() { (void) cudaDeviceSynchronize(); }\n", "unmapped-symbol", "cudaDeviceSynchronize"),
    "in a macro": (
        "#define WAIT() cudaDeviceSynchronize()\nvoid f() { (void) WAIT(); }\n",
        "unmapped-symbol",
        "cudaDeviceSynchronize",
    ),
    "header": ("#include <cuda_fp16.h>\n", "nvidia-header", "cuda_fp16.h"),
    "width": (
        "__device__ int f(int x) { return __shfl_xor_sync(~0, max(x, 1), 1) + __shfl_xor_sync(~0, x, 1, 8); }\n",
        "macro-arguments",
        "__shfl_xor_sync",
    ),
    "definition": ("int batch = GGML_CUDA_BATCH;\n", "missing-definition", "GGML_CUDA_BATCH"),
    "guard": ("#ifndef GGML_USE_HIPBLAS\nint a = cudaFoo();\n#endif\n", "guard-macro", "GGML_USE_HIPBLAS"),
    "instance": ("int elsewhere();\nint f() { return elsewhere(); }\n", "missing-instance", "case.cu"),
}


def source_of(name):
    return f"{name.replace(' ', '-')}.cu"


def spoil(tree, name):
    if name == "definition":
        edit(
            tree / CUDA_LIST,
            "add_library",
            "add_compile_definitions(GGML_CUDA_BATCH=128 GGML_CUDA_GRAPHS)\nadd_library",
        )
    if name == "instance":
        edit(tree / CUDA_LIST, '"*.cu"', '"*.cu" "template-instances/*.cu"')
        add(tree, "int elsewhere() { return 1; }\n", "template-instances/case.cu")
    text = FAULTS[name][0].replace(" f(", f" f{list(FAULTS).index(name)}(")  # so that they link side by side
    return add(tree, INCLUDE + text, source_of(name))


@pytest.mark.parametrize("name", FAULTS)
def test_each_fault_is_found_and_cured_once(cli, fork, tree, name):
    assert FAULTS[name][1:] in cli("scan", spoil(tree, name), "--json", code=6).errors
    fork.commit()
    assert len(cli("scan", recipe(fork), "--fix", "--json").json["written"]) == 2
    cli("apply", "r.yaml", "--until", "scan", "--strict")
    assert cli("scan", "r.yaml", "--fix", "--json").json["written"] == []


def test_the_compiler_confirms_each_fault_and_its_cure(cli, fork, tree, rocm):
    def build(*flags, code=0):
        return cli("apply", "r.yaml", "--until", "build", "--json", *flags, code=code)

    in_source = [name for name in FAULTS if name != "instance"]
    for name in in_source:
        spoil(tree, name)
    fork.commit()
    recipe(fork, extra="build: {gpu_targets: gfx1100}\n")
    found = {
        (Path(one["file"]).name, one["kind"], one["symbol"]) for one in build("--skip", "scan", code=6).json["findings"]
    }
    # The compiler names what is missing; the scan names why.
    expected = {name: FAULTS[name][1:] for name in in_source} | {"guard": ("unmapped-symbol", "cudaFoo")}
    assert found >= {(source_of(name), *fault) for name, fault in expected.items()}
    cli("scan", "r.yaml", "--fix", "--no-compiler")

    # The linker's fault shows only once all the rest compiles.
    pin = fork.head
    spoil(tree, "instance")
    edit("r.yaml", pin, fork.commit())
    assert "undefined reference to `elsewhere()'" in build("--skip", "scan,preflight", code=6).text
    cli("scan", "r.yaml", "--fix", "--no-compiler")
    build("--strict")


def test_fix_finds_both_cures_of_the_fork_unaided(cli, fork):
    cli("init", fork.path, "--fix", "-o", "r.yaml")
    assert list(contents("patches/r")) == ["0001-guard-cudaMemcpy3DPeerAsync.yaml", "0002-event-create-with-flags.yaml"]
    cli("apply", "r.yaml", "--until", "scan")
    cli("patch", fork.path, RULES)
    assert contents(".patchkit/r/src") == contents(fork.path)


@pytest.mark.parametrize(
    "text",
    [
        "int f() { return cudaNoSuchThing(); }\n",
        "int f(int op) { if (op == 3) { return cudaNoSuchThing(); } return abs(op); }\n",
        "int f(bool has_peer) { if (has_peer) { cudaNoSuchThing(); } return abs(1); }\n",
        "int f(bool has_peer) { if (has_peer) { return cudaNoSuchThing(); } return -1; }\n",
        "int f(int a, bool has_peer) { if (a && !has_peer) { return cudaNoSuchThing(); } return abs(1); }\n",
    ],
    ids=["no-branch", "not-a-capability", "no-return", "no-fallback", "negated"],
)
def test_no_cure_is_written_where_none_is_safe(cli, tree, text):
    assert "no safe cure" in cli("scan", add(tree, INCLUDE + text), "--fix", "-o", "out", code=6).text
    assert not Path("out").exists()


def test_timed_events_get_an_alias_and_keep_their_timing(cli, fork):
    add(fork.path, INCLUDE + "void f(cudaEvent_t e) { float t; cudaEventElapsedTime(&t, e, e); }\n")
    cli("scan", fork.path, "--fix", "-o", "out")
    cli("patch", fork.path, "out")
    assert "#define cudaEventCreate hipEventCreate\n" in (fork.path / SHIM).read_text()
    assert "cudaEventCreate(&event)" in (fork.path / MAIN_FILE).read_text()


@pytest.mark.parametrize(
    ("text", "kind", "quiet", "loud"),
    [
        ("hipblasDatatype_t t;\n", "hipblas-7-type", ["--rocm", "6.4"], ["--rocm", "7.0"]),
        ("#if HIP_VERSION >= 60200000\n__hip_fp8_e4m3 x;\n#endif\n", "fp8-gate", ["--rocm", "6.3"], ["--rocm", "6.2"]),
        (
            "#ifdef __gfx90a__\nint a = cudaFoo();\n#endif\n",
            "unmapped-symbol",
            ["--gpu-targets", "gfx1100"],
            ["--gpu-targets", "gfx90a"],
        ),
        ("__device__ void f() { unsigned m = __ballot(1); }\n", "wave64", ["--gpu-targets", "gfx110X"], None),
        ("__device__ int f(int x) { return __shfl_xor(x, 1); }\n", "wave64", ["--gpu-targets", "gfx110X"], None),
    ],
)
def test_what_depends_on_the_build_is_a_warning_until_that_is_known(cli, tree, text, kind, quiet, loud):
    add(tree, INCLUDE + text)
    assert [(found["kind"], found["severity"]) for found in cli("scan", tree, "--json").json["findings"]] == [
        (kind, "warning")
    ]
    assert cli("scan", tree, "--json", *quiet).json["findings"] == []
    if loud:
        assert {found for found, _ in cli("scan", tree, "--json", *loud, code=6).errors} == {kind}


def test_a_source_left_out_on_purpose_is_a_note(cli, tree):
    add(tree, "int a = cudaFoo();\n")
    edit(tree / HIP_LIST, "add_library", 'list(FILTER TOY_SOURCES EXCLUDE REGEX "extra\\\\.cu$")\nadd_library')
    (finding,) = cli("scan", tree, "--json").json["findings"]
    assert (finding["severity"], finding["symbol"]) == ("note", "extra.cu")


def test_a_vendored_tree_and_annotations(cli, fork, monkeypatch):
    monkeypatch.setenv("GITHUB_ACTIONS", "true")
    monkeypatch.setenv("GITHUB_WORKSPACE", str(Path.cwd()))
    assert (
        f"::error file=fork/{MAIN_FILE},line=37,title=unmapped-symbol::cudaEventCreate is"
        in cli("scan", ".", code=6).text
    )
    assert "not a ggml tree" in cli("scan", write("other", {"a.c": ""}), code=2).text


def test_a_waiver(cli, fork):
    waiver = "scan:\n  waive:\n    - {symbol: cudaEventCreate, reason: our headers map it}\n"
    recipe(fork, [RULES / "0001-guard-3d-peer-copy.yaml"], waiver)
    (finding,) = cli("apply", "r.yaml", "--json").json["findings"]
    assert (finding["severity"], finding["message"].endswith("waived: our headers map it")) == ("note", True)


def test_the_real_tree_is_clean(cli, llama):
    assert cli("scan", folder_of(llama), "--json").json["findings"] == []


def test_seeded_mutations_of_the_real_tree(llama, rocm, tmp_path):
    from mutate_scan import Judge, cases

    judge = Judge(llama, tmp_path / "work")
    outcomes = [judge.try_case(case) for case in cases(llama, 3, kinds=("alias", "live", "dead"))]
    assert [(outcome.breaks, outcome.found) for outcome in outcomes] == [(True, True), (True, True), (False, False)]


def test_an_event_that_has_its_flags_is_only_renamed(cli, tree):
    add(tree, INCLUDE + "void f(cudaEvent_t e) { cudaEventCreate(&e, 1); }\n")
    cli("scan", tree, "--fix", "-o", "out")
    cli("patch", tree, "out")
    assert "cudaEventCreateWithFlags(&e, 1);" in (tree / CUDA / "extra.cu").read_text()
