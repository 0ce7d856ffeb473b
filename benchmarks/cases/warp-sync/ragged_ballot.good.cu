// arch: sm_80
// launch: --grid 2 --block 64 --shared 0 --arg f32[300]=iota --arg u32[10] --arg i32[2] --arg i32:150 --arg f32:100
// Packs which logits of a row pass a threshold into a bit mask, and counts them.
extern "C" __global__ void kernel(const float* logits, unsigned* bits, int* kept, int n, float floor) {
  __shared__ int counts[2];
  int t = threadIdx.x, lane = t & 31, words = (n + 31) / 32, count = 0;
  for (int i = t; i < words * 32; i += 64) {
    bool keep = i < n && logits[blockIdx.x * n + i] > floor;
    unsigned word = __ballot_sync(0xffffffffu, keep);
    if (lane == 0) bits[blockIdx.x * words + i / 32] = word;
    count += __popc(word);
  }
  if (lane == 0) counts[t / 32] = count;
  __syncthreads();
  if (t == 0) kept[blockIdx.x] = counts[0] + counts[1];
}
