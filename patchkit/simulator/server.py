"""Answers a simulated program while it runs. native/client.cpp is the other end."""

import os
import socket
import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from patchkit.simulator.card import Card
from patchkit.simulator.findings import Fault, FaultKind, Findings, Lack
from patchkit.simulator.ir.translate import NotDefined
from patchkit.simulator.kernels import KernelCompiler, Symbol
from patchkit.simulator.sources import DoesNotCompile


class Server:
    """Takes one message at a time: the program waits for each answer, so there is rarely a second."""

    def __init__(self, compiler: KernelCompiler, card: Card) -> None:
        self._compiler, self._card = compiler, card
        self._kernels: list[str] = []
        self._faults: list[Fault] = []
        self._lacks: list[str] = []
        self._error: Exception | None = None

    @property
    def findings(self) -> Findings:
        # Blocks on several threads may meet the same trouble before the program ends. The first is the cause.
        return Findings(tuple(dict.fromkeys(self._kernels)), tuple(self._faults[:1]), tuple(self._lacks[:1]))

    @contextmanager
    def listening(self, folder: Path) -> Iterator[None]:
        """An error of patchkit's own in the serving thread, such as a full disk, is raised at the end."""
        with socket.socket(socket.AF_UNIX) as listener:
            # A socket's path may have only 107 bytes, so its folder is reached through a descriptor.
            descriptor = os.open(folder, os.O_RDONLY)
            try:
                listener.bind(f"/proc/self/fd/{descriptor}/socket")
            finally:
                os.close(descriptor)
            listener.listen()
            thread = threading.Thread(target=self._serve, args=(listener,), daemon=True)
            thread.start()
            try:
                yield
            finally:
                listener.shutdown(socket.SHUT_RDWR)
                thread.join()
        if self._error:
            raise self._error

    def _serve(self, listener: socket.socket) -> None:
        while True:
            try:
                line, _ = listener.accept()
            except OSError:
                return  # the listener was shut down
            with line, line.makefile("rb") as stream:
                try:
                    *fields, cut_off = stream.read().decode(errors="replace").split("\0")
                    if fields and not cut_off:
                        line.sendall(self._answer(fields))
                except ConnectionError:
                    continue  # the program has ended meanwhile
                except Exception as error:
                    self._error = error

    def _answer(self, fields: list[str]) -> bytes:
        match fields:
            case ["fault", kind, kernel, problem]:
                self._faults.append(Fault(FaultKind(kind), kernel, problem))
            case ["lack", what]:
                self._lacks.append(what)
            case ["kernel", readable, name, *siblings]:
                self._kernels.append(readable)
                return self._library(Symbol(name, readable, is_kernel=True), tuple(siblings))
            case ["variable", readable, name, *siblings]:
                return self._library(Symbol(name, readable, is_kernel=False), tuple(siblings))
        return b""

    def _library(self, symbol: Symbol, siblings: tuple[str, ...]) -> bytes:
        """The path of the symbol's code. Without one, the program ends."""
        target = self._card.target
        try:
            unit = self._compiler.sources.unit(siblings, target)
            return os.fsencode(self._compiler.library(unit, symbol))
        except Lack as lack:
            self._lacks.append(str(lack))
        except DoesNotCompile as error:
            problem = f"is in a source that does not compile for {target}: {error}"
            self._faults.append(Fault(FaultKind.NO_DEVICE_CODE, symbol.readable, problem))
        except NotDefined:
            self._faults.append(Fault(FaultKind.NO_DEVICE_CODE, symbol.readable, f"has no device code for {target}"))
        return b""
