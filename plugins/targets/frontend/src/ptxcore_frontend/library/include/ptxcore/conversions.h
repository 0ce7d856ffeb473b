// Conversions that round to nearest (rn), towards zero (rz), up (ru) or down (rd).
#pragma once

#define PTXCORE_TO_INTEGER(Int, Real, rn, rz, ru, rd)                           \
    __device__ inline Int rn(Real x) { return __saturated<Int>(std::rint(x)); } \
    __device__ inline Int rz(Real x) { return __saturated<Int>(x); }            \
    __device__ inline Int ru(Real x) { return __saturated<Int>(std::ceil(x)); } \
    __device__ inline Int rd(Real x) { return __saturated<Int>(std::floor(x)); }
PTXCORE_TO_INTEGER(int, float, __float2int_rn, __float2int_rz, __float2int_ru, __float2int_rd)
PTXCORE_TO_INTEGER(unsigned, float, __float2uint_rn, __float2uint_rz, __float2uint_ru, __float2uint_rd)
PTXCORE_TO_INTEGER(long long, float, __float2ll_rn, __float2ll_rz, __float2ll_ru, __float2ll_rd)
PTXCORE_TO_INTEGER(unsigned long long, float, __float2ull_rn, __float2ull_rz, __float2ull_ru, __float2ull_rd)
PTXCORE_TO_INTEGER(int, double, __double2int_rn, __double2int_rz, __double2int_ru, __double2int_rd)
PTXCORE_TO_INTEGER(unsigned, double, __double2uint_rn, __double2uint_rz, __double2uint_ru, __double2uint_rd)
PTXCORE_TO_INTEGER(long long, double, __double2ll_rn, __double2ll_rz, __double2ll_ru, __double2ll_rd)
PTXCORE_TO_INTEGER(unsigned long long, double, __double2ull_rn, __double2ull_rz, __double2ull_ru, __double2ull_rd)
#undef PTXCORE_TO_INTEGER

// `x` rounded up if `direction` is 1, and down if it is -1.
template <class Real, class From>
__device__ inline Real __rounded_towards(From x, int direction) {
    Real nearest = (Real)x;
    return __rounding_error(x, nearest) == direction ? std::nextafter(nearest, direction * (Real)INFINITY) : nearest;
}

#define PTXCORE_TO_REAL(Real, From, rn, rz, ru, rd)                                          \
    __device__ inline Real rn(From x) { return (Real)x; }                                    \
    __device__ inline Real rz(From x) { return __rounded_towards<Real>(x, x > 0 ? -1 : 1); } \
    __device__ inline Real ru(From x) { return __rounded_towards<Real>(x, 1); }              \
    __device__ inline Real rd(From x) { return __rounded_towards<Real>(x, -1); }
PTXCORE_TO_REAL(float, int, __int2float_rn, __int2float_rz, __int2float_ru, __int2float_rd)
PTXCORE_TO_REAL(float, unsigned, __uint2float_rn, __uint2float_rz, __uint2float_ru, __uint2float_rd)
PTXCORE_TO_REAL(float, long long, __ll2float_rn, __ll2float_rz, __ll2float_ru, __ll2float_rd)
PTXCORE_TO_REAL(float, unsigned long long, __ull2float_rn, __ull2float_rz, __ull2float_ru, __ull2float_rd)
PTXCORE_TO_REAL(float, double, __double2float_rn, __double2float_rz, __double2float_ru, __double2float_rd)
PTXCORE_TO_REAL(double, long long, __ll2double_rn, __ll2double_rz, __ll2double_ru, __ll2double_rd)
PTXCORE_TO_REAL(double, unsigned long long, __ull2double_rn, __ull2double_rz, __ull2double_ru, __ull2double_rd)
#undef PTXCORE_TO_REAL
__device__ inline double __int2double_rn(int x) { return x; }
__device__ inline double __uint2double_rn(unsigned x) { return x; }

__device__ inline int __double2hiint(double x) { return (int)(__double_as_longlong(x) >> 32); }
__device__ inline int __double2loint(double x) { return (int)__double_as_longlong(x); }
__device__ inline double __hiloint2double(int high, int low) {
    return __longlong_as_double((long long)((unsigned long long)high << 32 | (unsigned)low));
}
