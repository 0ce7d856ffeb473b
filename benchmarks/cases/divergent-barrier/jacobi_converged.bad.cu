// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[128]=iota --arg f32[128] --arg i32:8
// Relaxes each block's values until they stop changing, then writes their forward differences.
extern "C" __global__ void kernel(const float* in, float* out, int sweeps) {
  __shared__ float u[66];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  u[t + 1] = in[i];
  if (t < 2) u[t * 65] = 0.0f;
  for (int s = 0; s < sweeps; ++s) {
    __syncthreads();  // <- fault
    float next = 0.5f * (u[t] + u[t + 2]);
    bool settled = fabsf(next - u[t + 1]) < 1e-3f;
    if (settled) break;  // <- fault
    __syncthreads();  // <- fault
    u[t + 1] = next;
  }
  __syncthreads();  // <- fault
  out[i] = u[t + 2] - u[t + 1];
}
