"""Measures what a launch executes and moves."""

from ptxcore_performance.traffic_results import Traffic

__all__ = ["Traffic"]
