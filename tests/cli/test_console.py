"""A passing run is short, and -v has every check."""

from patchkit.cli.output.console import Console, Verbosity
from patchkit.results import Check, CheckKind, Status


def on_gpu(name, target, status=Status.PASSED):
    return Check(f"GPU {name} (simulated {target})", status, "KL 0.1", kind=CheckKind.GPU_AGREEMENT, simulated=target)


CHECKS = [
    Check("quantize Q8_0", Status.PASSED, "KL 0.2", kind=CheckKind.QUANTIZE),
    Check("quantize Q4_0", Status.PASSED, "KL 0.3", kind=CheckKind.QUANTIZE),
    on_gpu("F16", "gfx1100"),
    on_gpu("Q8_0", "gfx1100"),
    on_gpu("Q4_0", "gfx1100", Status.FAILED),
    on_gpu("Q2_K", "gfx1100"),
    on_gpu("F16", "gfx942"),
    on_gpu("Q8_0", "gfx942"),
]


def shown(capsys, verbosity):
    console = Console()
    console.start("smoke", False, verbosity)
    for check in CHECKS:
        console.result(check)
    console.stage_done("smoke", 0)
    return [" ".join(line.split()) for line in capsys.readouterr().out.splitlines()]


def test_like_checks_share_a_line_and_a_failure_has_its_own(capsys):
    assert shown(capsys, Verbosity.NORMAL) == [
        "passed quantize Q8_0, quantize Q4_0",
        "passed GPU F16, GPU Q8_0 (simulated gfx1100)",
        "failed GPU Q4_0 (simulated gfx1100) KL 0.1",
        "passed GPU Q2_K (simulated gfx1100) KL 0.1",
        "passed GPU F16, GPU Q8_0 (simulated gfx942)",
    ]


def test_verbose_has_each(capsys):
    assert shown(capsys, Verbosity.VERBOSE) == [f"{check.status} {check.name} {check.detail}" for check in CHECKS]
