"""What a bump learns from upstream's log and from the compiler, and what a nightly run reports."""

from pathlib import Path

import pytest
from bumps import ONE, SRC, TWO, project
from helpers import RULES, edit, function, need, recipe, write

from patchkit.commands.demo import MAIN_FILE
from patchkit.source.history import compare_url

SUBJECT = "Scale by two (#12)"


def backport(repo, files, subject=SUBJECT):
    """A patch of `files`. Upstream has a commit of that subject, and has since edited its line again."""
    base = repo.commit({"a.c": ONE + TWO})
    repo.commit(files, subject)
    repo.git("format-patch", "-q", "-1", "--zero-commit", "-o", Path("p").absolute())
    repo.git("reset", "-q", "--hard", base)
    recipe(repo, ["p"])
    repo.commit({"a.c": function("one", "2") + TWO}, SUBJECT)
    repo.commit({"a.c": function("one", "3") + TWO})


def test_a_backport_is_retired(cli, repo):
    backport(repo, {"a.c": function("one", "2") + TWO}, "scale by two")
    (patch,) = cli("bump", "r.yaml", "--json").json["patches"]
    assert (patch["state"], SUBJECT in patch["message"]) == ("retired", True)


def test_what_a_backport_adds_to_its_commit_is_kept(cli, repo):
    backport(repo, {"a.c": function("one", "2") + function("two", "9")})
    assert cli("bump", "r.yaml", "--json").states == ["merged"]
    cli("apply", "r.yaml", "--strict")
    assert (SRC / "a.c").read_text() == function("one", "3") + function("two", "9")


def test_a_subject_alone_is_no_evidence(cli, repo):
    backport(repo, {"a.c": function("one", "7") + TWO})
    assert "it differs from upstream's" in cli("bump", "r.yaml", "--dry-run", code=3).text


def test_a_reverted_commit_retires_nothing(cli, repo):
    backport(repo, {"a.c": function("one", "2") + TWO})
    repo.commit({"a.c": function("one", "4") + TWO}, f'Revert "{SUBJECT}"')
    assert cli("bump", "r.yaml", "--dry-run", "--json", code=3).states == ["conflict"]


def test_a_night_with_nothing_to_do_reports_true_states(cli, repo):
    repo.commit({"a.c": ONE})
    recipe(repo, [repo.series("p", {"a.c": function("one", "2")})])
    before = project()
    assert cli("bump", "r.yaml", "--json").states == ["applies"]
    assert project() == before
    edit("p/0001-step-1.patch", "-    total *= scale(1)", "-    never_there(1)")
    assert cli("bump", "r.yaml", "--json", code=3).states == ["stale"]
    assert not Path(".patchkit/r/bump").exists()


def test_the_summary_lists_commits_and_tells_new_findings_from_old(cli, fork):
    write(".", {"r.yaml": "patchkit: 1\nsource: {git: 'https://github.com/o/fork.git', pin: " + fork.head + "}\n"})
    old = fork.head
    edit(fork.path / MAIN_FILE, "    return event;", "    cudaDeviceReset();\n    return event;")
    new = fork.commit(message="Reset the device (#7)")
    outcome = cli("bump", "r.yaml", "--source", fork.path, "--json", "--summary", "s.md")
    assert {found["symbol"] for found in outcome.json["findings"] if found["is_new"]} == {"cudaDeviceReset"}
    assert f"{fork.path}, from {old}" in outcome.text
    head, new_ones, old_ones, commits = Path("s.md").read_text().split("\n### ")
    assert f"(https://github.com/o/fork/compare/{old}...{new})" in head
    assert ["cudaDeviceReset" in new_ones, "cudaDeviceReset" in old_ones] == [True, False]
    assert "cudaEventCreate" in old_ones
    assert f"- {new[:9]} Reset the device (#&#8203;7)" in commits


@pytest.mark.parametrize(
    ("location", "expected"),
    [
        ("git@github.com:o/r.git", "https://github.com/o/r/compare/a...b"),
        ("https://me:secret@gitlab.com/o/sub/r/", "https://gitlab.com/o/sub/r/-/compare/a...b"),
        ("https://github.com/o/r)[x](y", None),
        ("https://example.invalid/o/r", None),
    ],
)
def test_compare_links(location, expected):
    assert compare_url(location, "a", "b") == expected


def test_fix_adds_cures_for_new_faults(cli, fork):
    recipe(fork, [write("p", {path.name: path.read_bytes() for path in RULES.iterdir()})])
    edit(fork.path / MAIN_FILE, "    return event;", "    cudaDeviceSynchronize();\n    return event;")
    fork.commit()
    outcome = cli("bump", "r.yaml", "--fix", "--json")
    assert (outcome.states, outcome.errors) == (["carried", "carried", "applies"], set())
    cli("scan", "r.yaml")


def test_a_bundled_recipe_points_to_init_before_any_work(cli):
    assert "patchkit init turboquant-rocm" in cli("bump", "turboquant-rocm", "--offline", code=2).text
    assert not Path(".patchkit").exists()


def test_merged_files_go_through_the_compiler(cli, repo):
    need("cmake", "ninja", "cc")
    cmake = "cmake_minimum_required(VERSION 3.14)\nproject(t C)\nadd_executable(tool a.c)\n"
    cmake += "set_target_properties(tool PROPERTIES RUNTIME_OUTPUT_DIRECTORY bin)\n"
    main = '#include "a.h"\nint main(void) {\n    int n = %s;\n%s    return n;\n}\n'
    repo.commit({"CMakeLists.txt": cmake, "a.h": "enum { OLD };\n", "a.c": main % (1, "")})
    recipe(repo, [repo.series("p", {"a.c": main % (1, "    n += OLD;\n")})], "build: {variant: cpu}\n")

    repo.commit({"a.c": main % (2, "")})
    assert cli("bump", "r.yaml", "--json").check("merged files compile")["status"] == "skipped"
    cli("apply", "r.yaml", "--until", "build")
    repo.commit({"a.c": main % (3, "")})
    assert cli("bump", "r.yaml", "--json").check("merged files compile")["status"] == "passed"

    before = project()
    repo.commit({"a.c": main % (4, ""), "a.h": "enum { NEW };\n"})
    outcome = cli("bump", "r.yaml", "--json", code=3)
    assert (outcome.states, outcome.check("merged files compile")["status"]) == (["conflict"], "failed")
    assert project() == before
    edit(SRC / "a.c", "OLD", "NEW")
    assert cli("bump", "r.yaml", "--continue", "--json").check("merged files compile")["status"] == "passed"
