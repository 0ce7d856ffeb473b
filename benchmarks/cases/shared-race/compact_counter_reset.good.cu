// arch: sm_80
// launch: --grid 2 --block 128 --shared 0 --arg i32[768]=iota --arg i32[768] --arg i32[1] --arg i32:768
// Keeps the multiples of three, staging each chunk in a shared queue.
extern "C" __global__ void kernel(const int* in, int* out, int* total, int n) {
  __shared__ int queue[128];
  __shared__ int count, start;
  int t = threadIdx.x;
  for (int base = blockIdx.x * 128; base < n; base += gridDim.x * 128) {
    if (t == 0) count = 0;
    __syncthreads();
    int v = in[base + t];
    if (v % 3 == 0) queue[atomicAdd(&count, 1)] = v;
    __syncthreads();
    if (t == 0) start = atomicAdd(total, count);
    __syncthreads();
    if (t < count) out[start + t] = queue[t];
    __syncthreads();
  }
}
