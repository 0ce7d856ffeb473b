// arch: sm_80
// launch: --grid 2 --block 32,4,2 --shared 0 --arg f32[8192]=iota --arg f32[64]=iota --arg f32[128] --arg i32:64 --arg i32:128
// Split-K matrix-vector product: x picks the column, y the slice of K, z one of two column tiles.
extern "C" __global__ void kernel(const float* w, const float* x, float* y, int depth, int cols) {
  __shared__ float part[4][64];
  int local = threadIdx.z * 32 + threadIdx.x, col = blockIdx.x * 64 + local;
  int slot = threadIdx.x;  // <- fault
  float acc = 0.0f;
  for (int k = threadIdx.y; k < depth; k += 4) acc += w[k * cols + col] * x[k];
  part[threadIdx.y][slot] = acc;  // <- fault
  __syncthreads();
  if (threadIdx.y == 0) y[col] = part[0][slot] + part[1][slot] + part[2][slot] + part[3][slot];
}
