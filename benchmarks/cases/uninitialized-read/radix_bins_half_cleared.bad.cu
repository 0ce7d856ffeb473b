// arch: sm_80
// launch: --grid 2 --block 128 --shared 0 --arg u32[1024]=iota --arg u32[512] --arg i32:1024 --arg i32:0
// Per-block histogram of one 8-bit digit for a radix sort.
extern "C" __global__ void kernel(const unsigned* keys, unsigned* hist, int n, int shift) {
  __shared__ unsigned bins[256];
  int t = threadIdx.x;
  bins[t] = 0;  // <- fault
  __syncthreads();
  for (int i = blockIdx.x * blockDim.x + t; i < n; i += gridDim.x * blockDim.x)
    atomicAdd(&bins[(keys[i] >> shift) & 255], 1u);  // <- fault
  __syncthreads();
  for (int b = t; b < 256; b += blockDim.x) hist[b * gridDim.x + blockIdx.x] = bins[b];  // <- fault
}
