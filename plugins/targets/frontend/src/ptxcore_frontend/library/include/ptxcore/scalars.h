// min and max of mixed types, mathematics that host code has too, and the rounding that conversions share.
#pragma once

#define PTXCORE_MIXED(A, Common)                                                            \
    __host__ __device__ inline Common min(A a, Common b) { return min((Common)a, b); }      \
    __host__ __device__ inline Common min(Common a, A b) { return min(a, (Common)b); }      \
    __host__ __device__ inline Common max(A a, Common b) { return max((Common)a, b); }      \
    __host__ __device__ inline Common max(Common a, A b) { return max(a, (Common)b); }
PTXCORE_MIXED(int, unsigned)
PTXCORE_MIXED(long, unsigned long)
PTXCORE_MIXED(long long, unsigned long long)
PTXCORE_MIXED(float, double)
#undef PTXCORE_MIXED
__host__ __device__ inline unsigned umin(unsigned a, unsigned b) { return min(a, b); }
__host__ __device__ inline unsigned umax(unsigned a, unsigned b) { return max(a, b); }
__host__ __device__ inline long long llmin(long long a, long long b) { return min(a, b); }
__host__ __device__ inline long long llmax(long long a, long long b) { return max(a, b); }
__host__ __device__ inline unsigned long long ullmin(unsigned long long a, unsigned long long b) { return min(a, b); }
__host__ __device__ inline unsigned long long ullmax(unsigned long long a, unsigned long long b) { return max(a, b); }

__host__ __device__ inline void sincospif(float x, float* sine, float* cosine) { *sine = sinpif(x); *cosine = cospif(x); }
__host__ __device__ inline void sincospi(double x, double* sine, double* cosine) { *sine = sinpi(x); *cosine = cospi(x); }
__host__ __device__ inline float rcbrtf(float x) { return 1 / cbrtf(x); }
__host__ __device__ inline double rcbrt(double x) { return 1 / cbrt(x); }
__host__ __device__ inline float normcdff(float x) { return 0.5f * erfcf(x * -0.70710678f); }
__host__ __device__ inline double normcdf(double x) { return 0.5 * erfc(x * -0.70710678118654752); }

// `x` cut to an integer and clamped. NaN gives 0, or the top bit alone if either type has 64 bits.
template <class Int, class Real>
__host__ __device__ inline Int __saturated(Real x) {
    const Int top = (Int)(1ull << (8 * sizeof(Int) - 1));
    const Int low = top < 0 ? top : (Int)0, high = (Int)~low;
    if (x != x) return sizeof(Int) == 8 || sizeof(Real) == 8 ? top : (Int)0;
    return x <= (Real)low ? low : x >= (Real)high ? high : (Int)x;
}

// The sign of `x - nearest`, where `nearest` is `x` rounded.
template <class Real, class Int>
__host__ __device__ inline int __rounding_error(Int x, Real nearest) {
    const Real limit = (Real)(1ull << (8 * sizeof(Int) - 1)) * ((Int)-1 < 0 ? 1 : 2);
    return nearest >= limit ? -1 : (x > (Int)nearest) - (x < (Int)nearest);
}
__host__ __device__ inline int __rounding_error(double x, float nearest) { return (x > nearest) - (x < nearest); }

// Of the two floats around an inexact value, the odd one: rounding it again to fewer bits is
// the same as rounding the value once. `error` is the sign of what `nearest` lacks.
__host__ __device__ inline float __odd_neighbour(float nearest, int error) {
    unsigned bits = __float_as_uint(nearest);
    if (error == 0 || (bits & 1)) return nearest;
    return __uint_as_float((error < 0) == (bits >> 31 != 0) ? bits + 1 : bits - 1);
}
template <class T>
__host__ __device__ inline float __rounded_to_odd(T x) {
    return __odd_neighbour((float)x, __rounding_error(x, (float)x));
}
