// arch: sm_80
// launch: --grid 2 --block 32,8 --shared 0 --arg f32[1024]=iota --arg f32[1024]
// Transposes one matrix of 16 rows and 32 columns per block.
extern "C" __global__ void kernel(const float* in, float* out) {
  __shared__ float tile[16][32 + 1];  // <- fault
  int x = threadIdx.x, base = blockIdx.x * 512;
  for (int r = threadIdx.y; r < 16; r += 8) tile[x][r] = in[base + r * 32 + x];  // <- fault
  __syncthreads();
  for (int i = threadIdx.y * 32 + x; i < 512; i += 256) out[base + i] = tile[i / 16][i % 16];  // <- fault
}
