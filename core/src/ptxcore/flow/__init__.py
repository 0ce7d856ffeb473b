"""What instructions read, write and do, and the facts about a function that follow from it."""

from ptxcore.flow.definitions import Definition, Definitions, Merge
from ptxcore.flow.dominators import DominatorTree
from ptxcore.flow.effects import Effect, addresses, effects
from ptxcore.flow.facts import Facts
from ptxcore.flow.graph import Block, FlowGraph
from ptxcore.flow.liveness import Liveness
from ptxcore.flow.loops import Loop, Loops
from ptxcore.flow.roles import overwrites, reads, writes
from ptxcore.flow.solver import solve

__all__ = [
    "Block",
    "Definition",
    "Definitions",
    "DominatorTree",
    "Effect",
    "Facts",
    "FlowGraph",
    "Liveness",
    "Loop",
    "Loops",
    "Merge",
    "addresses",
    "effects",
    "overwrites",
    "reads",
    "solve",
    "writes",
]
