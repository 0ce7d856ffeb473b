// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[512]=iota --arg f32[128] --arg f32[2] --arg i32:256
// Online softmax statistics of a row: its maximum and each thread's share of the denominator.
extern "C" __global__ void kernel(const float* scores, float* partial, float* row_max, int n) {
  __shared__ float warp_max[2];
  __shared__ float running;
  int t = threadIdx.x;
  float sum = 0.0f;
  if (t == 0) running = -1e30f;
  for (int base = 0; base < n; base += 64) {
    float x = scores[blockIdx.x * n + base + t], top = x;
    for (int d = 16; d > 0; d >>= 1) top = fmaxf(top, __shfl_xor_sync(0xffffffffu, top, d));
    if (t % 32 == 0) warp_max[t / 32] = top;
    __syncthreads();
    float before = running;
    float now = fmaxf(before, fmaxf(warp_max[0], warp_max[1]));
    sum = sum * __expf(before - now) + __expf(x - now);
    __syncthreads();
    if (t == 0) running = now;
  }
  partial[blockIdx.x * 64 + t] = sum;
  if (t == 0) row_max[blockIdx.x] = running;
}
