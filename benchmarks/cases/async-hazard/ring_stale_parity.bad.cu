// arch: sm_90
// launch: --grid 2 --block 64 --shared 0 --arg f32[768]=iota --arg f32[128] --arg i32:6
// Sums tiles of 64 values through a ring of two buffers, each filled by a bulk copy with its own mbarrier.
static __device__ __forceinline__ void await(unsigned bar, unsigned parity) {
  unsigned done;
  do {
    asm volatile("{ .reg .pred p; mbarrier.try_wait.parity.shared::cta.b64 p, [%1], %2; selp.u32 %0, 1, 0, p; }"
                 : "=r"(done) : "r"(bar), "r"(parity) : "memory");
  } while (!done);
}
static __device__ __forceinline__ void fetch(float* to, const float* from, unsigned bar) {
  unsigned dst = __cvta_generic_to_shared(to);
  size_t src = __cvta_generic_to_global(from);
  asm volatile("mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], 256;" ::"r"(bar) : "memory");
  asm volatile("cp.async.bulk.shared::cluster.global.mbarrier::complete_tx::bytes [%0], [%1], 256, [%2];"  // <- fault
               ::"r"(dst), "l"(src), "r"(bar) : "memory");  // <- fault
}
extern "C" __global__ void kernel(const float* in, float* out, int tiles) {
  __shared__ __align__(16) float ring[2][64];
  __shared__ unsigned long long full[2];
  unsigned t = threadIdx.x, bar = __cvta_generic_to_shared(full);
  const float* row = in + blockIdx.x * tiles * 64;
  if (t < 2) asm volatile("mbarrier.init.shared::cta.b64 [%0], 1;" ::"r"(bar + 8 * t) : "memory");
  asm volatile("fence.proxy.async;" ::: "memory");
  __syncthreads();
  if (t == 0)
    for (int s = 0; s < 2 && s < tiles; ++s) fetch(ring[s], row + s * 64, bar + 8 * s);
  float acc = 0.0f;
  for (int k = 0; k < tiles; ++k) {
    int s = k & 1;
    await(bar + 8 * s, 0);  // <- fault
    acc += ring[s][t];  // <- fault
    __syncthreads();
    if (t == 0 && k + 2 < tiles) fetch(ring[s], row + (k + 2) * 64, bar + 8 * s);  // <- fault
  }
  out[blockIdx.x * 64 + t] = acc;
}
