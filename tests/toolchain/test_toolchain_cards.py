"""Which cards a build is made for and shown. No AMD card is at hand, so they are files laid out as the kernel's."""

from pathlib import Path

import pytest
from helpers import RULES, recipe
from rocm_stand_ins import installed_rocms, machine, rocm_folder

from patchkit import tool_command
from patchkit.toolchain import cards

IGPU, RDNA3, RDNA4 = 100306, 110000, 120001


def test_discrete_cards_come_before_integrated_ones(monkeypatch):
    machine(monkeypatch, [IGPU, 90010])
    assert cards.present_targets() == ("gfx90a",)
    monkeypatch.setenv("HIP_VISIBLE_DEVICES", "0")
    assert cards.present_targets() == ("gfx1036",)
    monkeypatch.setenv("HSA_OVERRIDE_GFX_VERSION", "10.3.0")
    assert cards.present_targets() == ("gfx1030",)


@pytest.mark.parametrize(
    ("targets", "variables", "used", "shown"),
    [
        (["gfx1100"], {}, [1, 3], "1,3"),
        (["gfx11-generic", "gfx1201"], {}, [1, 2, 3], "1,2,3"),
        (["amdgcnspirv"], {}, [0, 1, 2, 3], None),
        (["gfx90a"], {}, [], "-1"),
        (["gfx1100"], {"HIP_VISIBLE_DEVICES": "3,1"}, [3, 1], None),
        (["gfx1100"], {"CUDA_VISIBLE_DEVICES": "3,0"}, [3], "3"),
        (["gfx1100"], {"ROCR_VISIBLE_DEVICES": "2,3"}, [3], "1"),
        (["gfx1100"], {"ROCR_VISIBLE_DEVICES": "3,2,1", "HIP_VISIBLE_DEVICES": "1,2"}, [1], "2"),
        (["gfx1100"], {"ROCR_VISIBLE_DEVICES": "GPU-000000000000ABC4"}, [3], None),
        (["gfx1100"], {"HIP_VISIBLE_DEVICES": "1,9,3"}, [1], None),
        (["gfx1100"], {"ROCR_VISIBLE_DEVICES": "-1"}, [], None),
    ],
)
def test_a_build_is_shown_only_the_cards_that_it_has_code_for(monkeypatch, targets, variables, used, shown):
    machine(monkeypatch, [IGPU, RDNA3, RDNA4, RDNA3])
    for name, value in variables.items():
        monkeypatch.setenv(name, value)
    choice = cards.choose_cards(targets)
    assert [card.number for card in choice.used] == used
    assert choice.env.get("HIP_VISIBLE_DEVICES") == shown
    assert sorted(used + [left_out.card.number for left_out in choice.left_out]) == [0, 1, 2, 3]


def test_the_tenth_node_comes_after_the_ninth(monkeypatch):
    machine(monkeypatch, [RDNA3] * 9 + [RDNA4])
    assert cards.choose_cards(["gfx1201"]).env == {"HIP_VISIBLE_DEVICES": "9"}


def test_apply_and_run_name_the_card_that_is_left_out(cli, fork, rocm, monkeypatch):
    machine(monkeypatch, [IGPU, RDNA3])
    fork.commit({"tool.hip": "__attribute__((device)) int lanes = 32;\nint main() {}\n"})
    command = "$HIPCXX --offload-arch=$GPU_TARGETS -nogpuinc -nogpulib --hip-link tool.hip -o tool"
    recipe(fork, [RULES], f"build: {{commands: [[sh, -c, '{command}']], outputs: tool}}\n")
    outcome = cli("apply", "r.yaml", "--until", "build", "--skip", "preflight")
    assert "GPU targets: gfx1100 (from the GPUs present)" in outcome.text
    assert "gfx1036 (GPU 0) is left out" in outcome.text
    assert tool_command("r.yaml", "tool").env["HIP_VISIBLE_DEVICES"] == "1"


def test_an_unusable_card_is_reported_before_the_build(cli, fork, monkeypatch):
    machine(monkeypatch, [100301], devices=["dev/dri/renderD128"])
    installed_rocms(monkeypatch, rocm_folder("rocm", "7.2", chips=["gfx1030"]))
    recipe(fork, [RULES], "build: {default_gpu_targets: gfx1100}\n")
    outcome = cli("apply", "r.yaml", "--require-gpu", code=5)
    assert "GPU targets: gfx1031 (from the GPUs present)" in outcome.text
    assert "--device /dev/kfd" in outcome.text
    assert "HSA_OVERRIDE_GFX_VERSION=10.3.0" in outcome.text
    assert not Path(".patchkit/r/build").exists()


def test_with_no_target_there_is_no_guess(cli, fork, monkeypatch):
    machine(monkeypatch, [])
    assert "no GPU target is named" in cli("apply", recipe(fork, [RULES], "build: {}\n"), code=2).text
