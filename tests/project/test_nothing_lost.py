"""Whatever a user does in the work folder, and in whatever order, each of their bytes can be found afterwards."""

import itertools
import os
import re
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path

import pytest
from helpers import PATCHKIT, RULES, Repo, contents, edit, killed_at, need, recipe, write
from hypothesis import settings
from hypothesis import strategies as st
from hypothesis.stateful import (
    RuleBasedStateMachine,
    initialize,
    invariant,
    precondition,
    rule,
    run_state_machine_as_test,
)

import patchkit
from patchkit.events import Recorder
from patchkit.support.locks import folder_lock

WORK = Path(".patchkit/r")
SRC = WORK / "src"
TRACKED = ["a.txt", "b.txt", "d/c.txt"]
UNTRACKED = ["new.txt", "d/new.txt", ".hidden", ".vscode/tasks.json", "build/trial", "a.txt.orig", "later.txt"]
ELSEWHERE = ["notes.txt", "build/cpu/bin/model.gguf", "dist/notes.txt"]


def lines(name, middle="base"):
    return "".join(f"{name} {middle if number == 5 else number}\n" for number in range(12))


def upstream_with_history(folder):
    """v2 moves every line and adds a file that a user may have too; v3 conflicts; v4 has the first patch."""
    repo = Repo(folder)
    versions = {
        "v1": {name: lines(name) for name in TRACKED} | {".gitignore": "/build*\n"},
        "v2": {name: "top\n" + lines(name) for name in TRACKED} | {"later.txt": "upstream's\n"},
        "v3": {name: "top\n" + lines(name, "theirs") for name in TRACKED},
        "v4": {"a.txt": lines("a.txt", "patched"), "d/c.txt": None, "later.txt": None},
    }
    for tag, files in versions.items():
        repo.commit(files)
        repo.git("tag", tag)
    return repo


class User(RuleBasedStateMachine):
    """Each thing that the user writes holds a word of its own, which must stay within reach."""

    upstream = None

    def __init__(self):
        super().__init__()
        os.chdir(tempfile.mkdtemp(dir=self.upstream.path.parent))
        self.numbers = itertools.count()
        self.words = set()
        self.commits = set()
        self.named = set()
        for name in ("a.txt", "b.txt"):
            hunk = f"@@ -5,3 +5,3 @@\n {name} 4\n-{name} base\n+{name} patched\n {name} 6\n"
            write("p", {f"{name}.patch": f"Why: {self.word()}\n\n--- a/{name}\n+++ b/{name}\n{hunk}"})
        recipe(self.upstream, ["p"], pin="v1")

    def word(self):
        word = f"<mine {next(self.numbers)}>"
        self.words.add(word)
        return word

    def run(self, function, **arguments):
        try:
            report = function("r.yaml", **arguments)
        except (patchkit.UsageError, patchkit.PatchError) as error:
            report = error.report
        self.named.update(re.findall(r"set aside in (\S+)", "\n".join(report.warnings + report.notices)))

    @initialize(stops=st.booleans())
    def begin(self, stops):
        self.run(patchkit.apply)
        if stops:
            self.run(patchkit.bump_pin, to="v3")

    @precondition(lambda self: SRC.is_dir())
    @rule(name=st.sampled_from(TRACKED + UNTRACKED))
    def add_a_line(self, name):
        (SRC / name).parent.mkdir(parents=True, exist_ok=True)
        with (SRC / name).open("a") as file:
            file.write(f"{self.word()}\n")

    @precondition(lambda self: WORK.is_dir())
    @rule(name=st.sampled_from(ELSEWHERE))
    def put_a_file_beside_the_tree(self, name):
        if (WORK / "patchkit-work.json").exists() and not (WORK / name).exists():
            write(WORK, {name: self.word()})

    @precondition(lambda self: SRC.is_dir())
    @rule()
    def resolve(self):
        for path, entry in contents(SRC).items():
            if "<<<<<<<" in entry.text:
                kept = re.sub(r"(?m)^[<|=>]{7}.*\n", "", entry.text)
                write(SRC, {path: f"{kept}{self.word()}\n"})

    @precondition(lambda self: SRC.is_dir())
    @rule()
    def commit(self):
        self.commits.add(Repo(SRC).commit(message=f"work {next(self.numbers)}"))

    @rule(discard_edits=st.booleans())
    def apply(self, discard_edits):
        self.run(patchkit.apply, discard_edits=discard_edits)

    @rule(into=st.sampled_from([None, "a.txt.patch", "b.txt.patch"]))
    def refresh(self, into):
        self.run(patchkit.refresh, into=into, new=None if into else f"n{next(self.numbers)}")

    @rule(to=st.sampled_from(["v1", "v2", "v3", "v4"]))
    def bump(self, to):
        self.run(patchkit.bump_pin, to=to)

    @precondition(lambda self: (WORK / "bump").exists())
    @rule(action=st.sampled_from(["continue", "skip", "abort"]))
    def go_on(self, action):
        self.run(patchkit.bump_pin, action=action)

    @rule(discard_edits=st.booleans())
    def clean(self, discard_edits):
        self.run(patchkit.clean, discard_edits=discard_edits)

    @invariant()
    def nothing_is_lost(self):
        places = [SRC, Path("p"), *map(Path, self.named)]
        texts = [entry.text for place in places for entry in contents(place).values()]
        texts += [(WORK / name).read_text() for name in ELSEWHERE if (WORK / name).exists()]
        assert {word for word in self.words if not any(word in text for text in texts)} == set()
        objects = {path.parent.name + path.name for place in places for path in place.glob("**/.git/objects/??/*")}
        assert self.commits <= objects


