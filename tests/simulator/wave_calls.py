"""The instructions that move values between lanes. Each expectation is a rearrangement of the lanes' values."""

import numpy as np
from instructions import Call

OLD = -5
EVERY_LANE = -1
ALL_BUT_A_FEW = ~0b1000101


def shifted(values, step, fill):
    """Along the last axis, towards the higher lanes."""
    moved = np.roll(values, step, axis=-1)
    moved[..., slice(step) if step > 0 else slice(step, None)] = fill
    return moved


def moves_by_control(values, fill):
    rows = values.reshape(-1, 16)
    moves = {
        0b01_00_11_11: values.reshape(-1, 4)[:, [3, 3, 0, 1]],
        0x103: shifted(rows, -3, fill),
        0x113: shifted(rows, 3, fill),
        0x125: np.roll(rows, 5, axis=1),
        0x140: rows[:, ::-1],
        0x141: values.reshape(-1, 8)[:, ::-1],
        0x156: np.repeat(rows[:, 6], 16),
        0x169: rows[:, np.arange(16) ^ 9],
    }
    if len(values) == 64:
        moves |= {
            0x130: shifted(values, -1, fill),
            0x134: np.roll(values, -1),
            0x138: shifted(values, 1, fill),
            0x13C: np.roll(values, 1),
            0x142: np.repeat([fill, *rows[:3, 15]], 16),
            0x143: np.repeat([fill, values[31]], 32),
        }
    return {control: moved.ravel().astype(np.int32) for control, moved in moves.items()}


def dpp(values):
    update = "llvm.amdgcn.update.dpp.i32"
    for fill in (OLD, 0):
        for control, moved in moves_by_control(values, fill).items():
            yield Call(update, moved, (OLD, values, control, 15, 15, fill == 0))
    mirrored = moves_by_control(values, OLD)[0x140]
    masked = np.full_like(values, OLD).reshape(-1, 4, 4)
    masked[1, [0, 2]] = mirrored.reshape(-1, 4, 4)[1, [0, 2]]
    yield Call(update, masked.ravel(), (OLD, values, 0x140, 0b0010, 0b0101, True))
    from_active = moves_by_control(without_inactive(values, OLD), OLD)[0x140]
    yield Call(update, from_active, (OLD, values, 0x140, 15, 15, False), active=ALL_BUT_A_FEW)
    yield Call("llvm.amdgcn.mov.dpp.i32", moves_by_control(values, 0)[0x113], (values, 0x113, 15, 15, True))


def without_inactive(values, fill):
    return np.array([value if ALL_BUT_A_FEW >> lane & 1 else fill for lane, value in enumerate(values)], np.int32)


def permutations(values):
    lanes = len(values)
    order = [3, 15, 0, 8, 8, 1, 2, 7, 12, 4, 5, 6, 9, 10, 11, 6]
    low, high = (sum(index << 4 * place for place, index in enumerate(half)) for half in (order[:8], order[8:]))
    for active, fill in ((EVERY_LANE, OLD), (ALL_BUT_A_FEW, OLD), (ALL_BUT_A_FEW, 0)):
        seen = values if active == EVERY_LANE else without_inactive(values, fill)
        pairs = seen.reshape(-1, 2, 16)
        arguments = (OLD, values, low, high, False, fill == 0)
        yield Call("llvm.amdgcn.permlane16.i32", pairs[:, :, order].ravel(), arguments, active=active)
        yield Call("llvm.amdgcn.permlanex16.i32", pairs[:, ::-1, order].ravel(), arguments, active=active)
        if fill == OLD and active != EVERY_LANE:
            continue
        yield Call("llvm.amdgcn.permlane64.i32", np.roll(seen, 32), (values,), active=active)
        sources = np.arange(lanes, dtype=np.int32) * 7
        yield Call("llvm.amdgcn.ds.bpermute", seen.take(sources, mode="wrap"), (4 * sources, values), active=active)
        quads = seen.reshape(-1, 4)[:, [2, 0, 3, 3]].ravel()
        yield Call("llvm.amdgcn.ds.swizzle", quads, (values, 0x8000 | 0b11_11_00_10), active=active)
        # The three masks clear bit 0, set bit 1 and flip bit 3 of a lane's number.
        by_masks = seen.reshape(-1, 2, 2, 2, 4)[:, :, ::-1, :, [2, 2, 2, 2]].ravel()
        yield Call("llvm.amdgcn.ds.swizzle", by_masks, (values, 8 << 10 | 2 << 5 | 30), active=active)


def reads_and_votes(values):
    lanes = len(values)

    def everywhere(value, dtype=np.int32):
        return np.full(lanes, value, dtype)

    yield Call("llvm.amdgcn.readfirstlane.i32", everywhere(values[1]), (values,), active=ALL_BUT_A_FEW)
    yield Call("llvm.amdgcn.readlane.i32", everywhere(values[9]), (values, 9))
    yield Call("__ockl_lane_u32", np.arange(lanes, dtype=np.uint32), ())
    yield Call("llvm.amdgcn.wavefrontsize", everywhere(lanes), ())
    odd = values % 2
    mask = sum(int(bit) << lane for lane, bit in enumerate(odd)) & ALL_BUT_A_FEW
    for dtype in (np.uint32, np.uint64)[lanes // 64 :]:
        name = f"llvm.amdgcn.ballot.i{8 * dtype().itemsize}"
        yield Call(name, everywhere(mask, dtype), (odd.astype(bool),), active=ALL_BUT_A_FEW)
    yield Call("llvm.amdgcn.icmp.i64.i32", everywhere(mask, np.uint64), (odd, 0, 33), active=ALL_BUT_A_FEW)
    for votes in (odd, 0 * odd, without_inactive(values, 0), 1 - without_inactive(everywhere(1), 0)):
        counted = [bool(vote) for lane, vote in enumerate(votes) if ALL_BUT_A_FEW >> lane & 1]
        yield Call("__ockl_wfany_i32", everywhere(any(counted), bool), (votes,), active=ALL_BUT_A_FEW)
        yield Call("__ockl_wfall_i32", everywhere(all(counted), bool), (votes,), active=ALL_BUT_A_FEW)
    bits = [int(bit) for bit in f"{0x1234ABCD:032b}"[::-1]]
    for name, counted in (("lo", bits + [0] * 32), ("hi", [0] * 32 + bits)):
        below = np.array([3 + sum(counted[:lane]) for lane in range(lanes)], np.int32)
        yield Call(f"llvm.amdgcn.mbcnt.{name}", below, (0x1234ABCD, 3))


def wave_calls(lanes):
    values = np.random.default_rng(2).permutation(lanes).astype(np.int32) + 100
    return [*dpp(values), *permutations(values), *reads_and_votes(values)]
