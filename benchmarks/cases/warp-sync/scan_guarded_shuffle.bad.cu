// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg i32[128]=iota --arg i32[128]
// Inclusive prefix sum over each block of two warps.
extern "C" __global__ void kernel(const int* in, int* out) {
  __shared__ int carry;
  int t = threadIdx.x, lane = t & 31, x = in[blockIdx.x * 64 + t];
  for (int d = 1; d < 32; d <<= 1) {
    if (lane >= d) x += __shfl_up_sync(0xffffffffu, x, d);  // <- fault
  }
  if (t == 31) carry = x;
  __syncthreads();
  out[blockIdx.x * 64 + t] = t < 32 ? x : x + carry;
}
