"""What the targets must know about device code beyond its types: calls, spaces and divergence."""

from ptxcore_frontend.analysis.converging import converged
from ptxcore_frontend.analysis.facts import Analysis, DivergentSync, analyse, analyse_program
from ptxcore_frontend.analysis.lockstep import ImplicitSync
from ptxcore_frontend.analysis.needs import Needs
from ptxcore_frontend.analysis.spaces import AddressSpace
from ptxcore_frontend.analysis.text_edits import barrier_edits

__all__ = [
    "AddressSpace",
    "Analysis",
    "DivergentSync",
    "ImplicitSync",
    "Needs",
    "analyse",
    "analyse_program",
    "barrier_edits",
    "converged",
]
