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
_DEEPEST_EXPANSION = 8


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

    def defined(self, name: str) -> bool | None:
        if name not in self.known:
            return False if self.is_undefined(name) else None
        macro = self.known[name]
        return False if macro is None else macro.certain or None


def evaluate(expression: str, macros: Macros, depth: int = 0) -> int | None:
    parser = _Parser(_TOKEN.findall(expression)[::-1], macros, depth)
    try:
        value = parser.conditional()
    except (IndexError, ValueError, ArithmeticError, RecursionError):
        return None
    return None if parser.rest else value


@dataclass
class _Parser:
    rest: list[str]
    macros: Macros
    depth: int

    def take(self, token: str) -> bool:
        return bool(self.rest and self.rest[-1] == token and self.rest.pop())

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
        return None if condition is None else then if condition else otherwise

    def binary(self, lowest: int) -> int | None:
        left = self.unary()
        while self.rest and _PRECEDENCE.get(self.rest[-1], -1) >= lowest:
            symbol = self.rest.pop()
            right = self.binary(_PRECEDENCE[symbol] + 1)
            if symbol == "&&" and 0 in (left, right):
                left = 0
            elif symbol == "||" and (left or right):
                left = 1
            elif left is None or right is None:
                left = None
            else:
                left = int(symbol == "&&" if symbol in ("&&", "||") else _OPERATIONS[symbol](left, right))
        return left

    def unary(self) -> int | None:
        token = self.rest.pop()
        if token in ("!", "-", "+", "~"):
            value = self.unary()
            return None if value is None else {"!": int(not value), "-": -value, "+": value, "~": ~value}[token]
        if token == "(":
            value = self.conditional()
            self.expect(")")
            return value
        if token == "defined":
            bracketed = self.take("(")
            answer = self.macros.defined(self.rest.pop())
            if bracketed:
                self.expect(")")
            return None if answer is None else int(answer)
        if number := _INTEGER.fullmatch(token):
            digits = number[1].lower()
            return int(digits, 16 if "x" in digits else 8 if digits[0] == "0" else 10)
        return self.name(token)

    def name(self, token: str) -> int | None:
        if not token.isidentifier():
            raise ValueError(token)
        if self.take("("):
            depth = 1
            while depth:
                depth += {"(": 1, ")": -1}.get(self.rest.pop(), 0)
            return None
        if token in ("true", "false"):
            return int(token == "true")
        if self.macros.defined(token) is False:
            return 0
        macro = self.macros.known.get(token)
        if macro is None or not macro.certain or macro.body is None or self.depth > _DEEPEST_EXPANSION:
            return None
        return evaluate(macro.body, self.macros, self.depth + 1)
