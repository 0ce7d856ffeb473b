// arch: sm_90
// launch: --grid 2 --block 64 --shared 0 --arg f32[512]=iota --arg f32[512] --arg i32:4
// Applies SiLU to tiles of 64 values and writes each with a bulk store.
extern "C" __global__ void kernel(const float* in, float* out, int tiles) {
  __shared__ __align__(16) float stage[64];
  unsigned t = threadIdx.x, src = __cvta_generic_to_shared(stage);
  for (int k = 0; k < tiles; ++k) {
    int base = (blockIdx.x * tiles + k) * 64;
    float x = in[base + t];
    stage[t] = x / (1.0f + __expf(-x));
    asm volatile("fence.proxy.async;" ::: "memory");
    __syncthreads();
    if (t == 0) {
      size_t dst = __cvta_generic_to_global(out + base);
      asm volatile("cp.async.bulk.global.shared::cta.bulk_group [%0], [%1], 256;" ::"l"(dst), "r"(src) : "memory");
      asm volatile("cp.async.bulk.commit_group;" ::: "memory");
      asm volatile("cp.async.bulk.wait_group.read 0;" ::: "memory");
    }
    __syncthreads();
  }
  if (t == 0) asm volatile("cp.async.bulk.wait_group 0;" ::: "memory");
}
