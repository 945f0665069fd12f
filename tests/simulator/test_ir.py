"""The translator's steps, on IR that is written by hand."""

import re

import pytest

from patchkit.simulator.findings import Lack
from patchkit.simulator.ir.accesses import local_accesses, observe_accesses
from patchkit.simulator.ir.entry import entry_point
from patchkit.simulator.ir.flow import wave_order
from patchkit.simulator.ir.instructions import for_x86
from patchkit.simulator.ir.locations import lines_of_sites
from patchkit.simulator.ir.lockstep import keep_in_step
from patchkit.simulator.ir.module import read_module, split
from patchkit.simulator.ir.translate import NotDefined, translate
from patchkit.simulator.ir.variables import place_variables, read_variables

WORDS = {
    "store": "store i32 0, ptr addrspace(3) %p",
    "load": "%v = load i32, ptr addrspace(3) %p",
    "global": "store i32 0, ptr addrspace(1) %g",
    "flat": "store i32 0, ptr %f",
    "wait": "%v = load atomic i32, ptr addrspace(1) %g monotonic, align 4",
    "add": "%v = atomicrmw add ptr addrspace(3) %p, i32 1 monotonic",
    "fill": "call void @llvm.memcpy.p3.p1.i64(ptr addrspace(3) %p, ptr addrspace(1) %g, i64 8, i1 false)",
    "drain": "call void @llvm.memcpy.p1.p3.i64(ptr addrspace(1) %g, ptr addrspace(3) %p, i64 8, i1 false)",
    "shuffle": "call void @shuffle()",
    "phi": "%i = phi i32 [ 0, %a ]",
}


def kernel(outline):
    """`a: store > b c; b:` is a block that stores and then branches, and one that returns."""
    lines = ["define void @k() {"]
    for block in outline.split("; "):
        label, words, targets = re.fullmatch(r"(\w+):([^>]*)>?(.*)", block).groups()
        branch = ", ".join(f"label %{target}" for target in targets.split())
        lines += [
            f"{label}:",
            *(f"  {WORDS[word]}" for word in words.split()),
            f"  br {branch}" if branch else "  ret void",
        ]
    return read_module("\n".join(lines)).functions["k"]


def in_step(outline, has_local_memory=True):
    """The blocks that have anything, with `|` for an added meeting. `DEPTH.RANK` stands before each meeting."""
    function = kernel(outline)
    keep_in_step(function, "shuffle".__eq__, has_local_memory)
    short = {text: word for word, text in WORDS.items()} | {"call void @__in_step()": "|"}
    blocks = []
    for block in function.blocks:
        text = " ".join(short.get(line.strip(), line.strip()) for line in block.lines[:-1])
        text = re.sub(r"call void @sim_(place|(turn))\(i32 (\d+), i32 (\d+)\)", r"\2\3.\4", text)
        text = re.sub(r"call void @__poll[^%]*(%.)\)", r"poll(\1)", text)
        if text:
            blocks.append(f"{block.label}: {text}")
    return "; ".join(blocks)


@pytest.mark.parametrize(
    ("outline", "expected"),
    [
        ("a: load load global", "a: load load global"),
        ("a: store global load load", "a: 0.1 | store global 0.2 | load load"),
        ("a: store shuffle load", "a: 0.1 | store 0.2 shuffle load"),
        ("a: flat fill drain", "a: 0.1 | flat 0.2 | fill 0.3 | drain"),
        ("a: store > b; b: > c; c: load", "a: 0.1 | store; c: 0.2 | load"),
        ("a: store load > b; b: load", "a: 0.1 | store 0.2 | load; b: load"),
        ("a: > b c; b: store shuffle > c; c: load", "b: 0.1 | store 0.2 shuffle; c: 0.3 | load"),
        ("a: store shuffle > b c; b: > c; c: load", "a: 0.1 | store 0.2 shuffle; c: load"),
        ("a: > b c; b: load > d; c: store > d; d:", "b: load; c: 0.1 | store"),
        ("a: store > b; b: phi load > b c; c:", "a: 0.1 | store 0.2 |; b: phi load"),
        ("a: > b; b: phi load store > b c; c:", "b: phi turn0.1 1.2 | load 1.3 | store"),
        ("a: > b; b: > c d; c: store shuffle > b; d: load", "b: turn0.1; c: 1.2 | store 1.3 shuffle; d: 0.4 | load"),
        ("a: wait > b; b: wait > b c; c:", "a: wait; b: turn0.1 1.2 poll(%g) wait"),
        ("a: add > b; b: > c; c: shuffle > c d; d: > b e; e:", "a: 0.1 | add; b: turn0.2; c: turn1.3 2.4 shuffle"),
    ],
)
def test_lanes_meet_where_one_could_overtake_anothers_store(outline, expected):
    assert in_step(outline) == expected


