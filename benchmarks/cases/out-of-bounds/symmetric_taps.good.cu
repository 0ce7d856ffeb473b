// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[136]=iota --arg f32[128] --arg i32:4
// Symmetric filter of radius up to four; the table holds the centre tap and one side.
__constant__ float taps[5] = {0.2270f, 0.1946f, 0.1216f, 0.0541f, 0.0162f};
extern "C" __global__ void kernel(const float* in, float* out, int radius) {
  int i = blockIdx.x * blockDim.x + threadIdx.x;
  float sum = 0.0f;
  for (int k = -radius; k <= radius; ++k)
    sum += taps[abs(k)] * in[i + radius + k];
  out[i] = sum;
}
