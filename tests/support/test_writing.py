"""All or nothing: kills, full disks and concurrent runs lose nothing."""

import os
import resource
import signal
import subprocess
from pathlib import Path

import pytest
from helpers import PATCHKIT, RULES, contents, edit, killed_at, need, recipe, write

from patchkit.commands.demo import MAIN_FILE


@pytest.fixture
def change(repo):
    repo.commit({"a": "a\n", "b": "b\n", "d/gone": "x\n"})
    files = {"a": "A\n", "b": "B" * 5000 + "\n", "d/gone": None, "e/new": "n\n"}
    write(".", {"p.patch": repo.diff(files)})
    return contents(repo.path), contents(write("goal", {name: text for name, text in files.items() if text}))


@pytest.mark.parametrize("step", range(5))
def test_the_next_run_repairs_a_kill(cli, repo, change, step):
    assert killed_at(step, "patch", repo.path, "p.patch") == -signal.SIGKILL
    cli("patch", repo.path, "p.patch", "--check", "--strict")
    assert contents(repo.path) == change[0]
    cli("patch", repo.path, "p.patch")
    assert contents(repo.path) == change[1]


def test_recovery_does_not_overwrite_an_edit_made_after_the_kill(cli, repo, change):
    killed_at(3, "patch", repo.path, "p.patch")
    write(repo.path, {"a": "mine\n"})
    assert "was edited after" in cli("patch", repo.path, "p.patch", code=2).text
    assert (repo.path / "a").read_text() == "mine\n"


@pytest.mark.parametrize("plan", ["{", '{"format": 2, "files": []}', '{"format": 1, "files": [3]}'])
def test_a_journal_that_cannot_be_read_keeps_its_backups(cli, repo, change, plan):
    killed_at(3, "patch", repo.path, "p.patch")
    journal = write(repo.path / ".patchkit-journal", {"plan": plan})
    assert "damaged, or from a newer" in cli("patch", repo.path, "p.patch", code=2).text
    assert list(journal.glob("old-*"))


def test_a_write_that_the_system_refuses_leaves_the_old_tree(repo, change):
    def limit():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1000, 1000))

    assert (
        subprocess.run([*PATCHKIT, "patch", repo.path, "p.patch"], preexec_fn=limit, capture_output=True).returncode
        == 8
    )
    assert contents(repo.path) == change[0]


def test_a_full_disk_leaves_the_old_tree(repo, change):
    need("bwrap")
    script = 'cp -r upstream/* small; cat /dev/zero > small/fill; "$@"; echo "exit $?"\n'
    script += "rm small/fill; diff -r -x .git small upstream"
    Path("small").mkdir()
    mount = ["bwrap", "--dev-bind", "/", "/", "--size", "100000", "--tmpfs", Path("small").absolute()]
    result = subprocess.run(
        [*mount, "sh", "-c", script, "sh", *PATCHKIT, "patch", "small", "p.patch"], capture_output=True, text=True
    )
    assert "exit 8" in result.stdout
    assert "error: No space left on device" in result.stderr
    assert result.returncode == 0


def test_a_planted_journal_cannot_reach_outside(cli, repo, change):
    plan = '{"format": 1, "files": [["../outside", null]]}'
    write(repo.path, {".patchkit-journal/plan": plan, ".patchkit-journal/old-0": "x"})
    assert "outside the tree" in cli("patch", repo.path, "p.patch", code=2).text
    assert not Path("outside").exists()


def test_permissions_are_kept(cli, repo, change):
    (repo.path / "a").chmod(0o640)
    cli("patch", repo.path, "p.patch")
    assert (repo.path / "a").stat().st_mode & 0o777 == 0o640


def test_the_owner_is_kept(cli, repo, change):
    if os.geteuid() != 0:
        pytest.skip("only root can give a file away")
    os.chown(repo.path / "a", 1234, 4321)
    cli("patch", repo.path, "p.patch")
    status = (repo.path / "a").stat()
    assert (status.st_uid, status.st_gid) == (1234, 4321)


def test_runs_on_one_work_folder_take_turns(fork):
    command = [*PATCHKIT, "apply", recipe(fork, [RULES])]
    runs = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    outputs = [run.communicate()[0] for run in runs]
    assert [run.returncode for run in runs] == [0, 0, 0]
    assert sum("files written" in output for output in outputs) == 1


SRC = Path(".patchkit/r/src")


def test_apply_rewrites_only_what_changes(cli, fork):
    cli("apply", recipe(fork, [RULES]))
    times = {path: (SRC / path).stat().st_mtime_ns for path in contents(SRC)}
    cli("apply", recipe(fork), "--until", "patch")
    assert [path for path in times if (SRC / path).stat().st_mtime_ns != times[path]] == [MAIN_FILE]
    assert contents(SRC) == contents(fork.path)


@pytest.mark.parametrize("step", [1, 3, 6])
def test_a_killed_apply_is_not_taken_for_a_users_edit(cli, fork, step):
    cli("check", recipe(fork, [RULES]))
    assert killed_at(step, "apply", "r.yaml") == -signal.SIGKILL
    cli("apply", recipe(fork), "--until", "patch")
    assert contents(SRC) == contents(fork.path)


def test_a_users_edits_are_kept(cli, fork):
    cli("apply", recipe(fork, [RULES]))
    write(SRC, {"extra.cu": "int x;\n"})
    assert "extra.cu" in cli("apply", "r.yaml", "--json").json["warnings"][0]
    edit(SRC / "hello.cpp", "hello", "howdy")
    assert "hello.cpp" in cli("apply", "r.yaml", code=2).text
    assert "howdy" in (SRC / "hello.cpp").read_text()
    cli("clean", "r.yaml", code=2)
    cli("apply", "r.yaml", "--discard-edits")
    assert contents(SRC).keys() == contents(fork.path).keys()
    assert "howdy" not in (SRC / "hello.cpp").read_text()


def test_a_folder_that_is_not_ours_is_never_cleared(cli, fork):
    before = contents(write("mine", {"src/thesis.txt": "years of work"}))
    assert "did not create" in cli("apply", recipe(fork), "--work-dir", "mine", code=2).text
    cli("clean", "--work-dir", "mine", code=2)
    assert contents("mine") == before


def test_check_writes_nothing(cli, fork):
    assert cli("check", recipe(fork, [RULES]), "--json").states == ["applies", "applies"]
    assert not Path(".patchkit").exists()


def test_export_is_deterministic_and_fits_git_patch_and_quilt(cli, fork):
    need("patch", "quilt")
    write(".", {"more.patch": fork.diff({"new file.txt": "x\n", "hello.cpp": None})})
    cli("apply", recipe(fork, [RULES, "more.patch"]))
    for folder in ("out", "again", "again"):
        cli("export", "r.yaml", "-o", folder)
    assert contents("out") == contents("again")
    assert "Needed-While: unmapped: cudaEventCreate" in Path("out/0002-event-create-with-flags.patch").read_text()
    loop = 'for p in ../out/*.patch; do %s < "$p"; done'
    for script in (loop % "git apply", loop % "patch -p1", "QUILT_PATCHES=../out quilt --quiltrc=- push -a; rm -r .pc"):
        subprocess.run(["sh", "-ec", script], cwd=fork.path, check=True)
        assert contents(fork.path) == contents(SRC)
        cli("patch", fork.path, "out", "--reverse")
        assert fork.git("status", "--porcelain") == ""
    assert "no export wrote" in cli("export", "r.yaml", "-o", write("theirs", {"x.patch": "mine"}), code=2).text
