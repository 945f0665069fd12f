"""The stand-ins that `--fix` writes for CUDA's builtins give CUDA's results, on waves of 32 and of 64 lanes."""

from scanning import CUDA, add, healthy_tree  # noqa: F401
from simulated import FIXTURES, Program

SOURCE = "cuda_builtins.cu"


def test_a_cured_cuda_program_computes_what_cuda_does(cli, tree, any_rocm, shared_simulator, tmp_path):
    add(tree, (FIXTURES / SOURCE).read_text(), SOURCE)
    cli("scan", tree, "--fix", "--no-compiler", "-o", "cures")
    cli("patch", tree, "cures")

    program = Program(any_rocm, tmp_path).build(tree / CUDA / SOURCE, "-DGGML_USE_HIP")
    for target in ("gfx1100", "gfx90a"):
        outcome = program.run(target)
        assert (outcome.findings.faults, outcome.findings.lacks) == ((), ())
        assert outcome.result.output == "wrong lines: 0\n"
