// arch: sm_80
// launch: --grid 2 --block 128 --shared 0 --arg u32[256]=iota --arg u32[256]
// Sorts the hashes of each block's keys with a bitonic network.
extern "C" __global__ void kernel(const unsigned* in, unsigned* out) {
  __shared__ unsigned key[128];
  unsigned t = threadIdx.x;
  key[t] = in[blockIdx.x * 128 + t] * 2654435761u;
  __syncthreads();
  for (unsigned size = 2; size <= 128; size <<= 1) {
    for (unsigned stride = size >> 1; stride > 0; stride >>= 1) {
      unsigned other = t ^ stride;
      if (other > t) {
        unsigned a = key[t], b = key[other];
        if ((a > b) == ((t & size) == 0)) {
          key[t] = b;
          key[other] = a;
        }
      }
      if (stride >= 32 || stride == 1) __syncthreads();
      else __syncwarp();
    }
  }
  out[blockIdx.x * 128 + t] = key[t];
}
