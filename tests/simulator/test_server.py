"""What the simulator makes of a program's messages, and of its tools' failures."""

import socket
from pathlib import Path
from types import SimpleNamespace

import pytest
from helpers import write

from patchkit.simulator import llvm
from patchkit.simulator.card import Card
from patchkit.simulator.catalogue import Symbol
from patchkit.simulator.findings import Lack, Touch
from patchkit.simulator.server import Server
from patchkit.support.process import Completed
from patchkit.toolchain.model import Toolchain


def conversation(*messages):
    """Each is its fields with spaces between them. Gives the findings, and the symbols whose code was asked for."""
    asked = []
    compiler = SimpleNamespace(
        names=SimpleNamespace(readable=str.upper),
        sources=SimpleNamespace(unit=lambda siblings, target: SimpleNamespace(key=siblings[0])),
        library=lambda symbol, target: asked.append(symbol) or "code.so",
        lines=lambda kernel, target, sites: [f"line {site}" for site in sites],
    )
    server = Server(compiler, Card("gfx1100"))
    with server.listening(Path.cwd()):
        for message in messages:
            with socket.socket(socket.AF_UNIX) as line:
                line.connect("socket")
                line.sendall(message.replace(" ", "\0").encode())
                if message.startswith("hasty"):
                    line.shutdown(socket.SHUT_RDWR)
                else:
                    line.shutdown(socket.SHUT_WR)
                    line.recv(100)
    return server.findings, asked


def test_a_program_that_ends_in_the_middle_does_not_end_the_server():
    findings, _ = conversation("hasty kernel k _Zk unit ", "a lack cut off", "", "a lack first ", "a lack second ")
    assert findings["a"].lacks == ("first",)


def test_kernels_variables_and_races():
    findings, asked = conversation("a kernel k _Zk u ", "a variable v _Zv w ", "a race _Zk wrote 1 7 read 2 8 ")
    assert asked == [Symbol("_Zk", "K", True, ("u",)), Symbol("_Zv", "v", False, ("w",))]
    (race,) = findings["a"].races
    assert (findings["a"].kernels, findings["a"].units) == (("K",), ("u", "w"))
    assert (race.first, race.second) == (Touch("wrote", 1, "line 7"), Touch("read", 2, "line 8"))


@pytest.mark.parametrize(
    ("result", "said"),
    [
        (Completed(1, "note\nError: the cause\nlast"), r"a purpose \(opt: the cause\)"),
        (Completed(1, "first\nlast"), r"\(opt: last\)"),
        (Completed(1, ""), r"\(opt: it exited"),
        (Completed(127, ""), "the LLVM tool bin/opt"),
    ],
)
def test_a_tool_that_fails_is_quoted(monkeypatch, result, said):
    monkeypatch.setattr(llvm, "run_in", lambda *_: result)
    with pytest.raises(Lack, match=said):
        llvm.Llvm(Toolchain(), Path("bin"), Path(), "").run("opt", [], Path(), "a purpose")


def test_the_tools_are_those_beside_the_compiler(monkeypatch):
    rocm = write("rocm", {"include/hip/hip_version.h": "7"}).absolute()
    monkeypatch.setattr(llvm, "front_end_flags", lambda _: ["clang++"])

    def found(version, folder=f"InstalledDir: {rocm}/llvm/bin"):
        monkeypatch.setattr(llvm, "run_in", lambda *_: Completed(0, f"clang version {version}\n{folder}"))
        return llvm.find_llvm(Toolchain(), None)

    assert (found("18.1").folder, found("18.1").hip_headers) == (rocm / "llvm/bin", rocm / "include")
    assert found("18.1").identity != found("18.2").identity
    with pytest.raises(Lack, match=r"support for clang 17 \("):
        found("17.0")
    with pytest.raises(Lack, match="the compiler that made this build"):
        found("18.1", "")
