"""A small C program that can be edited at random, in the ways that ggml and its forks edit theirs."""

import copy
import random
import re
from dataclasses import dataclass, field


@dataclass
class Program:
    order: list[str]
    """The names of its structs and functions, top to bottom."""
    bodies: dict[str, list[str]]
    operators: list[str]
    expected: list[tuple[str, str]] = field(default_factory=list)
    """Of the edits so far: a definition, and a word that it must hold."""
    gone: list[str] = field(default_factory=list)

    def text(self):
        parts = ["enum op {\n" + "".join(f"    OP_{name},\n" for name in self.operators) + "    OP_COUNT,\n};\n"]
        parts.append("const char * op_names[] = {\n" + "".join(f'    "{name}",\n' for name in self.operators) + "};\n")
        count = len(self.operators)
        parts.append(f'_Static_assert(OP_COUNT == {count}, "OP_COUNT != {count}");\n')
        for name in self.order:
            body = "".join(f"    {line}\n" for line in self.bodies[name])
            if name.startswith("struct"):
                parts.append(f"struct {name} {{\n{body}}};\n")
            else:
                parts.append(f"int {name}(int n) {{\n    int total = 0;\n{body}    return total;\n}}\n")
        case = '        case OP_{0}:\n            {{\n                n += sizeof("run {0}");\n            }} break;\n'
        cases = "".join(case.format(name) for name in self.operators)
        parts.append(f"int dispatch(enum op op, int n) {{\n    switch (op) {{\n{cases}    }}\n    return n;\n}}\n")
        return "\n".join(parts)


def definitions_in(text):
    found = re.finditer(r"(?ms)^(?:int|struct|enum|const char \*) (\w+)[^\n]*\{\n(.*?)^\}", text)
    return [(one[1], one[2]) for one in found]


class Editor:
    """Everything that it adds has a name of its own, which starts with `side`."""

    def __init__(self, seed, side):
        self.random = random.Random(f"{seed} {side}")
        self.side = side
        self.count = 0

    def word(self):
        self.count += 1
        return f"{self.side}{self.count}x"

    def statements(self, word):
        """Many have twins elsewhere, which is what misleads a line diff."""
        return self.random.choice(
            [
                [f'total += sizeof("{word}");'],
                [f"int {word} = n * 2;", f"total += {word};"],
                ["if (n > total) {", f'    total -= sizeof("{word}");', "}"],
                ["for (int i = 0; i < n; i++) {", f'    total ^= sizeof("{word}");', "    total += i;", "}"],
                ["#ifndef NDEBUG", f'total |= sizeof("{word}");', "#endif"],
            ]
        )

    def first_version(self):
        program = Program([], {}, [self.word().upper() for _ in range(5)])
        for _ in range(3):
            self.add_struct(program)
            self.add_function(program)
            self.add_function(program)
        program.expected = []
        return program

    def edited(self, program):
        program = copy.deepcopy(program)
        edits = [self.add_function, self.add_struct, self.add_operator, self.add_statement, self.add_member]
        edits += [self.change_statement, self.move, self.move, self.delete]
        self.untouched = list(program.order)
        for edit in self.random.choices(edits, k=self.random.randint(1, 4)):
            edit(program)
        return program

    def pick(self, program, prefix):
        name = self.random.choice([name for name in program.order if name.startswith(prefix)])
        if name in self.untouched:
            self.untouched.remove(name)
        return name

    def add(self, program, name, body):
        program.order.insert(self.random.randint(0, len(program.order)), name)
        program.bodies[name] = body
        program.expected += [(name, word) for word in re.findall(rf"{self.side}\d+x", "".join(body))]

    def add_function(self, program):
        body = [line for _ in range(self.random.randint(1, 4)) for line in [*self.statements(self.word()), "total++;"]]
        self.add(program, f"function_{self.word()}", body)

    def add_struct(self, program):
        self.add(program, f"struct_{self.word()}", [f"int {self.word()};" for _ in range(self.random.randint(2, 4))])

    def add_operator(self, program):
        name = self.word().upper()
        program.operators.insert(self.random.choice([1, len(program.operators)]), name)
        program.expected += [("op", f"OP_{name},"), ("op_names", f'"{name}"'), ("dispatch", f'"run {name}"')]

    def add_statement(self, program):
        name, word = self.pick(program, "function"), self.word()
        body = program.bodies[name]
        at = self.random.choice([0, *(index + 1 for index, line in enumerate(body) if line == "total++;")])
        body[at:at] = self.statements(word)
        program.expected.append((name, word))

    def add_member(self, program):
        name, word = self.pick(program, "struct"), self.word()
        program.bodies[name].insert(self.random.choice([1, len(program.bodies[name])]), f"int {word};")
        program.expected.append((name, word))

    def change_statement(self, program):
        name, word = self.pick(program, "function"), self.word()
        body = program.bodies[name]
        at = self.random.choice([index for index, line in enumerate(body) if line.endswith(";")])
        body[at] = f'{body[at][:-1]} + sizeof("{word}");'
        program.expected.append((name, word))

    def move(self, program):
        name = self.random.choice(program.order)
        program.order.remove(name)
        program.order.insert(self.random.randint(0, len(program.order)), name)

    def delete(self, program):
        if not program.gone:
            name = self.random.choice(self.untouched)
            program.order.remove(name)
            program.gone.append(name)
