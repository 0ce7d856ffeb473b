"""The static checks of `divergent-barrier` and `warp-sync`, for code that no trace reached."""

from __future__ import annotations

from collections.abc import Iterator

from ptxcore import Context, Finding
from ptxcore.ptx import Function, Instruction
from ptxcore_correctness.analysis.early_exits import early_exits
from ptxcore_correctness.analysis.partings import (
    BARRIERS,
    WARP_OPERATIONS,
    indices_of,
    is_block_barrier,
    partings,
    waits_for_threads,
)
from ptxcore_correctness.analysis.values import constant, is_aligned

_FULL_MASK = 0xFFFFFFFF
_FIRST_TO_SCHEDULE_THREADS = 70


def skipped_barriers(function: Function, context: Context, advice: str) -> Iterator[Finding]:
    instructions = function.instructions
    stops = indices_of(function, context, *BARRIERS, "call")
    barriers = [index for index in stops if _needs_everyone(instructions[index])]
    suspects = [index for index in barriers if not context.executed(instructions[index])]
    if len(barriers) < 2 or not suspects:
        return
    waits = {index for index in stops if "warp" not in instructions[index].opcode.modifiers}
    for parting in partings(
        function, context, suspects, stops=waits, holds_up=_needs_everyone, within_warp=False
    ):
        message = f"thread {parting.other} skips this barrier and waits at another"
        yield Finding(parting.at, message, help=advice, related=parting.notes(), cause="skipped")


def hanging_exits(function: Function, context: Context) -> Iterator[Finding]:
    if not indices_of(function, context, *BARRIERS):
        return
    for finding in early_exits(function, context, harm=", which can hang below sm_70"):
        gpu = context.arch or context.target
        if gpu is None or gpu.number >= _FIRST_TO_SCHEDULE_THREADS:
            return
        yield finding


def split_warps(function: Function, context: Context, advice: str) -> Iterator[Finding]:
    instructions = function.instructions
    stops = indices_of(function, context, *BARRIERS, *WARP_OPERATIONS, "call")
    if not any(waits_for_threads(instructions[index].opcode) for index in stops):
        return
    suspects = [
        index
        for index in stops
        if not context.executed(instructions[index]) and _names_all_lanes(function, context, index)
    ]
    for parting in partings(
        function,
        context,
        suspects,
        stops=set(stops),
        holds_up=lambda stop: waits_for_threads(stop.opcode),
        within_warp=True,
    ):
        message = f"the mask names every lane, but thread {parting.other} waits at a barrier"
        yield Finding(parting.at, message, help=advice, related=parting.notes(), cause="split")


def _needs_everyone(instruction: Instruction) -> bool:
    return is_block_barrier(instruction) and is_aligned(instruction)


def _names_all_lanes(function: Function, context: Context, index: int) -> bool:
    instruction = function.instructions[index]
    opcode = instruction.opcode
    is_warp_operation = opcode.name in WARP_OPERATIONS or "warp" in opcode.modifiers
    if not (is_warp_operation and "sync" in opcode.modifiers and instruction.operands):
        return False
    mask = constant(context.facts(function), instruction.operands[-1], index)
    return mask is not None and mask & _FULL_MASK == _FULL_MASK
