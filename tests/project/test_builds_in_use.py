"""A build goes into use only once it has passed, and the one before it is kept."""

import errno
import os
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from unittest import mock

import pytest
from helpers import PATCHKIT, Repo, edit, killed_at, need, recipe, write
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, initialize, invariant, rule, run_state_machine_as_test

import patchkit

WORK = Path(".patchkit/r")
PROJECT = {
    "CMakeLists.txt": "cmake_minimum_required(VERSION 3.14)\nproject(t C)\nadd_library(answer SHARED answer.c)\n"
    "add_executable(say main.c)\ntarget_link_libraries(say answer)\nadd_executable(spare main.c answer.c)\n",
    "main.c": "#include <stdio.h>\nconst char *answer(void);\n"
    "int main(int count, char **words) { puts(answer()); fflush(stdout); return count > 2 && getchar() == 0; }\n",
}
SETTINGS = "build: {variant: cpu, targets: [say]}\nsmoke: {commands: [{run: [say], expect: good, devices: cpu}]}\n"
PASSING = ["good1", "good2", "good3"]


def versions(folder):
    repo = Repo(folder)
    for word in [*PASSING, "wrong", "broken"]:
        source = "no C" if word == "broken" else f'const char *answer(void) {{ return "{word}"; }}\n'
        repo.commit(PROJECT | {"answer.c": source})
        repo.git("tag", word)
    return repo


@pytest.fixture
def apply(cli, tmp_path):
    need("cc", "cmake", "ninja")
    repo = versions(tmp_path / "upstream")
    return lambda tag, *flags, code=0: cli("apply", recipe(repo, extra=SETTINGS, pin=tag), *flags, code=code)


def said(tool="say"):
    command = patchkit.tool_command("r.yaml", [tool])
    return subprocess.check_output(command.argv, env=command.env, text=True).strip()


def test_a_failure_leaves_the_last_good_build_and_status_says_so(cli, apply):
    apply("good1")
    cli("install", "r.yaml", "--prefix", "bin")
    for tag, code in (("wrong", 7), ("broken", 6)):
        apply(tag, code=code)
        started = subprocess.run(["bin/say"], capture_output=True, text=True)
        assert (started.stdout, "older than the recipe" in started.stderr) == ("good1\n", True)
    (status,) = cli("status", "r.yaml", "--json").json["status"]
    (build,) = status["builds"]
    assert (build["in_use"]["verdict"], build["previous"], build["is_outdated"]) == ("passed on the CPU", None, True)
    assert "the build failed" in build["failure"]["message"]
    assert status["next"] == "patchkit apply r.yaml"

    apply("good2")
    assert subprocess.run(["bin/say"], capture_output=True, text=True).stderr == ""
    edit(WORK / "src/answer.c", "good2", "mine")
    text = cli("status").text
    assert ("failed" in text, "previous" in text, "unsaved edits: answer.c" in text) == (False, True, True)


def test_a_first_build_that_fails_is_not_started_unless_the_test_is_skipped(cli, apply):
    apply("wrong", code=7)
    assert "has not passed its smoke test" in cli("run", "r.yaml", "--", "say", code=2).text
    apply("wrong", "--until", "build")
    assert said() == "wrong"
    assert "not smoke tested" in cli("status", "r.yaml").text


def test_rollback_goes_back_and_forth_whatever_the_recipe_has_become(cli, apply):
    apply("good1")
    assert "no previous build" in cli("rollback", "r.yaml", code=2).text
    in_use = Path(apply("good2", "--json").json["in_use"])
    apply("good2")  # which changes nothing, and so must not push good1 out
    cli("install", "r.yaml", "--prefix", "bin")
    write(".", {"r.yaml": "patchkit: [half"})
    for expected in ("good1\n", "good2\n", "good1\n"):
        cli("rollback", "r.yaml", "--work-dir", WORK)
        assert subprocess.check_output(["bin/say"], text=True) == expected
        assert subprocess.check_output([in_use / "say"], text=True) == expected
    apply("good3")
    cli("rollback", "r.yaml")
    assert said() == "good1"


