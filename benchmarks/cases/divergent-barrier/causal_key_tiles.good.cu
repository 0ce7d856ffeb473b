// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[128]=iota --arg f32[128]=iota --arg f32[128]=iota --arg f32[128]
// Causal linear attention over tiles of 32 keys, one query per thread; results are scaled by the block's last.
extern "C" __global__ void kernel(const float* q, const float* k, const float* v, float* out) {
  __shared__ float ks[32], vs[32];
  __shared__ float last;
  int t = threadIdx.x, row = blockIdx.x * 64 + t;
  int limit = blockIdx.x * 64 + 63;
  float query = q[row], acc = 0.0f;
  for (int base = 0; base <= limit; base += 32) {
    if (t < 32) ks[t] = k[base + t];
    else vs[t - 32] = v[base + t - 32];
    __syncthreads();
    for (int j = 0; j < 32; ++j)
      if (base + j <= row) acc += query * ks[j] * vs[j];
    __syncthreads();
  }
  if (t == 63) last = acc;
  __syncthreads();
  out[row] = acc / last;
}
