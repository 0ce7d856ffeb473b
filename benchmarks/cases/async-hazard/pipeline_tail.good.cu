// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[3072]=iota --arg f32[128] --arg i32:6
// Sums tiles of 256 values through a three-stage cp.async pipeline.
static __device__ __forceinline__ void fetch(float* to, const float* from) {
  unsigned dst = __cvta_generic_to_shared(to);
  size_t src = __cvta_generic_to_global(from);
  asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" ::"r"(dst), "l"(src) : "memory");
}
static __device__ __forceinline__ void commit() { asm volatile("cp.async.commit_group;" ::: "memory"); }
extern "C" __global__ void kernel(const float* in, float* out, int tiles) {
  __shared__ __align__(16) float stage[3][256];
  int t = threadIdx.x;
  const float* mine = in + blockIdx.x * tiles * 256 + 4 * t;
  for (int s = 0; s < 2; ++s) {
    if (s < tiles) fetch(&stage[s][4 * t], mine + s * 256);
    commit();
  }
  float acc = 0.0f;
  for (int k = 0; k < tiles; ++k) {
    asm volatile("cp.async.wait_group 1;" ::: "memory");
    __syncthreads();
    if (k + 2 < tiles) {
      fetch(&stage[(k + 2) % 3][4 * t], mine + (k + 2) * 256);
    }
    commit();
    for (int j = 0; j < 4; ++j) acc += stage[k % 3][j * 64 + t];
  }
  out[blockIdx.x * 64 + t] = acc;
}
