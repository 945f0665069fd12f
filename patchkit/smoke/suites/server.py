"""Starts llama-server on loopback, and gets tokens from it."""

import http.client
import json
import socket
import subprocess
import time
from http import HTTPStatus
from pathlib import Path
from typing import Any

from patchkit.results import CheckKind, Status
from patchkit.smoke.binaries import Binaries, tool_failed
from patchkit.smoke.gpus import Gpu
from patchkit.smoke.llama.logs import device_in, require_full_offload, why_no_device
from patchkit.smoke.llama.model import NARROW, write_model
from patchkit.smoke.llama.tools import Usage, read_usage
from patchkit.smoke.programs import SERVER
from patchkit.smoke.suites.protocol import Subject
from patchkit.smoke.verdicts import Failed
from patchkit.support import process

_LOOPBACK = "127.0.0.1"
_TOKENS = 8
_ANSWERED = f"generated {_TOKENS} tokens for a request over loopback"
_LONGEST_QUOTE = 200
_POLL_SECONDS = 0.05
_COMPLETION = {
    "prompt": "ka to ri",
    "n_predict": _TOKENS,
    "temperature": 0,
    # The model is random, and its vocabulary is bytes. Servers refuse to send text that is not UTF-8.
    # With more letters than tokens, the model cannot stop early either.
    "grammar": "root ::= " + " ".join("[a-z]" for _ in range(2 * _TOKENS)),
}


class ServerSuite:
    def __init__(self, subject: Subject) -> None:
        self._subject = subject
        self._tool = subject.binaries.folder / SERVER
        self._model = subject.binaries.scratch / "served.gguf"
        self._usage: Usage | None = None
        """Set once it has answered on the CPU."""

    def check_cpu(self) -> None:
        if not self._tool.is_file():
            return
        binaries = self._subject.binaries.on_cpu()
        with self._subject.verdicts.check(CheckKind.SERVER, "server") as outcome:
            usage = read_usage(binaries, self._tool, "--port")
            write_model(self._model, NARROW)
            self._ask(binaries, usage.placement(on_gpu=False))
            outcome.detail = _ANSWERED
            self._usage = usage

    def check_gpu(self, gpu: Gpu) -> None:
        if self._usage is None:
            return
        flags = self._usage.placement(on_gpu=True)
        execution = self._subject.execution(gpu)
        if execution is None:
            with self._subject.execution_check(gpu.simulated) as outcome:
                outcome.detail = self._ask_on(gpu, flags)
        # On a simulated card the server would only repeat, slowly, kernels that have been compared with the CPU.
        elif execution == Status.PASSED and not gpu.simulated:
            with self._subject.verdicts.check(CheckKind.SERVER, "GPU server") as outcome:
                outcome.detail = self._ask_on(gpu, flags)

    def _ask_on(self, gpu: Gpu, flags: list[str]) -> str:
        with gpu.running(is_probe=True) as binaries:
            log = self._ask(binaries, flags)
            if device_in(log) is None:
                raise gpu.unused(why_no_device(log))
            return f"{SERVER} {_ANSWERED}, with {require_full_offload(log)}"

    def _ask(self, binaries: Binaries, flags: list[str]) -> str:
        """Returns the server's log."""
        port = _free_port()
        log = binaries.scratch / "server.log"
        argv: list[str | Path] = [self._tool, "-m", self._model, "--host", _LOOPBACK, "--port", str(port), "-t", "1"]
        deadline = time.monotonic() + binaries.timeout
        with process.started(binaries.command([*argv, *flags]), log) as server:
            try:
                _wait_until_ready(server, port, deadline)
                status, body = _request(port, "/completion", deadline, json.dumps(_COMPLETION))
            except (OSError, http.client.HTTPException) as error:
                raise _no_answer(server, log, error) from None
        _require_tokens(status, body)
        return log.read_text(errors="replace")


def _free_port() -> int:
    with socket.socket() as listener:
        listener.bind((_LOOPBACK, 0))
        return int(listener.getsockname()[1])


def _request(port: int, path: str, deadline: float, body: str | None = None) -> tuple[int, bytes]:
    """With http.client, since it knows of no proxy."""
    connection = http.client.HTTPConnection(_LOOPBACK, port, timeout=max(deadline - time.monotonic(), _POLL_SECONDS))
    try:
        connection.request("POST" if body else "GET", path, body, {"Content-Type": "application/json"})
        response = connection.getresponse()
        return response.status, response.read()
    finally:
        connection.close()


def _wait_until_ready(server: "subprocess.Popen[bytes]", port: int, deadline: float) -> None:
    while time.monotonic() < deadline:
        try:
            status, _ = _request(port, "/health", deadline)
            if status != HTTPStatus.SERVICE_UNAVAILABLE:  # which it says while the model loads
                return
        except ConnectionError:
            if server.poll() is not None:
                raise
        time.sleep(_POLL_SECONDS)
    raise TimeoutError


def _no_answer(server: "subprocess.Popen[bytes]", log: Path, error: Exception) -> Failed:
    """A server that crashes drops the connection a moment before it is seen to have ended."""
    try:
        code = server.wait(timeout=1)
    except subprocess.TimeoutExpired:
        if not isinstance(error, TimeoutError):
            return Failed(f"{SERVER} runs, but gave no answer: {error}")
        return tool_failed(SERVER, process.Completed(0, log.read_text(errors="replace"), timed_out=True))
    return tool_failed(SERVER, process.Completed(code, log.read_text(errors="replace")))


def _require_tokens(status: int, body: bytes) -> None:
    quoted = body.decode(errors="replace").strip()[:_LONGEST_QUOTE]
    try:
        reply: Any = json.loads(body)
        text, count = reply["content"], reply["tokens_predicted"]
    except (ValueError, KeyError, TypeError):
        raise Failed(f"{SERVER} answered a request with HTTP {status}: {quoted}") from None
    if not text or count != _TOKENS:
        raise Failed(f"{SERVER} was asked for {_TOKENS} tokens, and gave {count}: {text!r}")
