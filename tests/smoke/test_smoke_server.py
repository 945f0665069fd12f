"""The check of llama-server."""

import socket
from pathlib import Path

import pytest
from smoke_helpers import without_library_checks, wrap


@pytest.fixture
def server(conda_bin, monkeypatch):
    """A folder with nothing but the real server, behind a script."""
    without_library_checks(monkeypatch)
    return lambda body='exec REAL "$@"': wrap(conda_bin, ["server"], server=body)


def test_it_gives_tokens_on_loopback_and_is_stopped(cli, server, monkeypatch, tmp_path):
    monkeypatch.setenv("http_proxy", "http://127.0.0.1:9")
    outcome = cli("smoke", server(f'echo "$@" > {tmp_path}/arguments; exec REAL "$@"'), "--json")
    assert outcome.check("server")["status"] == "passed"
    assert outcome.check("reference model")["status"] == outcome.check("GPU execution")["status"] == "skipped"
    words = Path("arguments").read_text().split()
    assert words[words.index("--host") + 1] == "127.0.0.1"
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", int(words[words.index("--port") + 1])))


@pytest.mark.parametrize(
    ("body", "seconds", "said"),
    [
        ("kill -SEGV $$", 300, "killed by SIGSEGV"),
        ('exec REAL "$@" -m absent.gguf', 300, "exited with 1"),
        ('exec REAL "$@" --api-key secret', 300, "HTTP 401"),
        ("exec sleep 600", 3, "hung"),
    ],
)
def test_a_broken_server_fails(cli, server, body, seconds, said):
    assert said in cli("smoke", server(body), "--timeout", seconds, "--json", code=7).check("server")["detail"]
