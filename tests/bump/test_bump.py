"""bump as a user runs it."""

import signal
from pathlib import Path

import pytest
from archives import index_with, source, tar
from bumps import ONE, SRC, TWO, project, with_a_conflict
from helpers import RULES, contents, edit, function, killed_at, recipe, serving, write

from patchkit.commands.demo import MAIN_FILE, OWN_CURES
from patchkit.recipe.load import load_recipe


@pytest.fixture
def conflict(repo):
    return with_a_conflict(repo)


def own_cures(fork):
    for path, replacements in OWN_CURES.items():
        for old, new in replacements:
            edit(fork.path / path, old, new)
    return fork.commit()


def copied_rules():
    return write("p", {path.name: path.read_bytes() for path in RULES.iterdir()})


def test_the_turboquant_story(cli, fork):
    before, old = recipe(fork, [copied_rules()]).read_text(), fork.head
    new = own_cures(fork)
    assert cli("bump", "r.yaml", "--json").states == ["retired", "retired"]
    assert Path("r.yaml").read_text() == before.replace(old, new)
    cli("apply", "r.yaml", "--strict")
    assert contents(SRC) == contents(fork.path)


def test_the_turboquant_story_with_both_cures_in_one_plain_diff(cli, fork):
    cli("patch", fork.path, RULES)
    recipe(fork, [write("p", {"both.patch": fork.diff()})])
    own_cures(fork)
    outcome = cli("bump", "r.yaml", "--json")
    assert outcome.states == ["carried"]
    assert "probably unneeded: upstream now maps or guards cudaEventCreate, cudaMemcpy3DPeerAsync" in outcome.text
    cli("apply", "r.yaml", "--strict")
    assert "cudaEventCreateWithFlags(&event" in (SRC / MAIN_FILE).read_text()


def test_retired_patches_that_are_not_the_projects_own_only_leave_its_series(cli, fork):
    recipe(fork, [RULES, copied_rules() / "0002-event-create-with-flags.yaml"])
    recipe(fork, ["p"], name="sibling.yaml")
    own_cures(fork)
    warnings = cli("bump", "r.yaml", "--json").json["warnings"]
    assert ["outside the recipe's project" in warnings[0], "also used by sibling.yaml" in warnings[2]] == [True, True]
    assert len(list(Path("p").iterdir())) == len(list(RULES.iterdir())) == 2
    assert load_recipe("r.yaml").patches == ()
    assert cli("check", "sibling.yaml", "--json").states == ["applies", "applies"]


def test_a_shared_diff_that_needs_rewriting_is_refused(cli, repo):
    repo.commit({"a.c": ONE})
    recipe(repo, [repo.series("p", {"a.c": function("one", "2")})])
    recipe(repo, ["p"], name="sibling.yaml")
    repo.commit({"a.c": ONE.replace("check(", "verify(")})
    before = project()
    assert "Copy it" in cli("bump", "r.yaml", code=2).text
    assert project() == before
    cli("apply", "r.yaml")


@pytest.mark.parametrize(
    ("listed", "left"),
    [
        ("[p/a.patch, p/b.patch]", "[p/b.patch]"),
        ("[p/b.patch, p/a.patch] # c", "[p/b.patch] # c"),
        ("\n  - p/a.patch # gone\n  - 'p/b.patch'", "\n  - 'p/b.patch'"),
    ],
)
def test_a_retired_patch_takes_its_entry_along(cli, repo, listed, left):
    old = repo.commit({"a": "a\n", "b": "b\n"})
    write("p", {"a.patch": repo.diff({"a": "A\n"}), "b.patch": repo.diff({"b": "B\n"})})
    text = f'# é\npatchkit: 1\nsource: {{git: upstream, pin: "{old}"}}\npatches: {listed}\n'.replace("\n", "\r\n")
    untouched = contents(write(".", {"r.yaml": text.encode("utf-16")}) / "p")["b.patch"]
    new = repo.commit({"a": "A\n"})
    assert cli("bump", "r.yaml", "--json").json["pin"] == new
    assert Path("r.yaml").read_bytes() == text.replace(old, new).replace(
        listed.replace("\n", "\r\n"), left.replace("\n", "\r\n")
    ).encode("utf-16")
    assert contents("p") == {"b.patch": untouched}


