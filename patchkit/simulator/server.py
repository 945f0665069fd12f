"""Answers a simulated program while it runs. native/client.cpp is the other end."""

import os
import socket
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from patchkit.simulator.card import Card
from patchkit.simulator.catalogue import Symbol
from patchkit.simulator.findings import Fault, FaultKind, Findings, Lack, Race, Touch
from patchkit.simulator.ir.translate import NotDefined
from patchkit.simulator.kernels import KernelCompiler
from patchkit.simulator.sources import DoesNotCompile


class Server:
    """Takes one message at a time: the program waits for each answer, so there is rarely a second."""

    def __init__(self, compiler: KernelCompiler, card: Card) -> None:
        self._compiler, self._card = compiler, card
        self.findings: dict[str, Findings] = defaultdict(Findings)
        """By the label that the program has given to what it was doing. Most give none."""
        self._loaded: dict[str, Symbol] = {}
        self._error: Exception | None = None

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
                        line.sendall(self._answer(fields[0], fields[1:]))
                except ConnectionError:
                    continue  # the program has ended meanwhile
                except Exception as error:
                    self._error = error

    def _answer(self, label: str, fields: list[str]) -> bytes:
        # Blocks on several threads may meet the same trouble before the program ends. The first is the cause.
        so_far = self.findings[label]
        names = self._compiler.names
        match fields:
            case ["fault", kind, kernel, problem] if not so_far.faults:
                fault = Fault(FaultKind(kind), names.readable(kernel), problem)
                self.findings[label] = replace(so_far, faults=(fault,))
            case ["overread", kernel, problem]:
                overread = Fault(FaultKind.BAD_ACCESS, names.readable(kernel), problem)
                self.findings[label] = replace(so_far, overreads=(*so_far.overreads, overread))
            case ["lack", what] if not so_far.lacks:
                self.findings[label] = replace(so_far, lacks=(what,))
            case ["refusal", why] if why not in so_far.refusals:
                self.findings[label] = replace(so_far, refusals=(*so_far.refusals, why))
            case ["race", name, *sides]:
                self.findings[label] = replace(so_far, races=(*so_far.races, self._race(self._loaded[name], sides)))
            case ["kernel", readable, name, *siblings] if not self._card.is_idle:
                readable = names.readable(readable)
                self.findings[label] = replace(so_far, kernels=tuple(dict.fromkeys([*so_far.kernels, readable])))
                self._loaded[name] = Symbol(name, readable, True, tuple(siblings))
                return self._library(label, self._loaded[name])
            case ["variable", readable, name, *siblings]:
                return self._library(label, Symbol(name, readable, False, tuple(siblings)))
        return b""

    def _race(self, kernel: Symbol, sides: list[str]) -> Race:
        """Each side is an action, a thread and a site."""
        lines = self._compiler.lines(kernel, self._card.target, [int(site) for site in sides[2::3]])
        first, second = map(Touch, sides[::3], map(int, sides[1::3]), lines)
        return Race(kernel.readable, first, second)

    def _library(self, label: str, symbol: Symbol) -> bytes:
        """The path of the symbol's code. Without one, the program ends."""
        target = self._card.target
        try:
            unit = self._compiler.sources.unit(symbol.siblings, target)
            so_far = self.findings[label]
            self.findings[label] = replace(so_far, units=tuple(dict.fromkeys([*so_far.units, unit.key])))
            return os.fsencode(self._compiler.library(symbol, target))
        except Lack as lack:
            return self._answer(label, ["lack", str(lack)])
        except DoesNotCompile as error:
            problem = f"is in a source that does not compile for {target}: {error}"
        except NotDefined:
            problem = f"has no device code for {target}"
        return self._answer(label, ["fault", FaultKind.NO_DEVICE_CODE.value, symbol.readable, problem])
