"""The `cuda` backend: NVIDIA's driver, through cuda-python."""

from __future__ import annotations

from collections.abc import Iterable

from ptxcore import hookimpl
from ptxcore.driver import Backend, BackendFactory

__all__: list[str] = []


@hookimpl
def ptxcore_backends() -> Iterable[BackendFactory]:
    return [BackendFactory(name="cuda", create=_create)]


def _create() -> Backend:
    from ptxcore_cuda.backend import CudaBackend

    return CudaBackend()
