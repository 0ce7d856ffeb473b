"""Logs of NVIDIA's compilers (the driver's JIT, ptxas, the linkers, NVRTC and nvcc) as data."""

from ptxcore.jit.entries import Diagnostic, Resources
from ptxcore.jit.errors import CompileError
from ptxcore.jit.log import JitLog

__all__ = ["CompileError", "Diagnostic", "JitLog", "Resources"]
