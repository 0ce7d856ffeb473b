// arch: sm_80
// launch: --grid 2 --block 32 --shared 0 --arg f32[1024]=iota --arg f32[512] --arg i32:16
// Keeps the eight largest router logits of each token by insertion.
extern "C" __global__ void kernel(const float* logits, float* out, int experts) {
  int token = blockIdx.x * blockDim.x + threadIdx.x;
  float best[8];
  for (int k = 0; k < 8; ++k) best[k] = -1e30f;
  for (int e = 0; e < experts; ++e) {
    float x = logits[token * experts + e];
    if (x <= best[7]) continue;
    int p = 7;
#pragma unroll 1
    for (; p > 0 && best[p - 1] < x; --p) best[p] = best[p - 1];
    best[p] = x;
  }
  for (int k = 0; k < 8; ++k) out[token * 8 + k] = best[k];
}
