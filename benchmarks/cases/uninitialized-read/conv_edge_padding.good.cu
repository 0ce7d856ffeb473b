// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[128]=iota --arg f32[4]=iota --arg f32[128]
// Causal convolution of width four, as in a state-space layer.
extern "C" __global__ void kernel(const float* x, const float* w, float* y) {
  __shared__ float tile[3 + 64];
  int t = threadIdx.x, i = blockIdx.x * 64 + t;
  tile[3 + t] = x[i];
  if (t < 3) tile[t] = i >= 3 ? x[i - 3] : 0.0f;
  __syncthreads();
  float acc = 0.0f;
  for (int k = 0; k < 4; ++k) acc += w[k] * tile[t + k];
  y[i] = acc;
}
