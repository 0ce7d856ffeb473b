// arch: sm_80
// launch: --grid 2 --block 96 --shared 1552 --arg f32[768]=iota --arg f32[768]
// Scales each warp's 128 values by their largest magnitude and reverses the block's vectors.
extern "C" __global__ void kernel(const float4* in, float4* out) {
  extern __shared__ __align__(16) float smem[];
  int t = threadIdx.x, warps = blockDim.x / 32, mirror = blockDim.x - 1 - t;
  float4* stage = reinterpret_cast<float4*>(smem + warps);  // <- fault
  float4 v = in[blockIdx.x * blockDim.x + t];
  float top = fmaxf(fmaxf(fabsf(v.x), fabsf(v.y)), fmaxf(fabsf(v.z), fabsf(v.w)));
  for (int d = 16; d > 0; d >>= 1) top = fmaxf(top, __shfl_xor_sync(0xffffffffu, top, d));
  if (t % 32 == 0) smem[t / 32] = top;
  stage[t] = v;  // <- fault
  __syncthreads();
  v = stage[mirror];  // <- fault
  float r = 1.0f / smem[mirror / 32];
  out[blockIdx.x * blockDim.x + t] = make_float4(v.x * r, v.y * r, v.z * r, v.w * r);
}
