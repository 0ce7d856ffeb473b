// The functions that each target implements itself, beside those of libm.h.
#pragma once

extern const __device__ uint3 threadIdx, blockIdx;
extern const __device__ dim3 blockDim, gridDim;
constexpr int warpSize = 32;

// Barriers. Each waits for the threads of the block that have not returned, and orders their
// shared and global accesses. The last three count, or test, the non-zero predicates; `and` and
// `or` give 0 or 1.
__device__ void __syncthreads();
__device__ int __syncthreads_count(int predicate);
__device__ int __syncthreads_and(int predicate);
__device__ int __syncthreads_or(int predicate);

// Fences order the caller's own accesses, as the device or the block sees them. They do not wait.
__device__ void __threadfence();
__device__ void __threadfence_block();

// Warp operations. A warp is 32 threads with consecutive linear ids; `lane` is that id % 32.
// `mask` has a bit for each lane that takes part. Disjoint masks may meet at one call, and lanes
// that have returned or do not exist are left out of any mask.
__device__ void __syncwarp(unsigned mask = 0xffffffffu);           // also orders their accesses
__device__ unsigned __ballot_sync(unsigned mask, int predicate);   // lanes of mask where non-zero
__device__ int __any_sync(unsigned mask, int predicate);           // ballot != 0, as 0 or 1
__device__ int __all_sync(unsigned mask, int predicate);           // ballot of !predicate == 0
__device__ unsigned __activemask();                                // lanes that are at this call

// A shuffle gives the `value` of another lane, or zero if that one takes no part. `width` is
// a power of two up to 32. With first = lane & ~(width - 1), and the third operand taken % 32:
//   __shfl_sync       first + (source & (width - 1))
//   __shfl_up_sync    lane - delta, or the lane itself if that is below first
//   __shfl_down_sync  lane + delta, or the lane itself if that is first + width or above
//   __shfl_xor_sync   lane ^ flip,  or the lane itself if that is first + width or above
#define PTXCORE_SHUFFLES(T)                                                                \
    __device__ T __shfl_sync(unsigned mask, T value, int source, int width = 32);          \
    __device__ T __shfl_up_sync(unsigned mask, T value, unsigned delta, int width = 32);   \
    __device__ T __shfl_down_sync(unsigned mask, T value, unsigned delta, int width = 32); \
    __device__ T __shfl_xor_sync(unsigned mask, T value, int flip, int width = 32);
PTXCORE_SHUFFLES(int) PTXCORE_SHUFFLES(unsigned) PTXCORE_SHUFFLES(float) PTXCORE_SHUFFLES(double)
PTXCORE_SHUFFLES(long) PTXCORE_SHUFFLES(unsigned long)
PTXCORE_SHUFFLES(long long) PTXCORE_SHUFFLES(unsigned long long)
#undef PTXCORE_SHUFFLES

// Atomics are relaxed, have the device's scope, and give the old value. `address` is in global or
// shared memory. atomicCAS stores `value` if the old value equals `expected`.
#define PTXCORE_ATOMICS(T)                        \
    __device__ T atomicAdd(T* address, T value);  \
    __device__ T atomicExch(T* address, T value); \
    __device__ T atomicMin(T* address, T value);  \
    __device__ T atomicMax(T* address, T value);  \
    __device__ T atomicAnd(T* address, T value);  \
    __device__ T atomicOr(T* address, T value);   \
    __device__ T atomicXor(T* address, T value);  \
    __device__ T atomicCAS(T* address, T expected, T value);
PTXCORE_ATOMICS(int) PTXCORE_ATOMICS(unsigned) PTXCORE_ATOMICS(unsigned long long)
#undef PTXCORE_ATOMICS
__device__ int atomicSub(int* address, int value);
__device__ unsigned atomicSub(unsigned* address, unsigned value);
__device__ long long atomicMin(long long* address, long long value);
__device__ long long atomicMax(long long* address, long long value);
__device__ long long atomicAnd(long long* address, long long value);
__device__ long long atomicOr(long long* address, long long value);
__device__ long long atomicXor(long long* address, long long value);
__device__ float atomicAdd(float* address, float value);
__device__ double atomicAdd(double* address, double value);
__device__ float atomicExch(float* address, float value);

// Of two operands of one type. For a float or a double they are fmin and fmax.
#define PTXCORE_MIN_MAX(T) __host__ __device__ T min(T a, T b); __host__ __device__ T max(T a, T b);
PTXCORE_MIN_MAX(int) PTXCORE_MIN_MAX(unsigned) PTXCORE_MIN_MAX(float) PTXCORE_MIN_MAX(double)
PTXCORE_MIN_MAX(long) PTXCORE_MIN_MAX(unsigned long)
PTXCORE_MIN_MAX(long long) PTXCORE_MIN_MAX(unsigned long long)
#undef PTXCORE_MIN_MAX

// Bits set, and leading zero bits: 32 or 64 for zero.
__device__ int __popc(unsigned), __popcll(unsigned long long);
__device__ int __clz(int), __clzll(long long);

// The high half of the full product.
__device__ int __mulhi(int, int);
__device__ unsigned __umulhi(unsigned, unsigned);
__device__ long long __mul64hi(long long, long long);
__device__ unsigned long long __umul64hi(unsigned long long, unsigned long long);

// The same bits as another type.
__device__ int __float_as_int(float);
__device__ unsigned __float_as_uint(float);
__device__ float __int_as_float(int), __uint_as_float(unsigned);
__device__ long long __double_as_longlong(double);
__device__ double __longlong_as_double(long long);

// IEEE binary16, subnormals included. Narrowing rounds to nearest, ties to even; NaN stays NaN.
__device__ float __half_bits_to_float(unsigned short bits);
__device__ unsigned short __float_to_half_bits(float value);

extern "C" __device__ int printf(const char* format, ...);
// Stops the kernel, and makes its launch fail.
__host__ __device__ void __trap();
// A count of cycles that never goes back.
__device__ long long clock64();
