import functools
import http.server
import os
import shutil
import subprocess
import sys
import threading
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import pytest

from patchkit.support.trees import Folder

CHECKOUT = Path(__file__).parent.parent
RULES = CHECKOUT / "patches/turboquant"
PATCHKIT = [sys.executable, "-m", "patchkit"]
_GIT_ENV = {"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"}
_IDENTITY = [
    "-c",
    "user.name=patchkit tests",
    "-c",
    "user.email=tests@patchkit.invalid",
    "-c",
    "protocol.file.allow=always",
]


def missing(what):
    (pytest.fail if os.environ.get("CI") else pytest.skip)(f"missing: {what}")


# Runs patchkit, and kills it for real at the Nth rename or removal of a path that holds some text.
_KILLED = """
import os, sys
from patchkit.cli.main import main
left, events, only = int(sys.argv.pop(1)), sys.argv.pop(1).split(), sys.argv.pop(1)
def count(event, arguments):
    global left
    if event in events and only in str(arguments[0]) and "__pycache__" not in str(arguments[0]):
        left -= 1
        if left < 0:
            os.kill(os.getpid(), 9)
sys.addaudithook(count)
main()
"""


def killed_at(step, *arguments, events="os.rename", only=""):
    command = [sys.executable, "-c", _KILLED, str(step), events, only, *map(str, arguments)]
    return subprocess.run(command, capture_output=True).returncode


def need(*tools):
    for tool in tools:
        if not shutil.which(tool):
            missing(tool)


@dataclass
class Outcome:
    text: str
    json: dict

    @property
    def states(self):
        return [patch["state"] for patch in self.json["patches"]]

    @property
    def errors(self):
        return {(found["kind"], found["symbol"]) for found in self.json["findings"] if found["severity"] == "error"}

    def check(self, name):
        return next(check for check in self.json["checks"] if check["name"] == name)


def write(root, files):
    """None deletes."""
    for name, content in files.items():
        path = Path(root, name)
        if content is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_bytes(content.encode() if isinstance(content, str) else content)
    return Path(root)


def edit(path, old, new, count=1):
    data = Path(path).read_bytes()
    assert old.encode() in data, f"{old!r} is not in {path}"
    Path(path).write_bytes(data.replace(old.encode(), new.encode(), count))


def contents(root):
    tree = Folder(Path(root))
    return {path: tree.get(path) for path in tree.paths()}


class Repo:
    def __init__(self, path):
        self.path = Path(path).absolute()
        self.path.mkdir(parents=True, exist_ok=True)
        self.git("init", "-q", "-b", "main")

    def raw(self, *arguments, check=True):
        env = {name: value for name, value in os.environ.items() if not name.startswith("GIT_")} | _GIT_ENV
        result = subprocess.run(["git", *_IDENTITY, *map(str, arguments)], cwd=self.path, env=env, capture_output=True)
        assert result.returncode == 0 or not check, result.stderr.decode()
        return result.stdout

    def git(self, *arguments):
        return self.raw(*arguments).decode().strip()

    @property
    def head(self):
        return self.git("rev-parse", "HEAD")

    def commit(self, files=None, message="change"):
        write(self.path, files or {})
        self.git("add", "-Af")
        self.git("commit", "-q", "--allow-empty", "-m", message)
        return self.head

    def diff(self, files=None, *options):
        """The diff of these changes, and of any made before. The work tree is then put back."""
        write(self.path, files or {})
        self.git("add", "-Af")
        text = self.raw("diff", "--cached", "--binary", *options)
        self.git("reset", "-q", "--hard")
        return text

    def series(self, folder, *steps):
        """A mail in `folder` for each set of changes. The branch is then put back."""
        base = self.head
        for number, files in enumerate(steps, 1):
            self.commit(files, f"step {number}\n\nWhy step {number} is needed.\n\nUpstream-Status: Pending")
        self.git("format-patch", "-q", "-o", Path(folder).absolute(), base)
        self.git("reset", "-q", "--hard", base)
        return Path(folder)


def recipe(repo, patches=(), extra="", pin=None, name="r.yaml"):
    listed = "".join(f"  - {path}\n" for path in patches)
    source = f"source:\n  git: {repo.path}\n  pin: {pin or repo.head}  # the base\n  track: main\n"
    return write(".", {name: f"# A comment.\npatchkit: 1\n{source}patches:\n{listed}{extra}"}) / name


def function(name, value="1", parameters="int n"):
    """Functions that differ only in their first line, with bodies longer than a hunk's context."""
    return (
        f"static int {name}({parameters}) {{\n    int total = 0;\n    prepare(n);\n    lock_queue();\n"
        f"    total += measure(n);\n    check(total);\n    total *= scale({value});\n    flush_queue();\n"
        "    unlock_queue();\n    release(n);\n    log_value(total);\n    return total;\n}\n\n"
    )


@contextmanager
def serving(folder, status=None):
    """A web server on loopback. Yields its address, and the list of the paths that it was asked for."""
    asked = []

    class Handler(http.server.SimpleHTTPRequestHandler):
        def do_GET(self):
            asked.append(self.path)
            if status:
                self.send_response(status)
                self.send_header("WWW-Authenticate", 'Basic realm="x"')
                self.end_headers()
            else:
                super().do_GET()

        def log_message(self, *arguments):
            pass

    server = http.server.ThreadingHTTPServer(("127.0.0.1", 0), functools.partial(Handler, directory=str(folder)))
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    try:
        yield f"127.0.0.1:{server.server_port}", asked
    finally:
        server.shutdown()
        server.server_close()
