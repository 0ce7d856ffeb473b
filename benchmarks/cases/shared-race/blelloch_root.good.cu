// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[256]=iota --arg f32[256]
// Turns 128 weights per block into an exclusive cumulative distribution with a work-efficient scan.
extern "C" __global__ void kernel(const float* in, float* cdf) {
  __shared__ float s[128];
  int t = threadIdx.x, i = blockIdx.x * 128 + t;
  s[t] = in[i];
  s[t + 64] = in[i + 64];
  for (int step = 1; step < 128; step <<= 1) {
    __syncthreads();
    int r = (t + 1) * 2 * step - 1;
    if (r < 128) s[r] += s[r - step];
  }
  __syncthreads();
  float total = s[127];
  __syncthreads();
  if (t == 0) s[127] = 0.0f;
  for (int step = 64; step > 0; step >>= 1) {
    __syncthreads();
    int r = (t + 1) * 2 * step - 1;
    if (r < 128) {
      float left = s[r - step];
      s[r - step] = s[r];
      s[r] += left;
    }
  }
  __syncthreads();
  cdf[i] = s[t] / total;
  cdf[i + 64] = s[t + 64] / total;
}
