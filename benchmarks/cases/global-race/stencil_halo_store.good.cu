// arch: sm_80
// launch: --grid 3 --block 64 --shared 0 --arg f32[188]=iota --arg f32[188]
// Three-point smoothing with overlapping tiles: 64 threads load, and each tile yields 62 results.
extern "C" __global__ void kernel(const float* in, float* out) {
  __shared__ float tile[64];
  int t = threadIdx.x, i = blockIdx.x * 62 + t;
  float v = in[i];
  tile[t] = v;
  __syncthreads();
  bool inner = t > 0 && t < 63;
  if (inner) v = 0.25f * tile[t - 1] + 0.5f * v + 0.25f * tile[t + 1];
  if (inner) out[i] = v;
}
