"""Prints a unit's device code as Rust."""

from ptxcore_rust.device.code import DeviceCode, Kernel, Static
from ptxcore_rust.device.program import print_program

__all__ = ["DeviceCode", "Kernel", "Static", "print_program"]
