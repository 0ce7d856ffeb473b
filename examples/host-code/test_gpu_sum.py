"""Run with `pytest --ptxcore-backend mock`, or with `cuda` on a GPU."""

import numpy as np
import pytest
from gpu_sum import KERNEL, gpu_sum

from ptxcore.driver import CudaError, Device
from ptxcore_mock import MockBackend

VALUES = np.ones(1000, np.float32)
# The mock runs no kernel, so the tests on it look at the calls and never at the sum.
calls_only = pytest.mark.filterwarnings("ignore::ptxcore_mock.NotComputedWarning")


@pytest.fixture
def mock():
    with MockBackend("H100") as backend:
        yield backend


def test_the_sum(device):
    if not device.backend.computes:
        pytest.skip("this backend does not run kernels")
    assert gpu_sum(device, VALUES) == 1000


@calls_only
def test_one_launch_covers_the_array(mock):
    gpu_sum(Device(backend=mock), VALUES)
    mock.assert_launched(KERNEL, grid=4, block=256, arguments=[..., ..., np.int32(1000)], times=1)
    mock.assert_copied("to_device", size_bytes=VALUES.nbytes, times=1)


@calls_only
def test_nothing_leaks(mock):
    gpu_sum(Device(backend=mock), VALUES)
    mock.assert_no_leaks()


@calls_only
def test_short_memory_halves_the_pieces(mock):
    mock.fail("allocate", "CUDA_ERROR_OUT_OF_MEMORY", nth=2)
    gpu_sum(Device(backend=mock), VALUES)
    mock.assert_launched(KERNEL, arguments=[..., ..., np.int32(500)], times=2)


def test_a_failed_launch_leaks_nothing(mock):
    mock.fail("launch", "CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES")
    with pytest.raises(CudaError, match="OUT_OF_RESOURCES"):
        gpu_sum(Device(backend=mock), VALUES)
    mock.assert_no_leaks()
