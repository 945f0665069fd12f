"""Evaluates `#if` expressions with three answers: a number, or None for "cannot tell"."""

import operator
import re
from collections.abc import Callable
from dataclasses import dataclass, field

_TOKEN = re.compile(r"\w+|&&|\|\||<<|>>|[<>=!]=|\S")
_INTEGER = re.compile(r"(0[xX][0-9a-fA-F]{1,16}|0[0-7]{0,22}|[1-9]\d{0,19})[uUlL]*")
_LEVELS = ("||", "&&", "|", "^", "&", "== !=", "< <= > >=", "<< >>", "+ -", "* / %")
_PRECEDENCE = {symbol: level for level, symbols in enumerate(_LEVELS) for symbol in symbols.split()}
_OPERATIONS: dict[str, Callable[[int, int], int]] = {
    "|": operator.or_,
    "^": operator.xor,
    "&": operator.and_,
    "==": operator.eq,
    "!=": operator.ne,
    "<": operator.lt,
    "<=": operator.le,
    ">": operator.gt,
    ">=": operator.ge,
    "<<": lambda left, right: left << min(right, 64),
    ">>": operator.rshift,
    "+": operator.add,
    "-": operator.sub,
    "*": operator.mul,
    "/": lambda left, right: int(left / right),
    "%": lambda left, right: left - right * int(left / right),
}
_UNARY: dict[str, Callable[[int], int]] = {"!": operator.not_, "-": operator.neg, "+": operator.pos, "~": operator.inv}
_DEEPEST_EXPANSION = 8  # ends a macro that refers to itself


@dataclass(frozen=True)
class Macro:
    body: str | None = None
    """None where the value is not known."""
    parameters: tuple[str, ...] | None = None
    certain: bool = True
    """False where it may or may not be defined."""


@dataclass
class Macros:
    """`known` maps a name to its macro, or to None where it is surely undefined."""

    known: dict[str, Macro | None] = field(default_factory=dict)
    is_undefined: Callable[[str], bool] = lambda name: False
    """Whether a name that `known` lacks is surely undefined."""
    has_include: Callable[[str], bool | None] = lambda header: None

    def defined(self, name: str) -> bool | None:
        if name not in self.known:
            return False if self.is_undefined(name) else None
        macro = self.known[name]
        if macro is None:
            return False
        return macro.certain or None


def evaluate(expression: str, macros: Macros, depth: int = 0) -> int | None:
    parser = _Parser(_TOKEN.findall(expression)[::-1], macros, depth)
    try:
        value = parser.conditional()
    except (IndexError, ValueError, ArithmeticError, RecursionError):
        return None
    if parser.rest:
        return None
    return value


def _combined(symbol: str, left: int | None, right: int | None) -> int | None:
    """One known side can settle `&&` and `||`."""
    if symbol == "&&" and 0 in (left, right):
        return 0
    if symbol == "||" and (left or right):
        return 1
    if left is None or right is None:
        return None
    if symbol in ("&&", "||"):
        return int(symbol == "&&")
    return int(_OPERATIONS[symbol](left, right))


def _integer(digits: str) -> int:
    if digits.lower().startswith("0x"):
        return int(digits, 16)
    if digits.startswith("0"):
        return int(digits, 8)
    return int(digits)


def _number(answer: bool | None) -> int | None:
    if answer is None:
        return None
    return int(answer)


@dataclass
class _Parser:
    rest: list[str]
    """The tokens still to read, last first."""
    macros: Macros
    depth: int

    def take(self, token: str) -> bool:
        if self.rest[-1:] != [token]:
            return False
        self.rest.pop()
        return True

    def expect(self, token: str) -> None:
        if not self.take(token):
            raise ValueError(token)

    def conditional(self) -> int | None:
        condition = self.binary(0)
        if not self.take("?"):
            return condition
        then = self.conditional()
        self.expect(":")
        otherwise = self.conditional()
        if condition is None:
            return None
        return then if condition else otherwise

    def binary(self, lowest: int) -> int | None:
        left = self.unary()
        while self.rest and _PRECEDENCE.get(self.rest[-1], -1) >= lowest:
            symbol = self.rest.pop()
            right = self.binary(_PRECEDENCE[symbol] + 1)
            left = _combined(symbol, left, right)
        return left

    def unary(self) -> int | None:
        token = self.rest.pop()
        if token in _UNARY:
            value = self.unary()
            if value is None:
                return None
            return int(_UNARY[token](value))
        if token == "(":
            value = self.conditional()
            self.expect(")")
            return value
        if token == "defined":
            bracketed = self.take("(")
            answer = self.macros.defined(self.rest.pop())
            if bracketed:
                self.expect(")")
            return _number(answer)
        if number := _INTEGER.fullmatch(token):
            return _integer(number[1])
        return self.name(token)

    def arguments(self) -> str:
        """The text up to the parenthesis that closes the one just taken."""
        tokens = []
        depth = 1
        while depth:
            tokens.append(self.rest.pop())
            depth += {"(": 1, ")": -1}.get(tokens[-1], 0)
        return "".join(tokens[:-1])

    def name(self, token: str) -> int | None:
        if not token.isidentifier():
            raise ValueError(token)
        if self.take("("):
            arguments = self.arguments()
            if token == "__has_include":
                return _number(self.macros.has_include(arguments.strip('<>"')))
            return None
        if token in ("true", "false"):
            return int(token == "true")
        if self.macros.defined(token) is False:
            return 0
        macro = self.macros.known.get(token)
        if macro is None or not macro.certain or macro.body is None or self.depth > _DEEPEST_EXPANSION:
            return None
        return evaluate(macro.body, self.macros, self.depth + 1)
