// arch: sm_80
// launch: --grid 2 --block 128 --shared 0 --arg f32[256]=iota --arg f32[128]=iota --arg f32[128]=iota
// Applies rotary embedding in place to one head of 128 values per block.
extern "C" __global__ void kernel(float* q, const float* cosines, const float* sines) {
  int t = threadIdx.x, f = blockIdx.x * 64 + (t & 63);
  float* head = q + blockIdx.x * 128;
  float partner = head[t ^ 64];  // <- fault
  float rotated = head[t] * cosines[f] + (t < 64 ? -partner : partner) * sines[f];
  head[t] = rotated;  // <- fault
}
