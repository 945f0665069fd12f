"""git's own merge of one file."""

from patchkit.merge.git_merge import git_merge


def test_what_git_says_is_no_part_of_the_result(monkeypatch):
    monkeypatch.setenv("GIT_TRACE", "1")
    assert git_merge(b"a\nb\nc\xff\n", b"A\nb\nc\xff\n", b"a\nb\nC\xff\n") == b"A\nb\nC\xff\n"
