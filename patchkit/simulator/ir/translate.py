"""Takes one kernel, or one device variable, through the steps of this package."""

import re

from patchkit.simulator.findings import Lack
from patchkit.simulator.ir.accesses import observe_accesses
from patchkit.simulator.ir.entry import entry_point
from patchkit.simulator.ir.instructions import for_x86, without_address_spaces
from patchkit.simulator.ir.intrinsics import Intrinsics, needs_stand_in, replace_assembly, stand_in
from patchkit.simulator.ir.lockstep import ADDED_MEETINGS, keep_in_step
from patchkit.simulator.ir.module import NAME, Function, Module, callee, read_module, split, substitute, type_of
from patchkit.simulator.ir.variables import Placement, Variable, place_variables, read_variables

_PREAMBLE = """\
target triple = "x86_64-unknown-linux-gnu"
declare ptr @sim_enter()
declare void @sim_finish()
declare void @sim_turn(i32, i32)
declare void @sim_place(i32, i32)
declare void @sim_meet(ptr, ptr)
declare preserve_mostcc void @sim_accessed(ptr, i32, i32)
declare void @sim_lack(ptr)"""
_GLOBAL_NAME = rf"@{NAME}"


class NotDefined(Exception):
    """The host code has a kernel or a variable that the device code for this target does not."""


def translate(text: str, symbol: str, unit: str, available: frozenset[str]) -> str:
    """`text` has `symbol` with all inlined that can be. `available` are the functions that native/ defines."""
    module = read_module(text)
    variables = _used_variables(module, symbol)
    placement = place_variables(variables, unit)
    intrinsics = Intrinsics(available)
    kernel = module.functions.get(symbol)
    if kernel and kernel.blocks:
        replace_assembly(module)
        _refuse_meetings_elsewhere(module, kernel, intrinsics)
        if placement.has_local_memory:
            observe_accesses(kernel)
        keep_in_step(kernel, intrinsics.is_meeting, placement.has_local_memory)
        module.functions.update({meeting.name: meeting for meeting in ADDED_MEETINGS})
        export = entry_point(kernel, placement.local_bytes)
    elif symbol in placement.addresses:
        export = f'@sim_variable = constant ptr @"{symbol}"'
    else:
        raise NotDefined
    return _write_module(module, kernel, placement, intrinsics, export)


def _write_module(
    module: Module, kernel: Function | None, placement: Placement, intrinsics: Intrinsics, export: str
) -> str:
    names = dict(placement.addresses)
    code, stand_ins = [*module.types, *placement.lines], []
    for function in module.functions.values():
        if needs_stand_in(function):
            names[function.name] = stand_in(function.name)
            stand_ins.append(intrinsics.define(function))
        else:
            code += _function_for_x86(function, is_kernel=function is kernel)
    renamed = substitute(_GLOBAL_NAME, lambda found: names.get(_bare(found[0]), found[0]), "\n".join([*code, export]))
    return without_address_spaces("\n".join([_PREAMBLE, renamed, *stand_ins, ""]))


def _bare(name: str) -> str:
    return name.removeprefix("@").strip('"')


def _used_variables(module: Module, symbol: str) -> list[Variable]:
    """Linking brings along all that the host can name, whether this kernel uses them or not."""
    variables = {variable.name: variable for variable in read_variables(module.variables)}
    pending = [f'@"{symbol}"']
    for function in module.definitions():
        pending += re.findall(_GLOBAL_NAME, "\n".join(function.lines()))
    used = set()
    while pending:
        name = _bare(pending.pop())
        if name in variables and name not in used:
            used.add(name)
            pending += re.findall(_GLOBAL_NAME, variables[name].value)
    return [variable for variable in variables.values() if variable.name in used]


def _refuse_meetings_elsewhere(module: Module, kernel: Function, intrinsics: Intrinsics) -> None:
    for function in module.definitions():
        calls = map(callee, function.lines())
        if function is not kernel and any(map(intrinsics.is_meeting, calls)):
            raise Lack(
                f"support for lanes that wait for each other in {function.name}, "
                "which is recursive or called through a pointer"
            )


def _function_for_x86(function: Function, is_kernel: bool) -> list[str]:
    """All its attributes are left behind. They are the GPU's, or promise that no other lane runs in between."""
    result = function.result_type
    if not function.blocks:
        return [f'declare {result} @"{function.name}"({", ".join(map(type_of, function.parameters))})']
    parameters = ", ".join(f"{type_of(parameter)} {split(parameter, ' ')[-1]}" for parameter in function.parameters)
    inlining = "alwaysinline " if is_kernel else ""
    lines = [f'define internal {result} @"{function.name}"({parameters}) {inlining}nounwind {{']
    for block in function.blocks:
        if block.label:
            lines.append(f"{block.label}:")
        for line in block.lines:
            lines += for_x86(line)
    return [*lines, "}"]
