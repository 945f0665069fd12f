"""init as a user runs it."""

import signal
import tarfile
from pathlib import Path

import pytest
from helpers import RULES, Repo, contents, function, killed_at, serving, write

from patchkit.events import Recorder
from patchkit.ggml.programs import main_programs
from patchkit.patching.series import load_series
from patchkit.recipe.load import load_recipe

ONE, TWO = function("one"), function("two")


def test_init_from_the_page_of_a_branch(cli):
    repo = Repo("site/fork")
    repo.commit({"f": "main"})
    repo.git("checkout", "-q", "-b", "feature/kv")
    tip = repo.commit({"f": "branch"})
    repo.git("clone", "-q", "--bare", ".", "../served")
    repo.git("-C", "../served", "update-server-info")
    with serving("site") as (address, _):
        cli("init", f"http://me:hunter2@{address}/served/tree/feature/kv")
    made = load_recipe("served-rocm.yaml").source
    assert (made.location, made.pin, made.track) == (f"http://{address}/served", tip, "feature/kv")
    assert "exists already" in cli("init", repo.path, "-o", "served-rocm.yaml", code=2).text


def test_init_cuts_fuzzy_hunks_afresh(cli, repo):
    repo.commit({"a.c": TWO + ONE})
    repo.series("p", {"a.c": TWO + function("one", "2")})
    repo.commit({"a.c": TWO + ONE.replace("release(", "give_back(")})
    outcome = cli("init", repo.path, "--patches", "p", "-o", "r.yaml", "--json")
    assert outcome.states == ["merged"]
    assert "only with fuzz 1" in outcome.text
    repo.git("am", *Path("p").absolute().iterdir())
    assert (repo.path / "a.c").read_text() == TWO + function("one", "2").replace("release(", "give_back(")
    repo.commit({"a.c": TWO + function("one", "7")})
    cli("init", repo.path, "--patches", "p", "-o", "stale.yaml", code=3)
    assert not Path("stale.yaml").exists()


def test_a_token_stays_out_of_the_recipe(cli):
    Path("site").mkdir()
    with tarfile.open("site/fork.tgz", "w:gz") as archive:
        archive.add(write("top", {"f": "x"}))
    with serving("site") as (address, _):
        outcome = cli("init", f"http://{address}/fork.tgz?private_token=hunter2", "--json")
    assert load_recipe("fork-rocm.yaml").source.location == f"http://{address}/fork.tgz"
    assert "left out of the recipe" in outcome.json["warnings"][0]
    assert not [path for path, entry in contents(".").items() if b"hunter2" in entry.data]


def test_the_server_and_the_command_line_tool_are_targets(cli, repo):
    repo.commit(
        {
            "CMakeLists.txt": "add_executable(rpc-server a.c)\n",
            "examples/server/CMakeLists.txt": "set(TARGET whisper-server)\nadd_executable(${TARGET} a.c)\n",
            "examples/cli/CMakeLists.txt": "add_library(x-cli a.c)\nadd_executable(whisper-cli a.c)\n",
        }
    )
    cli("init", repo.path, "-o", "r.yaml")
    assert load_recipe("r.yaml").build.targets == ("whisper-cli", "whisper-server")


def test_the_programs_of_the_real_tree(llama):
    assert main_programs(llama) == ["llama-server", "llama-cli"]


def test_a_copy_of_a_bundled_recipe_is_the_users_own(cli):
    cli("init", "turboquant-rocm")
    copy, original = (
        load_recipe("turboquant-rocm.yaml"),
        load_recipe(RULES.parent.parent / "recipes/turboquant-rocm.yaml"),
    )
    assert copy.patches == (Path("patches/turboquant-rocm").resolve(),)
    copied, shipped = (load_series(one.patches, Recorder()) for one in (copy, original))
    assert [patch.path.read_bytes() for patch in copied] == [patch.path.read_bytes() for patch in shipped]
    assert (copy.source, copy.build) == (original.source, original.build)
    assert "exists already" in cli("init", "turboquant-rocm", code=2).text
    assert "which init only copies" in cli("init", "turboquant-rocm", "--fix", "-o", "other.yaml", code=2).text


@pytest.mark.parametrize("step", range(3))
def test_a_killed_init_can_be_run_again(cli, fork, step):
    command = ["init", fork.path, "--ref", fork.head, "--fix", "--no-compiler", "-o"]
    cli(*command, "whole/r.yaml")
    assert killed_at(step, *command, "cut/r.yaml", only=".patchkit-journal") == -signal.SIGKILL
    cli(*command, "cut/r.yaml")
    assert contents("cut") == contents("whole")


def test_a_fork_that_only_rocm_7_accepts(cli, fork):
    cli("init", fork.path, "-o", "any.yaml")
    cli("patch", fork.path, RULES)
    fork.commit({"ggml/src/ggml-cuda/new.cu": '#include "common.cuh"\n__global__ void wait() { __syncwarp(); }\n'})
    cli("init", fork.path, "-o", "seven.yaml")
    cli("init", fork.path, "--rocm", "6.4", "-o", "six.yaml")
    assert [load_recipe(f"{name}.yaml").build.rocm for name in ("any", "seven", "six")] == ["", ">=7", ""]


def test_apply_fix_cures_and_goes_on(cli, fork, warm_rocm):
    cli("init", fork.path, "-o", "r.yaml")
    cli("apply", "r.yaml", "--until", "scan", code=6)
    assert "omits" in cli("apply", "r.yaml", "--fix", "--until", "patch", code=2).text
    outcome = cli("apply", "r.yaml", "--fix", "--until", "build", "--json")
    assert outcome.states == ["applies"] * len(contents("patches"))
    assert "the compiler accepts every HIP file" in outcome.text
    assert Path(outcome.json["binaries"], "libggml-hip.so").exists()
    assert cli("apply", "r.yaml", "--fix", "--until", "scan", "--strict", "--json").json["written"] == []