def test_without_local_memory_no_meeting_is_added():
    assert in_step("a: flat load", has_local_memory=False) == "a: flat load"


def test_blocks_come_in_the_order_of_a_wave_and_a_loop_stays_together():
    steps = wave_order(kernel("a: > head; after:; dead: > after; head: > after body; body: > head").blocks)
    assert [(step.block.label, step.successors, step.loops, step.is_header) for step in steps] == [
        ("a", (1,), (), False),
        ("head", (3, 2), (range(1, 3),), True),
        ("body", (1,), (range(1, 3),), False),
        ("after", (), (), False),
    ]


def nested(depth):
    heads = [f"h{level}: > h{level + 1}" for level in range(depth)]
    tails = [f"t{level}: > h{level} t{level - 1 if level else 'end'}" for level in range(depth)]
    return "; ".join(["a: > h0", *heads, f"h{depth}: shuffle > t{depth - 1}", *tails, "tend:"])


@pytest.mark.parametrize(("outline", "lack"), [("a: > b c; b: > c; c: > b", "two entries"), (nested(16), "15 nested")])
def test_loops_that_cannot_be_kept_in_step_are_a_lack(outline, lack):
    assert "15.16 shuffle" in in_step(nested(15))
    with pytest.raises(Lack, match=lack):
        in_step(outline)


def test_each_access_to_local_memory_is_told_with_its_site_and_direction():
    function = kernel("a: global load add store fill drain flat")
    assert [(access.line, access.pointer, access.is_write) for access in local_accesses(function)] == [
        (1, "%p", False),
        (3, "%p", True),
        (4, "%p", True),
        (5, "%p", False),
        (6, "%f", True),
    ]
    observe_accesses(function)
    told = {index: line.rpartition("i32 ")[2] for index, line in enumerate(function.lines()) if "sim_accessed" in line}
    assert told == {2: "0)", 5: "3)", 7: "5)", 9: "6)", 11: "9)"}
    assert "ptr %p, i32 8," in function.lines()[7]


def test_a_site_has_its_line_and_those_that_it_was_inlined_through():
    text = f"""define void @k() {{
  {WORDS["load"]}
  {WORDS["store"]}, !dbg !1, !tbaa !9
}}
!1 = !DILocation(line: 4, scope: !3, inlinedAt: !2)
!2 = !DILocation(scope: !3)
!3 = distinct !DISubprogram(file: !4)
!4 = !DIFile(filename: "k.cu")"""
    assert lines_of_sites(text, "k", [1, 0, 2]) == [[("k.cu", 4), ("k.cu", 0)], [], []]


@pytest.mark.parametrize(
    ("line", "expected"),
    [
        ('fence syncscope("workgroup") release', []),
        ('fence syncscope("agent") release', ["fence release"]),
        ("%v = load <4 x i32>, ptr addrspace(1) %p, align 16", ["%v = load <4 x i32>, ptr %p, align 1"]),
        ("%q = addrspacecast ptr addrspace(3) %p to ptr", ["%q = bitcast ptr %p to ptr"]),
        ("call void @f(ptr noundef align 8 %p) #3", ["call void @f(ptr %p)"]),
        ("%q = sdiv i32 %a, 7", ["%q = sdiv i32 %a, 7"]),
    ],
)
def test_instructions_for_x86(line, expected):
    assert for_x86(f"  {line}") == [f"  {one}" for one in expected]


def test_splitting_keeps_brackets_and_strings_whole():
    assert split('a, { b, <c, d> }, "e, f",, g') == ["a", "{ b, <c, d> }", '"e, f"', "g"]


