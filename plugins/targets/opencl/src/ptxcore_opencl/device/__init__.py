"""Prints a unit's device code as OpenCL C."""

from ptxcore_opencl.device.code import BUILD_OPTIONS, SUPPORT_HEADER, DeviceCode, Feature, Kernel

__all__ = ["BUILD_OPTIONS", "SUPPORT_HEADER", "DeviceCode", "Feature", "Kernel"]
