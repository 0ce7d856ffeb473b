// Transpose a matrix through a shared tile, padded to avoid bank conflicts.
// Launch with 32 x 32 threads a block.

constexpr int TILE = 32;

__global__ void transpose(const float* input, float* output, int rows, int columns) {
  __shared__ float tile[TILE][TILE + 1];
  int row = blockIdx.y * TILE + threadIdx.y, column = blockIdx.x * TILE + threadIdx.x;
  if (row < rows && column < columns) tile[threadIdx.y][threadIdx.x] = input[row * columns + column];
  __syncthreads();

  row = blockIdx.y * TILE + threadIdx.x, column = blockIdx.x * TILE + threadIdx.y;
  if (row < rows && column < columns) output[column * rows + row] = tile[threadIdx.x][threadIdx.y];
}
