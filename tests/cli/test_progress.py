"""The lines that say how long a step still takes."""

from types import SimpleNamespace

from patchkit.cli.output import progress
from patchkit.cli.output.console import Console


def test_a_second_pass_in_one_stage_is_timed_from_its_own_start(monkeypatch, capsys):
    clock = SimpleNamespace(now=0, monotonic=lambda: clock.now)
    monkeypatch.setattr(progress, "time", clock)
    console = Console()
    for clock.now, done, total in ((0, 1, 2), (1, 2, 2), (600, 1, 100), (630, 50, 100)):
        console.progress(done, total, "a.cu")
    assert capsys.readouterr().out == "  [50/100] a.cu, about 30 s left\n"