def test_two_builds_are_kept_and_one_that_is_running(cli, apply):
    apply("good1")
    command = [*PATCHKIT, "run", "r.yaml", "--", "say", "and", "wait"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as server:
        assert server.stdout.readline() == "good1\n"
        apply("good2")
        apply("good3")
        assert sorted(os.listdir(WORK / "kept/cpu")) == ["1", "2", "3"]
    write(WORK, {"kept/cpu/1/bin/chat.log": "mine"})
    assert "chat.log" in apply("good1").text
    assert sorted(os.listdir(WORK / "kept/cpu")) == ["3", "4"]
    assert "rm -r .patchkit/r/set-aside" in cli("clean", "r.yaml").text
    assert os.listdir(WORK) == ["set-aside"]


def test_a_missing_tool_joins_the_build_in_use_only_if_it_is_of_that_build(cli, apply):
    apply("good1")
    apply("wrong", code=7)
    assert "the tree has changed" in cli("run", "r.yaml", "--", "spare", code=2).text
    apply("good2")
    assert said("spare") == "good2"
    cli("rollback", "r.yaml")
    assert said() == "good1"


def test_a_build_of_the_last_release_survives_a_failure_and_is_not_compiled_again(cli, apply):
    apply("good1")
    shutil.rmtree(WORK / "kept")
    shutil.rmtree(WORK / "in-use")
    edit(WORK / "patchkit-work.json", ', "needs_verdict": true', "")
    assert said() == "good1"
    apply("broken", code=6)
    assert said() == "good1"


def test_a_copy_that_depends_on_the_build_folder_is_named(cli, repo):
    need("cc")
    repo.commit(PROJECT | {"answer.c": 'const char *answer(void) { return "good"; }'})
    script = "cc -shared -fPIC answer.c -o libanswer.so && cc main.c -L. -lanswer -Wl,-rpath,$PWD -o say"
    recipe(repo, extra=f"build: {{variant: cpu, commands: [[sh, -c, '{script}']], outputs: [say, libanswer.so]}}\n")
    assert "say will load libraries from" in cli("apply", "r.yaml", "--until", "build").text


class Operator(RuleBasedStateMachine):
    upstream = None

    @initialize()
    def begin(self):
        os.chdir(tempfile.mkdtemp(dir=self.upstream.path.parent))
        self.current = self.previous = None
        self.apply("good1")
        patchkit.install_launchers("r.yaml", prefix="bin")

    def started(self):
        return subprocess.run(["bin/say"], capture_output=True, text=True).stdout.strip()

    def passed(self, tag):
        if tag != self.current:
            self.current, self.previous = tag, self.current

    @rule(tag=st.sampled_from([*PASSING, "wrong", "broken"]))
    def apply(self, tag):
        recipe(self.upstream, extra=SETTINGS, pin=tag)
        try:
            patchkit.apply("r.yaml")
        except (patchkit.BuildError, patchkit.SmokeError):
            assert tag not in PASSING
        else:
            self.passed(tag)

    @rule(tag=st.sampled_from([*PASSING, "wrong"]), step=st.integers(0, 6), where=st.sampled_from(["/kept/", "/r/"]))
    def kill_a_build(self, tag, step, where):
        recipe(self.upstream, extra=SETTINGS, pin=tag)
        code = killed_at(step, "apply", "r.yaml", only=where)
        assert code in (0, 7, -signal.SIGKILL)
        # Killed just after the switch, the new build is rightly in use.
        if tag in PASSING and (code == 0 or self.started() == tag):
            self.passed(tag)

    @rule(tag=st.sampled_from(PASSING))
    def fill_the_disk(self, tag):
        def copy_half(original, copy, **_):
            Path(copy).write_bytes(Path(original).read_bytes()[:100])
            raise OSError(errno.ENOSPC, "No space left on device")

        recipe(self.upstream, extra=SETTINGS, pin=tag)
        if tag != self.current:
            with mock.patch("shutil.copy2", copy_half), pytest.raises(patchkit.StorageError):
                patchkit.apply("r.yaml")

    @rule()
    def roll_back(self):
        if self.previous:
            patchkit.rollback("r.yaml")
            self.current, self.previous = self.previous, self.current

    @invariant()
    def the_launcher_starts_the_last_build_that_passed(self):
        assert self.started() == self.current


def test_builds_kills_a_full_disk_and_rollbacks_in_any_order(tmp_path, monkeypatch):
    need("cc", "cmake", "ninja")
    monkeypatch.setattr(Operator, "upstream", versions(tmp_path / "upstream"))
    runs = max(settings().max_examples // 50, 1)
    run_state_machine_as_test(Operator, settings=settings(max_examples=runs, stateful_step_count=10))
