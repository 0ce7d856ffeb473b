// Support for code that ptxcore ported from CUDA. It is yours to keep and to edit.
//
// CUDA's warps have 32 lanes; AMD's wavefronts have 32 or 64. The functions here treat a wavefront
// of 64 as two warps, so lane numbers stay below 32 and masks stay 32 bits wide. The lanes in a
// mask must reach the same call together, since a wavefront has one program counter.
#ifndef PTXCORE_HIP_H
#define PTXCORE_HIP_H

#include <hip/hip_runtime.h>

#ifdef __cplusplus
namespace ptxcore {

constexpr int warpSize = 32;
constexpr unsigned fullMask = 0xffffffffu;

__device__ inline int lane_id() { return __lane_id() % warpSize; }

// Votes. HIP's ballot covers the wavefront: keep the half that is this warp.

__device__ inline unsigned ballot_sync(unsigned mask, int predicate) {
  return static_cast<unsigned>(__ballot(predicate) >> (__lane_id() & 32)) & mask;
}
__device__ inline int any_sync(unsigned mask, int predicate) {
  return ballot_sync(mask, predicate) != 0;
}
__device__ inline int all_sync(unsigned mask, int predicate) {
  return ballot_sync(mask, !predicate) == 0;
}
__device__ inline int uni_sync(unsigned mask, int predicate) {
  const unsigned yes = ballot_sync(mask, predicate), no = ballot_sync(mask, !predicate);
  return yes == 0 || no == 0;
}
__device__ inline unsigned activemask() { return ballot_sync(fullMask, 1); }

// The lanes already run in step; this keeps their memory accesses on either side of the call.
__device__ inline void syncwarp(unsigned = fullMask) {
  __builtin_amdgcn_fence(__ATOMIC_RELEASE, "wavefront");
  __builtin_amdgcn_wave_barrier();
  __builtin_amdgcn_fence(__ATOMIC_ACQUIRE, "wavefront");
}

// Shuffles. `width` splits the warp into segments; a lane with no source keeps its own value.

template <class T> __device__ inline T read_lane(T value, int lane) {
  int words[(sizeof(T) + 3) / 4] = {};
  __builtin_memcpy(words, &value, sizeof(T));
  for (int& word : words) word = __shfl(word, lane, warpSize);
  __builtin_memcpy(static_cast<void*>(&value), words, sizeof(T));
  return value;
}
template <class T> __device__ inline T shfl_sync(unsigned, T value, int lane, int width = warpSize) {
  return read_lane(value, (lane_id() & -width) | (lane & (width - 1)));
}
template <class T>
__device__ inline T shfl_up_sync(unsigned, T value, unsigned delta, int width = warpSize) {
  const int self = lane_id(), source = self - static_cast<int>(delta % warpSize);
  return read_lane(value, source >= (self & -width) ? source : self);
}
template <class T>
__device__ inline T shfl_down_sync(unsigned, T value, unsigned delta, int width = warpSize) {
  const int self = lane_id(), source = self + static_cast<int>(delta % warpSize);
  return read_lane(value, source <= (self | (width - 1)) ? source : self);
}
template <class T>
__device__ inline T shfl_xor_sync(unsigned, T value, int bits, int width = warpSize) {
  const int self = lane_id(), source = self ^ (bits & (warpSize - 1));
  return read_lane(value, source <= (self | (width - 1)) ? source : self);
}

// The forms of CUDA 8, which have no mask.

__device__ inline unsigned ballot(int predicate) { return ballot_sync(fullMask, predicate); }
__device__ inline int any(int predicate) { return any_sync(fullMask, predicate); }
__device__ inline int all(int predicate) { return all_sync(fullMask, predicate); }
template <class T> __device__ inline T shfl(T value, int lane, int width = warpSize) {
  return shfl_sync(fullMask, value, lane, width);
}
template <class T> __device__ inline T shfl_up(T value, unsigned delta, int width = warpSize) {
  return shfl_up_sync(fullMask, value, delta, width);
}
template <class T> __device__ inline T shfl_down(T value, unsigned delta, int width = warpSize) {
  return shfl_down_sync(fullMask, value, delta, width);
}
template <class T> __device__ inline T shfl_xor(T value, int bits, int width = warpSize) {
  return shfl_xor_sync(fullMask, value, bits, width);
}

// Matches compare bits, so a NaN matches itself and 0.0 does not match -0.0.

template <class T> __device__ inline unsigned match_any_sync(unsigned mask, T value) {
  static_assert(sizeof(T) <= 8, "a match takes a number of at most 64 bits");
  unsigned long long bits = 0;
  __builtin_memcpy(&bits, &value, sizeof(T));
  unsigned same = 0;
  for (int lane = 0; lane < warpSize; ++lane)
    same |= static_cast<unsigned>(read_lane(bits, lane) == bits) << lane;
  return same & ballot_sync(mask, 1);
}
template <class T> __device__ inline unsigned match_all_sync(unsigned mask, T value, int* same) {
  *same = match_any_sync(mask, value) == ballot_sync(mask, 1);
  return *same ? mask : 0;
}

// Reductions.

template <class T, class Fold> __device__ inline T reduce(unsigned mask, T value, Fold fold) {
  const unsigned members = ballot_sync(mask, 1);
  if (members == fullMask) {
    for (int bit = warpSize / 2; bit; bit /= 2) value = fold(value, shfl_xor(value, bit));
    return value;
  }
  T total = value;
  for (int lane = 0; lane < warpSize; ++lane) {
    const T other = read_lane(value, lane);
    if ((members >> lane & 1) && lane != lane_id()) total = fold(total, other);
  }
  return total;
}
template <class T> __device__ inline auto reduce_add_sync(unsigned mask, T value) -> decltype(+value) {
  return reduce<unsigned>(mask, value, [](unsigned a, unsigned b) { return a + b; });
}
template <class T> __device__ inline T reduce_min_sync(unsigned mask, T value) {
  return reduce(mask, value, [](T a, T b) { return a < b ? a : b; });
}
template <class T> __device__ inline T reduce_max_sync(unsigned mask, T value) {
  return reduce(mask, value, [](T a, T b) { return a > b ? a : b; });
}
__device__ inline unsigned reduce_and_sync(unsigned mask, unsigned value) {
  return reduce(mask, value, [](unsigned a, unsigned b) { return a & b; });
}
__device__ inline unsigned reduce_or_sync(unsigned mask, unsigned value) {
  return reduce(mask, value, [](unsigned a, unsigned b) { return a | b; });
}
__device__ inline unsigned reduce_xor_sync(unsigned mask, unsigned value) {
  return reduce(mask, value, [](unsigned a, unsigned b) { return a ^ b; });
}

// Intrinsics that HIP lacks. Loads and stores lose their cache hint.

template <class T> __device__ inline T load(const T* address) { return *address; }
template <class T, class Value> __device__ inline void store(T* address, Value value) {
  *address = value;
}
__device__ inline void trap() { __builtin_trap(); }

__device__ inline unsigned dp4a(unsigned a, unsigned b, unsigned sum) {
  for (int bit = 0; bit < 32; bit += 8) sum += (a >> bit & 255) * (b >> bit & 255);
  return sum;
}
__device__ inline int dp4a(int a, int b, int sum) {
  unsigned total = sum;
  for (int bit = 0; bit < 32; bit += 8)
    total += static_cast<signed char>(a >> bit) * static_cast<signed char>(b >> bit);
  return total;
}

}  // namespace ptxcore

// Overloads that CUDA's C++ API has and ROCm 5.2 lacks. Where a later release has one too, overload
// resolution prefers one of the two.

template <class... Parameters>
hipError_t hipFuncSetAttribute(void (*kernel)(Parameters...), hipFuncAttribute name, int value) {
  return hipFuncSetAttribute(reinterpret_cast<const void*>(kernel), name, value);
}
template <class... Parameters>
hipError_t hipFuncGetAttributes(hipFuncAttributes* attributes, void (*kernel)(Parameters...)) {
  return hipFuncGetAttributes(attributes, reinterpret_cast<const void*>(kernel));
}
template <class... Parameters>
hipError_t hipFuncSetCacheConfig(void (*kernel)(Parameters...), hipFuncCache_t config) {
  return hipFuncSetCacheConfig(reinterpret_cast<const void*>(kernel), config);
}
template <class = void> hipError_t hipStreamWaitEvent(hipStream_t stream, hipEvent_t event) {
  return hipStreamWaitEvent(stream, event, 0);
}

#endif  // __cplusplus
#endif  // PTXCORE_HIP_H
