"""Writes what the runtime needs to launch a kernel: `struct Code` of native/runtime.h."""

import re

from patchkit.simulator.ir.module import Function, split, type_of

# What clang assumes of a kernel with no `__launch_bounds__`, and what a card allows.
_MOST_THREADS = 1024


def entry_point(kernel: Function, local_bytes: str) -> str:
    """The function where each lane starts, and the kernel's description."""
    body = ["%arguments = call ptr @sim_enter()"]
    arguments, descriptions = [], []
    for index, parameter in enumerate(kernel.parameters):
        body.append(f"%slot{index} = getelementptr ptr, ptr %arguments, i32 {index}")
        body.append(f"%at{index} = load ptr, ptr %slot{index}")
        kind = type_of(parameter)
        if struct := _passed_by_reference(parameter):
            arguments.append(f"ptr %at{index}")
            descriptions.append(_describe(struct, is_pointer=False))
        else:
            body.append(f"%value{index} = load {kind}, ptr %at{index}, align 1")
            arguments.append(f"{kind} %value{index}")
            descriptions.append(_describe(kind, is_pointer=kind == "ptr"))
    body += [f'call void @"{kernel.name}"({", ".join(arguments)})', "call void @sim_finish()", "unreachable"]

    most_threads = launch_bound(kernel.attributes)
    wave_size = 64 if "+wavefrontsize64" in kernel.attributes else 32
    numbers = ", ".join(f"i64 {number}" for number in (local_bytes, most_threads, wave_size, len(descriptions)))
    lines = [
        "define internal void @sim_run() nounwind {",
        *(f"  {line}" for line in body),
        "}",
        f"@sim_parameters = private constant [{len(descriptions)} x [2 x i64]] [{', '.join(descriptions)}]",
        f"@sim_kernel = constant {{ ptr, i64, i64, i64, i64, ptr }} {{ ptr @sim_run, {numbers}, ptr @sim_parameters }}",
    ]
    return "\n".join(lines)


def launch_bound(attributes: str) -> int:
    bounds = re.search(r'"amdgpu-flat-work-group-size"="\d+,(\d+)"', attributes)
    return int(bounds[1]) if bounds else _MOST_THREADS


def _passed_by_reference(parameter: str) -> str:
    """The type of a struct that the kernel reads in place, or nothing."""
    for word in split(parameter, " "):
        if word.startswith("byref("):
            return word.removeprefix("byref(").removesuffix(")")
    return ""


def _describe(kind: str, is_pointer: bool) -> str:
    size = f"ptrtoint (ptr getelementptr ({kind}, ptr null, i32 1) to i64)"
    return f"[2 x i64] [i64 {size}, i64 {int(is_pointer)}]"