def test_resolve_and_continue(cli, repo, conflict):
    assert cli("bump", "r.yaml", "--json", code=3).states == ["carried", "conflict", "carried"]
    assert project() == conflict
    for command in (["apply"], ["refresh", "--new", "x"], ["bump"]):
        assert "in progress" in cli(*command, "r.yaml", code=2).text
    markers = "<<<<<<< upstream -- upstream changed the same lines\n    total *= scale(3);\n"
    markers += "||||||| base\n    total *= scale(1);\n"
    markers += "=======\n    total *= scale(2);\n>>>>>>> patch\n"
    assert "still has conflict markers" in cli("bump", "r.yaml", "--continue", code=3).text
    edit(SRC / "a.c", markers, "    total *= scale(6);\n")
    assert cli("bump", "r.yaml", "--continue", "--json").states == ["carried", "merged", "carried"]
    cli("apply", "r.yaml", "--strict")
    assert (SRC / "a.c").read_text() == function("one", "6") + function("two", "2")
    done = project()
    cli("bump", "r.yaml")
    assert project() == done


def test_skip(cli, conflict):
    cli("bump", "r.yaml", code=3)
    assert cli("bump", "r.yaml", "--skip", "--json").states == ["carried", "retired", "carried"]
    assert cli("apply", "r.yaml", "--json").states == ["applies", "applies"]


def test_abort(cli, conflict):
    cli("apply", "r.yaml")
    tree = contents(SRC)
    cli("bump", "r.yaml", code=3)
    cli("bump", "r.yaml", "--abort")
    assert (project(), contents(SRC)) == (conflict, tree)
    assert "no bump is in progress" in cli("bump", "r.yaml", "--continue", code=2).text


def test_a_dry_run_and_its_summary(cli, conflict):
    assert cli("bump", "r.yaml", "--dry-run", "--json", "--summary", "s.md", code=3).states[1] == "conflict"
    assert project() == conflict
    assert not Path(".patchkit").exists()
    outside, inside, _ = Path("s.md").read_text().split("```")
    assert "| 0002-step-2.patch | conflict |" in outside
    assert "Scale by <b>three</b> @someone #12" in inside


def test_unsaved_edits_stop_a_bump(cli, conflict):
    cli("apply", "r.yaml")
    edit(SRC / "b.c", "check", "mine")
    assert "refresh" in cli("bump", "r.yaml", code=2).text
    assert "mine" in (SRC / "b.c").read_text()


def test_strict_stops_at_a_merge(cli, repo):
    repo.commit({"a.c": ONE})
    recipe(repo, [repo.series("p", {"a.c": function("one", "2")})])
    repo.commit({"a.c": ONE.replace("check(", "verify(")})
    assert cli("bump", "r.yaml", "--strict", "--json", code=3).states == ["conflict"]
    cli("bump", "r.yaml", "--continue")
    assert (SRC / "a.c").read_text() == function("one", "2").replace("check(", "verify(")


def test_a_stale_rule_is_corrected_in_its_file_and_new_faults_are_shown(cli, fork):
    recipe(fork, [copied_rules()])
    edit(fork.path / MAIN_FILE, "device_event_new", "event_new")
    edit(fork.path / MAIN_FILE, "    return event;", "    cudaDeviceReset();\n    return event;")
    fork.commit()
    assert "Correct the rule" in cli("bump", "r.yaml", code=3).text
    edit("p/0002-event-create-with-flags.yaml", "device_event_new", "event_new")
    rules = contents("p")
    outcome = cli("bump", "r.yaml", "--continue", "--json")
    assert (outcome.states, outcome.errors) == (["carried", "carried"], {("unmapped-symbol", "cudaDeviceReset")})
    assert contents("p") == rules


