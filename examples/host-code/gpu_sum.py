"""Sums an array on a device, in smaller pieces when memory is short."""

from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from ptxcore.driver import Buffer, CudaError, Device, LaunchConfig

PTX = Path(__file__).parent.parent / "kernels" / "reduce.ptx"
KERNEL = "_Z6reducePKfPfi"
BLOCK = 256


def gpu_sum(device: Device, values: NDArray[np.float32]) -> float:
    """The sum of a flat array that is not empty."""
    with device.load_ptx(PTX.read_bytes()) as module, device.zeros(1, np.float32) as total:
        reduce = module.get_kernel(KERNEL)
        staging, capacity = _largest_buffer(device, len(values))
        with staging:
            for start in range(0, len(values), capacity):
                piece = values[start : start + capacity]
                staging.copy_from(piece)
                config = LaunchConfig(grid=(len(piece) + BLOCK - 1) // BLOCK, block=BLOCK)
                reduce.launch(config, staging, total, np.int32(len(piece)))
        return float(total.to_numpy()[0])


def _largest_buffer(device: Device, count: int) -> tuple[Buffer, int]:
    while True:
        try:
            return device.empty(count, np.float32), count
        except CudaError as error:
            if error.name != "CUDA_ERROR_OUT_OF_MEMORY" or count <= BLOCK:
                raise
            count = (count + 1) // 2
