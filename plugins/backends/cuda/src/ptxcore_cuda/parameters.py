"""Kernel arguments, checked against the PTX and laid out for `cuLaunchKernel`.

The driver is told neither their number nor their sizes. It reads what the kernel declares from
wherever the pointers lead, so a mistake would crash the process or pass stray bytes.
"""

from __future__ import annotations

import ctypes
from collections.abc import Sequence
from functools import cached_property

import ptxcore
from ptxcore.driver import CudaError


class Signatures:
    """The parameter sizes of a module's kernels, read on the first launch.

    They come from the text because `cuFuncGetParamInfo` is missing from drivers before 12.4.
    """

    def __init__(self, ptx: str) -> None:
        self._ptx = ptx

    def check(self, kernel: str, arguments: Sequence[bytes]) -> None:
        sizes = self._sizes.get(kernel)
        if sizes is None:
            message = f"ptxcore cannot read the parameters of '{kernel}'; run `ptxcore check` on it"
            raise CudaError("CUDA_ERROR_NOT_SUPPORTED", message)
        given = [len(argument) for argument in arguments]
        if given != sizes:
            message = f"'{kernel}' takes arguments of {sizes} bytes, but was given {given}"
            raise CudaError("CUDA_ERROR_INVALID_VALUE", message)

    @cached_property
    def _sizes(self) -> dict[str, list[int]]:
        module = ptxcore.parse(self._ptx)
        errors = [error.start for error in module.syntax_errors]
        return {
            kernel.name: [parameter.size_bytes for parameter in kernel.parameters]
            for kernel in module.kernels
            # A head that our reader stumbled in may have lost parameters.
            if kernel.body and not any(kernel.start <= at <= kernel.body.start for at in errors)
        }


class ArgumentTable:
    """A `void **` at `address`, valid for as long as this object is referred to."""

    def __init__(self, arguments: Sequence[bytes]) -> None:
        self._values = [ctypes.create_string_buffer(bytes(argument)) for argument in arguments]
        self._table = (ctypes.c_void_p * len(arguments))(*map(ctypes.addressof, self._values))
        self.address = ctypes.addressof(self._table) if arguments else 0
