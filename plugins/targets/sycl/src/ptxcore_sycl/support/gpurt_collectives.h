// Barriers, warp operations, atomics and bit counts, with CUDA's meaning where SYCL's differs.
#pragma once

#include "gpurt_device.h"

#define GPURT_KERNEL_PRIMITIVES

namespace gpurt {

inline void syncthreads() { sycl::group_barrier(work_group()); }
inline int syncthreads_count(int predicate) {
    syncthreads();
    return sycl::reduce_over_group(work_group(), int(predicate != 0), sycl::plus<int>());
}
inline int syncthreads_and(int predicate) {
    syncthreads();
    return sycl::all_of_group(work_group(), predicate != 0);
}
inline int syncthreads_or(int predicate) {
    syncthreads();
    return sycl::any_of_group(work_group(), predicate != 0);
}

inline void threadfence() { sycl::atomic_fence(sycl::memory_order::acq_rel, sycl::memory_scope::device); }
inline void threadfence_block() {
    sycl::atomic_fence(sycl::memory_order::acq_rel, sycl::memory_scope::work_group);
}

// A warp is a sub-group of 32. `mask` has a bit for each lane that takes part.

constexpr int warp_size = 32;
inline unsigned lane() { return sub_group().get_local_linear_id(); }
inline void syncwarp(unsigned /*mask*/ = ~0u) { sycl::group_barrier(sub_group()); }

inline unsigned ballot_sync(unsigned mask, int predicate) {
    unsigned lanes = 0;
    oneapi::group_ballot(sub_group(), predicate != 0).extract_bits(lanes);
    return lanes & mask;
}
inline int any_sync(unsigned mask, int predicate) { return ballot_sync(mask, predicate) != 0; }
inline int all_sync(unsigned mask, int predicate) { return ballot_sync(mask, !predicate) == 0; }
inline unsigned activemask() { return ballot_sync(~0u, 1); }

// A warp is cut into segments of `width` lanes. A lane whose source is outside keeps its value,
// where SYCL's shifts would leave it unspecified.

namespace detail {
template <class T>
using promoted = std::enable_if_t<std::is_arithmetic_v<T> || std::is_enum_v<T>, decltype(+std::declval<T>())>;
inline unsigned segment_start(int width) { return lane() & ~unsigned(width - 1); }
// What a lane that takes no part gives is undefined, yet reductions count on its being zero.
template <class T> T from_lane(unsigned mask, T value, unsigned source, bool inside) {
    if (!inside) source = lane();
    const bool takes_part = ballot_sync(mask, 1) >> source & 1;
    const T read = sycl::select_from_group(sub_group(), value, takes_part ? source : lane());
    return takes_part ? read : T(0);
}
}  // namespace detail

template <class T> detail::promoted<T> shfl_sync(unsigned mask, T value, int source, int width = 32) {
    return detail::from_lane(mask, +value, detail::segment_start(width) + (source & (width - 1)), true);
}
template <class T> detail::promoted<T> shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    const int source = int(lane()) - int(delta % 32);
    return detail::from_lane(mask, +value, source, source >= int(detail::segment_start(width)));
}
template <class T> detail::promoted<T> shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32) {
    const unsigned source = lane() + delta % 32;
    return detail::from_lane(mask, +value, source, source < detail::segment_start(width) + width);
}
template <class T> detail::promoted<T> shfl_xor_sync(unsigned mask, T value, int flip, int width = 32) {
    const unsigned source = lane() ^ (flip & 31);
    return detail::from_lane(mask, +value, source, source < detail::segment_start(width) + width);
}

// Atomics are relaxed, have the device's scope, and work on global and local memory alike.

template <class T>
using device_atomic = sycl::atomic_ref<T, sycl::memory_order::relaxed, sycl::memory_scope::device>;
template <class T> device_atomic<T> atomic_at(T* address) { return device_atomic<T>(*address); }

namespace detail {
// It takes no part in deduction, so that a value converts to the type at the address.
template <class T> using operand = std::enable_if_t<std::is_arithmetic_v<T>, T>;
}  // namespace detail

template <class T> T atomicAdd(T* at, detail::operand<T> value) { return atomic_at(at).fetch_add(value); }
template <class T> T atomicSub(T* at, detail::operand<T> value) { return atomic_at(at).fetch_sub(value); }
template <class T> T atomicMin(T* at, detail::operand<T> value) { return atomic_at(at).fetch_min(value); }
template <class T> T atomicMax(T* at, detail::operand<T> value) { return atomic_at(at).fetch_max(value); }
template <class T> T atomicAnd(T* at, detail::operand<T> value) { return atomic_at(at).fetch_and(value); }
template <class T> T atomicOr(T* at, detail::operand<T> value) { return atomic_at(at).fetch_or(value); }
template <class T> T atomicXor(T* at, detail::operand<T> value) { return atomic_at(at).fetch_xor(value); }
template <class T> T atomicExch(T* at, detail::operand<T> value) { return atomic_at(at).exchange(value); }
template <class T> T atomicCAS(T* at, detail::operand<T> expected, detail::operand<T> value) {
    atomic_at(at).compare_exchange_strong(expected, value);
    return expected;
}

// SYCL's functions take the operand's type and return it; these convert.

inline float exp10f(float x) { return sycl::exp10(x); }
inline float exp10(float x) { return sycl::exp10(x); }
template <class T> double exp10(T x) { return sycl::exp10(double(x)); }
inline int popc(unsigned value) { return sycl::popcount(value); }
inline int popcll(unsigned long long value) { return sycl::popcount(value); }
inline int clz(int value) { return sycl::clz(value); }
inline int clzll(long long value) { return sycl::clz(value); }
inline int mulhi(int a, int b) { return sycl::mul_hi(a, b); }
inline unsigned umulhi(unsigned a, unsigned b) { return sycl::mul_hi(a, b); }
inline long long mul64hi(long long a, long long b) { return sycl::mul_hi(a, b); }
inline unsigned long long umul64hi(unsigned long long a, unsigned long long b) { return sycl::mul_hi(a, b); }

// A failed assertion is the one way for a kernel to stop the program, so NDEBUG must not remove it.
#pragma push_macro("NDEBUG")
#undef NDEBUG
#include <assert.h>
inline void trap() { assert(!"the kernel trapped"); }
#pragma pop_macro("NDEBUG")
#include <assert.h>

// SYCL has no cycle counter. With no definition, a kernel that reads it fails to build.
long long clock64();

}  // namespace gpurt