def test_a_module_is_read_whole():
    module = read_module("""%pair = type { i32 }
@v = global i32 0
declare ptr addrspace(4) @"f g"(i32, ptr) #0
define void @k() {
  call void @llvm.experimental.noalias.scope.decl(metadata !1)
  %x = add i32 1, 2
  switch i32 %x, label %a [
    i32 1, label %b
  ]
a:
  %y = add i32 1, 2
b:
  switch i32 %x, label %a [
    i32 2, label %b
  ]
}
attributes #0 = { fast }""")
    declared, defined = module.functions.values()
    assert (declared.name, declared.result_type, declared.parameters, declared.attributes) == (
        "f g",
        "ptr",
        ["i32", "ptr"],
        "{ fast }",
    )
    assert [(block.label, len(block.lines)) for block in defined.blocks] == [("", 2), ("a", 1), ("b", 1)]
    assert defined.blocks[2].lines[0].endswith("i32 2, label %b  ]")
    assert (module.types, module.variables) == (["%pair = type { i32 }"], ["@v = global i32 0"])


@pytest.mark.parametrize(
    ("attributes", "numbers"),
    [("", "i64 1024, i64 32"), ('"amdgpu-flat-work-group-size"="1,256" +wavefrontsize64', "i64 256, i64 64")],
)
def test_the_entry_point_describes_the_kernel(attributes, numbers):
    text = f"define void @k(ptr addrspace(1) %p, i32 %n, ptr byref(%s) %s) #0 {{\nattributes #0 = {attributes}"
    written = entry_point(read_module(text).functions["k"], "48")
    assert f"i64 48, {numbers}, i64 3, ptr @sim_parameters" in written
    assert 'call void @"k"(ptr %value0, i32 %value1, ptr %at2)' in written
    assert re.findall(r"getelementptr \((\S+), ptr null[^]]*i64 (\d)]", written) == [
        ("ptr", "1"),
        ("i32", "0"),
        ("%s", "0"),
    ]


def test_variables_get_their_places():
    variables = read_variables(
        [
            "@small = internal addrspace(3) global [3 x i8] undef",
            "@large = internal addrspace(3) global [2 x i64] undef, align 16",
            "@rest = external addrspace(3) global [0 x i32], align 4",
            "@table = private addrspace(4) constant i32 7, align 4",
            "@set = addrspace(4) externally_initialized constant i32 0, align 4",
            "@elsewhere = external global i32",
        ]
    )
    placement = place_variables(variables, "unit")
    assert (
        placement.lines[0]
        == "%sim.local = type { [0 x <16 x i8>], [2 x i64], [0 x <1 x i8>], [3 x i8], [0 x <4 x i8>] }"
    )
    assert [placement.addresses[name][-2] for name in ("large", "small", "rest")] == ["1", "3", "4"]
    assert placement.local_bytes.endswith("ptr null, i32 0, i32 4) to i64)")
    assert placement.lines[2:] == [
        '@"table" = private constant i32 7, align 4',
        '@"set.unit" = global i32 0, align 4',
        '@"elsewhere" = external global i32, align 1',
    ]
    assert place_variables(variables[:1], "").lines[0].endswith("[3 x i8], [0 x <1 x i8>] }")
    assert (placement.has_local_memory, place_variables(variables[3:], "").has_local_memory) == (True, False)


MODULE = """@used = global ptr @named_by_it
@named_by_it = global ptr @used
@unused = global i32 0
declare void @k_on_the_host()
declare void @llvm.amdgcn.s.barrier()
declare float @llvm.sqrt.f32(float)
declare void @strange()
define void @helper() {
  call void @CALLED()
}
define void @k() {
  %v = load ptr, ptr @used
  call void asm sideeffect "s_waitcnt vmcnt(0)", ""()
  %w = call i32 asm "v_odd $0, $1", "=v,v"(i32 1)
  ret void
}"""
AVAILABLE = frozenset({"sim_wave_s_barrier", "sim_lane_s_nop"})


def test_a_kernel_is_translated_with_what_it_uses():
    text = translate(MODULE.replace("CALLED", "strange"), "k", "unit", AVAILABLE)
    assert re.findall(r'(?m)^@"(\w+)\.unit"', text) == ["used", "named_by_it"]
    assert 'declare float @"llvm.sqrt.f32"(float)' in text
    assert 'define internal void @"k"() alwaysinline nounwind' in text
    assert 'define internal void @"helper"() nounwind' in text
    assert '[28 x i8] c"the device function strange\\00"' in text
    assert "the inline assembly `v_odd $0, $1`" in text
    assert "call void @sim_lane_s_nop()" in text


def test_what_cannot_be_translated():
    with pytest.raises(Lack, match="in helper, which is recursive"):
        translate(MODULE.replace("CALLED", "llvm.amdgcn.s.barrier"), "k", "unit", AVAILABLE)
    with pytest.raises(NotDefined):
        translate(MODULE, "k_on_the_host", "unit", AVAILABLE)