@pytest.mark.parametrize("action", ["--continue", "--abort"])
@pytest.mark.parametrize("step", [2, 3, 4, 5, 6])
def test_a_killed_bump(cli, repo, step, action):
    repo.commit({"a.c": ONE})
    recipe(repo, [repo.series("p", {"a.c": function("one", "2")})])
    new = repo.commit({"a.c": "// top\n" + ONE})
    cli("apply", "r.yaml", "--ref", new, "--work-dir", "warm")
    cli("apply", "r.yaml")
    assert killed_at(step, "bump", "r.yaml", "--to", new) == -signal.SIGKILL
    cli("bump", "r.yaml", action)
    pin = cli("apply", "r.yaml", "--strict", "--json").json["pin"]
    assert pin == new or action == "--abort"
    assert ("@@ -5,7" in next(Path("p").iterdir()).read_text()) == (pin == new)


def test_from_an_older_pin_and_to_unrelated_history(cli, repo):
    old = repo.commit({"a.c": ONE})
    repo.series("p", {"a.c": function("one", "2")})
    repo.git("checkout", "-q", "--orphan", "other")
    repo.commit({"a.c": ONE.replace("check(", "verify(")})
    recipe(repo, ["p"])
    assert "--from" in cli("bump", "r.yaml", "--to", repo.commit({"b": ""}), code=3).text
    assert cli("bump", "r.yaml", "--from", old, "--to", "other", "--json").states == ["merged"]
    assert cli("bump", "r.yaml", "--to", old, "--json").states == ["merged"]
    cli("apply", "r.yaml", "--strict")


def test_patches_whose_conditions_exclude_each_other(cli, repo):
    repo.commit({"a.c": ONE})
    texts = {
        f"{n}.patch": f"When: rocm {w}\n\n".encode() + repo.diff({"a.c": function("one", n)})
        for n, w in (("6", "<7"), ("7", ">=7"))
    }
    recipe(repo, [write("p", texts)])
    repo.commit({"a.c": ONE.replace("check(", "verify(")})
    assert cli("bump", "r.yaml", "--json").states == ["merged", "merged"]
    assert cli("apply", "r.yaml", "--rocm", "7.1", "--json").states == ["skipped", "applies"]


def test_pypi_and_archives(cli, repo):
    repo.commit({"a.c": ONE, "b": ""})
    repo.series("p", {"a.c": function("one", "2")})
    digests = index_with(
        "index",
        {v: {"a.c": (top + ONE).encode(), "b": b""} for v, top in (("1.9", ""), ("1.10", "// top\n"), ("2.0rc1", "x"))},
    )
    with serving("index") as (address, _):
        cli("init", "pypi:toy==1.9", "--source", f"http://{address}", "--patches", "p", "-o", "r.yaml")
        cli("bump", "r.yaml", "--source", f"http://{address}")
    assert (load_recipe("r.yaml").source.pin, load_recipe("r.yaml").source.sha256) == ("1.10", digests["1.10"])
    write(
        ".",
        {"r.yaml": source(archive="index/toy/toy-1.10.tar.gz", sha256=digests["1.10"]).read_text() + "patches: [p]\n"},
    )
    digest = tar("next.tgz", {"a.c": (TWO + ONE).encode()})
    cli("bump", "r.yaml", code=2)
    cli("bump", "r.yaml", "--to", "next.tgz")
    assert f"  archive: next.tgz\n  sha256: {digest}\n" in Path("r.yaml").read_text()
    cli("apply", "r.yaml")
    assert (SRC / "a.c").read_text() == TWO + function("one", "2")


def test_skip_drops_one_mail_of_a_file(cli, conflict):
    mails = b"".join(path.read_bytes() for path in sorted(Path("p").iterdir()))
    edit(write(".", {"all.patch": mails}) / "r.yaml", "- p\n", "- all.patch\n")
    cli("bump", "r.yaml", code=3)
    cli("bump", "r.yaml", "--skip")
    assert [f"step {number}" in Path("all.patch").read_text() for number in (1, 2, 3)] == [True, False, True]
    cli("apply", "r.yaml", "--strict")
