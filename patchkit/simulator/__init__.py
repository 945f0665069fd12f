"""Runs a HIP build's own binaries on a simulated AMD card. docs/simulator.md says what it checks.

A kernel is cut out of its source's LLVM IR, and `ir/` translates it for x86-64. Each AMD intrinsic becomes a call of
the C++ in `native/` that has its name: a `LANE` function if one lane can compute it, or else a `WAVE` function.
A runtime call is defined in any other file of `native/`.

Blocks are spread over all cores, and within a block each GPU thread is a fiber. A lane runs alone until it comes to a
meeting: a shuffle, a vote, a matrix instruction, a barrier, or an access to local memory whose order matters. Then the
lanes of the wave that are furthest behind go on, counting the turns of each loop. So lanes that diverge meet again
where their paths join, as a wave's do. In a kernel with local memory the waves of a block keep step too. In any other,
each wave runs to its next barrier, and every other block takes its waves in reverse.

Observers watch the accesses to local memory; each is one file in `native/`.
"""