def test_a_user_who_does_anything_in_any_order(tmp_path, monkeypatch):
    monkeypatch.setattr(User, "upstream", upstream_with_history(tmp_path / "upstream"))
    runs = max(settings().max_examples // 6, 1)
    run_state_machine_as_test(User, settings=settings(max_examples=runs, stateful_step_count=20))


def bring_back(text):
    for command in re.findall(r"To bring them back: (.*)", text):
        subprocess.run(command, shell=True, check=True)


@pytest.mark.parametrize("command", ["apply", "clean"])
def test_the_named_command_brings_everything_back(cli, fork, command):
    work = Path("it's a folder")
    cli("apply", recipe(fork, [RULES]), "--work-dir", work)
    edit(work / "src/hello.cpp", "hello", "howdy")
    mine = {"hello.cpp", "new/kernel.cu", ".env"}
    before = contents(write(work / "src", {"new/kernel.cu": "mine\n", ".env": "mine\n"}))
    cli(command, "r.yaml", "--work-dir", work, code=2)
    text = cli(command, "r.yaml", "--work-dir", work, "--discard-edits", "-q").text
    assert not any(contents(work / "src").get(path) == before[path] for path in mine)
    bring_back(text)
    assert all(contents(work / "src")[path] == before[path] for path in mine)


def test_clean_stops_at_a_repository(cli, fork):
    cli("apply", recipe(fork, [RULES]))
    head = Repo(SRC).commit()
    assert "are not saved: .git" in cli("clean", "r.yaml", code=2).text
    bring_back(cli("clean", "r.yaml", "--discard-edits").text)
    assert Repo(SRC).head == head


def test_clean_deletes_what_a_build_made_and_keeps_the_rest(cli, repo):
    need("cmake", "ninja", "cc")
    cmake = "cmake_minimum_required(VERSION 3.14)\nproject(t C)\nconfigure_file(a.c made.c)\n"
    cmake += "add_executable(tool ${CMAKE_BINARY_DIR}/made.c)\nset_target_properties(tool PROPERTIES\n"
    cmake += "RUNTIME_OUTPUT_DIRECTORY bin)\nadd_custom_target(meanwhile ALL touch ${CMAKE_SOURCE_DIR}/kernel.cu)\n"
    repo.commit({"CMakeLists.txt": cmake, "a.c": "int main(void) { return 0; }\n"})
    cli("apply", recipe(repo, extra="build: {variant: cpu}\n"), "--until", "build")
    write(WORK, {"build/cpu/bin/model.gguf": "mine", "dist/notes": "mine", "src/a.c~": "mine"})
    assert "are not saved: kernel.cu" in cli("clean", "r.yaml", code=2).text
    cli("clean", "r.yaml", "--discard-edits")
    kept = {path.partition("/files/")[2] for path in contents(WORK) if path != "set-aside/.gitignore"}
    assert kept == {"build/cpu/bin/model.gguf", "dist/notes", "a.c~", "kernel.cu"}
    cli("apply", "r.yaml", "--until", "patch")


def test_clean_leaves_nothing_where_all_is_its_own(cli, fork):
    cli("apply", recipe(fork, [RULES]))
    cli("clean", "r.yaml")
    assert not WORK.exists()


@pytest.mark.parametrize("then", ["clean", "apply"])
@pytest.mark.parametrize("step", [1, 5])
def test_a_killed_clean_is_not_taken_for_a_users_edits(cli, fork, step, then):
    cli("apply", recipe(fork, [RULES]))
    assert killed_at(step, "clean", "r.yaml", events="os.remove", only="/src/") == -signal.SIGKILL
    cli(then, "r.yaml")
    assert contents(SRC).keys() == (contents(fork.path).keys() if then == "apply" else set())


def test_clean_takes_only_its_own_from_the_cache(cli, fork):
    cli("check", recipe(fork, [RULES]))
    mine = {"git/thesis/chapter.tex": "mine", "sources/list.txt": "mine", "ccache/ccache.conf": "mine"}
    write("cache", mine)
    cli("clean", "--all")
    assert {path: entry.text for path, entry in contents("cache").items()} == mine


def test_a_run_that_waited_reads_the_series_afresh(cli, fork):
    Path("p").mkdir()
    cli("apply", recipe(fork, ["p"]), "--until", "patch")
    with folder_lock(WORK, Recorder()):
        waiting = subprocess.Popen([*PATCHKIT, "apply", "r.yaml"], stdout=subprocess.PIPE, text=True)
        assert any("waiting" in line for line in waiting.stdout)
        shutil.copytree(RULES, "p", dirs_exist_ok=True)
    assert waiting.communicate()[0].count("applies") == 2
    assert waiting.returncode == 0


@pytest.mark.parametrize("state", ["[]", "{", '{"format": 2}', '{"format": 1, "files": {"a": 3}}'])
def test_a_state_of_the_wrong_shape_is_refused(cli, fork, state):
    cli("apply", recipe(fork, [RULES]))
    before = contents(write(WORK, {"patchkit-work.json": state}))
    for command in ("apply", "clean", "bump"):
        assert "patchkit-work.json is damaged, or from a newer" in cli(command, "r.yaml", code=2).text
    assert contents(WORK) == before


def test_an_ascii_locale_is_a_usage_error(fork):
    env = os.environ | {"LC_ALL": "C", "PYTHONUTF8": "0", "PYTHONCOERCECLOCALE": "0"}
    result = subprocess.run([*PATCHKIT, "apply", recipe(fork, extra="name: café\n")], env=env, capture_output=True)
    assert (result.returncode, b"LC_ALL=C.UTF-8" in result.stderr) == (2, True)


@pytest.mark.parametrize("in_actions", ["true", ""])
def test_upstreams_text_cannot_steer_a_terminal(cli, repo, monkeypatch, in_actions):
    monkeypatch.setenv("GITHUB_ACTIONS", in_actions)
    monkeypatch.setattr("click.utils.should_strip_ansi", lambda *arguments: False)  # as on a terminal
    repo.commit({"a.txt": lines("a")})
    write(".", {"p.patch": repo.diff({"a.txt": lines("a", "patched")})})
    write(repo.path, {"a.txt": lines("a", "base \x1b[8mhidden \x1b]0;title\x07 \x9b \u202e")})
    text = cli("patch", repo.path, "p.patch", code=3).text
    assert "hidden" in text
    assert "\x1b[31m" in text
    assert not re.search("\x1b\\[8m|\x1b]|[\x07\x9b\u202e]", text)
