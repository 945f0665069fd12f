"""The device library's votes of a whole block, such as __syncthreads_or. They are made of barriers, as on a card."""

_VOTE = """
define i32 @__ockl_wgred_{operation}_i32(i32 %own) alwaysinline convergent {{
  store i32 {neutral}, ptr addrspace(3) @sim.vote
  call void @llvm.amdgcn.s.barrier()
  %before = atomicrmw {operation} ptr addrspace(3) @sim.vote, i32 %own monotonic
  call void @llvm.amdgcn.s.barrier()
  %all = load i32, ptr addrspace(3) @sim.vote
  call void @llvm.amdgcn.s.barrier()
  ret i32 %all
}}
"""
_NEUTRAL = {"or": 0, "and": -1, "add": 0}

VOTES = "".join(
    [
        "@sim.vote = internal addrspace(3) global i32 undef, align 4\n",
        "declare void @llvm.amdgcn.s.barrier()\n",
        *(_VOTE.format(operation=operation, neutral=neutral) for operation, neutral in _NEUTRAL.items()),
    ]
)
"""IR to link with a kernel."""
