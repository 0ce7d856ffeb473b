// Reverse each run of 256 values, loading them with cp.async, which needs sm_80.
// Launch with 256 threads a block, and one block for each run.

#include <cuda_pipeline.h>

__global__ void async_reverse(float* data) {
  __shared__ float staged[256];
  float* mine = data + blockIdx.x * 256 + threadIdx.x;
  __pipeline_memcpy_async(&staged[threadIdx.x], mine, sizeof(float));
  __pipeline_commit();
  __pipeline_wait_prior(0);
  __syncthreads();
  *mine = staged[255 - threadIdx.x];
}
