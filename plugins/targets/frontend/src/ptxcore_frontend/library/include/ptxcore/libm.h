// The primitives that C's <math.h> also has, with C's meaning. `sqrtf` is `sqrt` of a float.
// All floating-point operands of one call have one type. rsqrt(x) is 1 / sqrt(x), sinpi(x) is
// sin(pi * x), and cospi(x) is cos(pi * x).
#pragma once

template <bool> struct __if_number {};
template <> struct __if_number<true> { typedef void type; };

#define PTXCORE_OVERLOADS(name, Result, ...) \
    __device__ Result name(__VA_ARGS__);     \
    namespace std {                          \
    using ::name;                            \
    }
#define PTXCORE_BOTH(name, FloatResult, floats, DoubleResult, doubles) \
    __device__ FloatResult name##f floats;                             \
    __device__ FloatResult name floats;                                \
    PTXCORE_OVERLOADS(name, DoubleResult, PTXCORE_LIST doubles)
#define PTXCORE_LIST(...) __VA_ARGS__
// Integers and mixed types are computed as doubles, as in <cmath>.
#define PTXCORE_UNARY(name)                                                                  \
    template <class T, class = typename __if_number<__is_integral(T)>::type>                 \
    __device__ double name(T x);                                                             \
    PTXCORE_BOTH(name, float, (float), double, (double))                                     \
    template <class T, class> __device__ double name(T x) { return ::name((double)x); }
#define PTXCORE_BINARY(name)                                                                            \
    template <class A, class B, class = typename __if_number<__is_arithmetic(A) && __is_arithmetic(B)>::type> \
    __device__ double name(A a, B b);                                                                   \
    PTXCORE_BOTH(name, float, (float, float), double, (double, double))                                 \
    template <class A, class B, class> __device__ double name(A a, B b) { return ::name((double)a, (double)b); }
#define PTXCORE_TEST(name) __device__ bool name(float); PTXCORE_OVERLOADS(name, bool, double)

PTXCORE_UNARY(sqrt) PTXCORE_UNARY(cbrt)
PTXCORE_UNARY(exp) PTXCORE_UNARY(exp2) PTXCORE_UNARY(exp10) PTXCORE_UNARY(expm1)
PTXCORE_UNARY(log) PTXCORE_UNARY(log2) PTXCORE_UNARY(log10) PTXCORE_UNARY(log1p) PTXCORE_UNARY(logb)
PTXCORE_UNARY(sin) PTXCORE_UNARY(cos) PTXCORE_UNARY(tan)
PTXCORE_UNARY(asin) PTXCORE_UNARY(acos) PTXCORE_UNARY(atan)
PTXCORE_UNARY(sinh) PTXCORE_UNARY(cosh) PTXCORE_UNARY(tanh)
PTXCORE_UNARY(asinh) PTXCORE_UNARY(acosh) PTXCORE_UNARY(atanh)
PTXCORE_UNARY(erf) PTXCORE_UNARY(erfc) PTXCORE_UNARY(tgamma) PTXCORE_UNARY(lgamma)
PTXCORE_UNARY(fabs) PTXCORE_UNARY(floor) PTXCORE_UNARY(ceil) PTXCORE_UNARY(trunc)
PTXCORE_UNARY(round) PTXCORE_UNARY(rint) PTXCORE_UNARY(nearbyint)
PTXCORE_UNARY(rsqrt) PTXCORE_UNARY(sinpi) PTXCORE_UNARY(cospi)
PTXCORE_BINARY(pow) PTXCORE_BINARY(hypot) PTXCORE_BINARY(atan2)
PTXCORE_BINARY(fmod) PTXCORE_BINARY(remainder) PTXCORE_BINARY(fdim)
PTXCORE_BINARY(fmin) PTXCORE_BINARY(fmax) PTXCORE_BINARY(copysign) PTXCORE_BINARY(nextafter)
PTXCORE_TEST(isnan) PTXCORE_TEST(isinf) PTXCORE_TEST(isfinite) PTXCORE_TEST(signbit)
PTXCORE_BOTH(fma, float, (float, float, float), double, (double, double, double))
PTXCORE_BOTH(ilogb, int, (float), int, (double))
PTXCORE_BOTH(ldexp, float, (float, int), double, (double, int))
PTXCORE_BOTH(scalbn, float, (float, int), double, (double, int))
PTXCORE_BOTH(frexp, float, (float, int*), double, (double, int*))
PTXCORE_BOTH(modf, float, (float, float*), double, (double, double*))

// The result has the operand's type, so it is signed.
__device__ int abs(int);
__device__ long abs(long);
__device__ inline float abs(float x) { return fabsf(x); }
__device__ inline double abs(double x) { return fabs(x); }
__device__ long labs(long);
__device__ long long llabs(long long);
PTXCORE_OVERLOADS(abs, long long, long long)

// Rough forms of expf and the like, which may stand in for them.
__device__ float __expf(float), __exp10f(float), __logf(float), __log2f(float), __log10f(float);
__device__ float __sinf(float), __cosf(float), __tanf(float), __powf(float, float);

// CUDA gives host code these too.
extern "C" {
float rsqrtf(float) noexcept;
double rsqrt(double) noexcept;
float sinpif(float) noexcept;
double sinpi(double) noexcept;
float cospif(float) noexcept;
double cospi(double) noexcept;
}

#undef PTXCORE_OVERLOADS
#undef PTXCORE_BOTH
#undef PTXCORE_LIST
#undef PTXCORE_UNARY
#undef PTXCORE_BINARY
#undef PTXCORE_TEST
