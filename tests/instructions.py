"""Runs single GPU instructions on a simulated card, on values that a test gives lane by lane."""

from dataclasses import dataclass

import numpy as np
from simulated import Program

SLOT = 64  # bytes for one value of one lane, as in instructions.hip
C_TYPES = {
    "bool": "bool",
    "int16": "short",
    "int32": "int",
    "uint32": "unsigned",
    "int64": "long",
    "uint64": "unsigned long",
    "float16": "_Float16",
    "float32": "float",
    "float64": "double",
}


@dataclass
class Call:
    name: str
    """Of an intrinsic or a function of the device library."""
    expected: np.ndarray
    """By lane; so is each argument that is not a constant."""
    arguments: tuple
    spelling: str = ""
    """The C++ to call, where that is not a declaration of `name`."""
    active: int = -1
    """The mask of the lanes that make the call."""
    tolerance: float = 0


def c_type(value):
    if not isinstance(value, np.ndarray):
        return "bool" if isinstance(value, bool) else "int"
    element = C_TYPES[value.dtype.name]
    return element if value.ndim == 1 else f"Vector<{element}, {value.shape[1]}>"


def as_source(calls):
    """Declarations, statements, and the arrays that those read."""
    declarations, statements, inputs = {}, [], []
    for number, call in enumerate(calls):
        arguments = []
        for argument in call.arguments:
            if isinstance(argument, np.ndarray):
                arguments.append(f"slot<{c_type(argument)}>(inputs, {len(inputs)})")
                inputs.append(argument)
            else:
                arguments.append(str(argument).lower())
        result = c_type(call.expected)
        function = call.spelling or "gpu_" + call.name.replace(".", "_").lstrip("_")
        if not call.spelling:
            parameters = ", ".join(map(c_type, call.arguments))
            declarations[function] = f'__device__ {result} {function}({parameters}) __asm("{call.name}");'
        assignment = f"slot<{result}>(results, {number}) = {function}({', '.join(arguments)});"
        statements.append(f"if ({call.active % 2**64}ul >> threadIdx.x & 1) {assignment}")
    return declarations.values(), statements, inputs


def run_calls(toolchain, folder, target, calls):
    """Gives the result of each call, by lane."""
    lanes = len(calls[0].expected)
    declarations, statements, inputs = as_source(calls)
    program = Program(toolchain, folder)
    program.source.mkdir(parents=True)
    (program.source / "declarations.h").write_text("\n".join(declarations))
    (program.source / "statements.h").write_text("\n".join(statements))
    program.build("instructions.hip")
    slots = np.zeros((len(inputs), lanes, SLOT), np.uint8)
    for slot, values in zip(slots, inputs, strict=True):
        data = np.ascontiguousarray(values).view(np.uint8).reshape(lanes, -1)
        slot[:, : data.shape[1]] = data
    slots.tofile(program.folder / "inputs")
    outcome = program.run(target, str(lanes), str(len(inputs)), str(len(calls)))
    assert outcome.result.ok, (outcome.findings, outcome.result.output)
    results = np.fromfile(program.folder / "results", np.uint8).reshape(len(calls), lanes, SLOT)
    return [
        slot[:, : call.expected.nbytes // lanes].copy().view(call.expected.dtype).reshape(call.expected.shape)
        for call, slot in zip(calls, results, strict=True)
    ]


def wrong_calls(calls, results):
    wrong = []
    for call, result in zip(calls, results, strict=True):
        active = [lane for lane in range(len(result)) if call.active >> lane & 1]
        found, expected = result[active], call.expected[active]
        if call.tolerance:
            is_right = np.allclose(found, expected, rtol=call.tolerance, atol=0)
        else:
            is_right = np.array_equal(found, expected)
        if not is_right:
            constants = [argument for argument in call.arguments if not isinstance(argument, np.ndarray)]
            wrong.append(f"{call.name} {constants}: {found.tolist()} is not {expected.tolist()}")
    return wrong
