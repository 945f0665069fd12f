"""A busy server or a dropped connection is tried again, a bounded number of times."""

import functools
import http.server
import threading
import time
from contextlib import contextmanager
from pathlib import Path

import pytest
from archives import SRC, source, tar
from helpers import contents, write

from patchkit.recipe.arguments import without_login
from patchkit.source import retries

KINDS = ["archive", "pypi", "git"]


@pytest.fixture
def waits(monkeypatch):
    """The waits that were asked for. None is sat out."""
    asked = []
    sleep = time.sleep
    monkeypatch.setattr(time, "sleep", lambda seconds: asked.append(seconds) if seconds > 0.2 else sleep(seconds))
    return asked


@contextmanager
def failing_server(failures, retry_after=None):
    """Serves the current folder, but first uses `failures` up: statuses, "drop", or "cut" for half a body."""

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            if not failures:
                return super().do_GET()
            failure = failures.pop(0)
            if failure == "drop":
                return None
            self.send_response(200 if failure == "cut" else failure)
            self.send_header("Content-Type", "text/html")
            if failure == "cut":
                self.send_header("Content-Length", "100")
            if retry_after:
                self.send_header("Retry-After", retry_after)
            self.end_headers()
            return self.wfile.write(b"half")

        def log_message(self, *arguments):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=Path.cwd()))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_port}"
    finally:
        server.shutdown()
        server.server_close()


@pytest.fixture
def served(repo):
    """Writes a recipe for a source with the file `f`, and gives the arguments that fetch it from `host`."""

    def arguments(kind, host):
        if kind == "git":
            pin = repo.commit({"f": "one"})
            repo.git("tag", "v1", pin)
            repo.git("update-server-info")
            return [source(git=f"http://{host}/upstream/.git", pin="v1")]
        digest = tar("toy/toy-1.tar.gz", {"toy-1/f": b"one"})
        if kind == "archive":
            return [source(archive=f"http://{host}/toy/toy-1.tar.gz", sha256=digest)]
        write("toy", {"index.html": '<a href="toy-1.tar.gz">toy-1.tar.gz</a>'})
        return [source(pypi="toy", pin="1", sha256=digest), "--source", f"http://{host}"]

    return arguments


@pytest.mark.parametrize("failures", [[429, 500, 503], ["drop", "drop"], ["cut", "cut"]], ids=str)
@pytest.mark.parametrize("kind", KINDS)
def test_a_passing_failure_is_outlasted(cli, served, waits, kind, failures):
    left = list(failures)
    with failing_server(left) as host:
        cli("apply", *served(kind, host))
    assert (SRC / "f").read_text() == "one"
    assert not left


@pytest.mark.parametrize("kind", KINDS)
def test_the_attempts_are_bounded_and_mind_retry_after(cli, served, waits, kind):
    left = [503] * 20
    with failing_server(left, retry_after="17") as host:
        assert "Try again later" in cli("check", *served(kind, host), code=4).text
    assert len(left) == 20 - 1 - retries.RETRIES
    assert waits == [17] * retries.RETRIES


@pytest.mark.parametrize("kind", KINDS)
def test_an_hour_is_not_waited_out(cli, served, waits, kind):
    with failing_server([429], retry_after="3600") as host:
        assert "asks to wait 3600 s" in cli("check", *served(kind, host), code=4).text
    assert not waits


@pytest.mark.parametrize("kind", ["archive", "git"])
def test_a_malformed_retry_after_and_a_refusal(cli, served, waits, kind):
    left = [503, 404, 404]
    with failing_server(left, retry_after="soon") as host:
        assert "Check the address" in cli("check", *served(kind, host), code=4).text
    assert left == [404]


@pytest.mark.parametrize("kind", KINDS)
def test_a_login_reaches_no_file_of_the_cache(cli, served, monkeypatch, kind):
    write(".", {"gitconfig": "[core]\nlogAllRefUpdates = always\n"})
    monkeypatch.setenv("GIT_CONFIG_GLOBAL", str(Path("gitconfig").absolute()))
    with failing_server([]) as host:
        cli("check", *served(kind, f"me:hunter2@{host}"))
    files = contents("cache")
    assert files
    assert [path for path, entry in files.items() if b"hunter2" in entry.data] == []


@pytest.mark.parametrize(
    ("given", "written"),
    [
        ("https://me:p@ss@host/a.git", "https://host/a.git"),
        ("https://TOKEN@host/a.git", "https://host/a.git"),
        ("https://host/a.tgz?private_token=x", "https://host/a.tgz"),
        ("https://host/a.tgz?sha=v1&X-Amz-Signature=x&n=2#top", "https://host/a.tgz?sha=v1&n=2#top"),
        ("https://host/@scope/a.tgz", "https://host/@scope/a.tgz"),
        ("ssh://git:x@host/a", "ssh://git@host/a"),
        ("git@host:a/b.git", "git@host:a/b.git"),
        ("/home/me@work/a?key=b", "/home/me@work/a?key=b"),
    ],
)
def test_an_address_without_its_login(given, written):
    assert without_login(given) == written
