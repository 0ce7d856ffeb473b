// Matches and reductions. Every lane runs the same shuffles, whatever its mask.
#pragma once

__device__ inline int __uni_sync(unsigned mask, int predicate) {
    return __all_sync(mask, predicate) | __all_sync(mask, !predicate);
}

template <class T> __device__ inline T __compared_bits(T value) { return value; }
__device__ inline int __compared_bits(float value) { return __float_as_int(value); }
__device__ inline long long __compared_bits(double value) { return __double_as_longlong(value); }

template <class T>
__device__ inline unsigned __match_any_sync(unsigned mask, T value) {
    unsigned members = __ballot_sync(mask, 1), same = 0;
    auto bits = +__compared_bits(value);
    for (int lane = 0; lane < 32; lane++) same |= (unsigned)(__shfl_sync(mask, bits, lane) == bits) << lane;
    return same & members;
}

template <class T>
__device__ inline unsigned __match_all_sync(unsigned mask, T value, int* matched) {
    unsigned members = __ballot_sync(mask, 1);
    auto bits = +__compared_bits(value);
    auto first = __shfl_sync(mask, bits, __ffs((int)members) - 1);
    *matched = __all_sync(mask, first == bits);
    return *matched ? members : 0;
}

#define PTXCORE_REDUCE(name, T, start, combined)                \
    __device__ inline T name(unsigned mask, T value) {          \
        unsigned members = __ballot_sync(mask, 1);              \
        T result = start;                                       \
        for (int lane = 0; lane < 32; lane++) {                 \
            T other = __shfl_sync(mask, value, lane);           \
            if (members >> lane & 1) result = combined;         \
        }                                                       \
        return result;                                          \
    }
PTXCORE_REDUCE(__reduce_add_sync, unsigned, 0, result + other)
PTXCORE_REDUCE(__reduce_min_sync, unsigned, value, min(result, other))
PTXCORE_REDUCE(__reduce_max_sync, unsigned, value, max(result, other))
PTXCORE_REDUCE(__reduce_min_sync, int, value, min(result, other))
PTXCORE_REDUCE(__reduce_max_sync, int, value, max(result, other))
PTXCORE_REDUCE(__reduce_and_sync, unsigned, value, result & other)
PTXCORE_REDUCE(__reduce_or_sync, unsigned, value, result | other)
PTXCORE_REDUCE(__reduce_xor_sync, unsigned, 0, result ^ other)
#undef PTXCORE_REDUCE
__device__ inline int __reduce_add_sync(unsigned mask, int value) { return (int)__reduce_add_sync(mask, (unsigned)value); }
