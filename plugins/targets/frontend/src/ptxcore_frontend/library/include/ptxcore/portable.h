// The primitives that host code needs too, in plain C++.
#pragma once
#include <math.h>
#include <string.h>

template <class To, class From>
inline To __same_bits(From from) {
    To to;
    ::memcpy(&to, &from, sizeof to);
    return to;
}
inline int __float_as_int(float x) { return __same_bits<int>(x); }
inline unsigned __float_as_uint(float x) { return __same_bits<unsigned>(x); }
inline float __int_as_float(int x) { return __same_bits<float>(x); }
inline float __uint_as_float(unsigned x) { return __same_bits<float>(x); }
inline long long __double_as_longlong(double x) { return __same_bits<long long>(x); }
inline double __longlong_as_double(long long x) { return __same_bits<double>(x); }

inline float __half_bits_to_float(unsigned short bits) {
    unsigned sign = (bits & 0x8000u) << 16, size = bits & 0x7fffu;
    if (size >= 0x7c00) return __uint_as_float(sign | 0x7f800000 | size << 13);
    if (size < 0x400) return __uint_as_float(sign | __float_as_uint(size * 0x1p-24f));
    return __uint_as_float(sign | ((size << 13) + 0x38000000));
}

inline unsigned short __float_to_half_bits(float value) {
    unsigned sign = __float_as_uint(value) >> 16 & 0x8000, size = __float_as_uint(value) & 0x7fffffff;
    if (size > 0x7f800000) return 0x7fff;
    if (size >= 0x477ff000) return sign | 0x7c00;
    // Adding 0.5 leaves a subnormal half, correctly rounded, in the low bits.
    if (size < 0x38800000) return sign | (__float_as_uint(__uint_as_float(size) + 0.5f) & 0x7ff);
    return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
}

#define PTXCORE_MIN_MAX(T)                           \
    inline T min(T a, T b) { return b < a ? b : a; } \
    inline T max(T a, T b) { return a < b ? b : a; }
PTXCORE_MIN_MAX(int)
PTXCORE_MIN_MAX(unsigned)
PTXCORE_MIN_MAX(long)
PTXCORE_MIN_MAX(unsigned long)
PTXCORE_MIN_MAX(long long)
PTXCORE_MIN_MAX(unsigned long long)
#undef PTXCORE_MIN_MAX
inline float min(float a, float b) { return fminf(a, b); }
inline float max(float a, float b) { return fmaxf(a, b); }
inline double min(double a, double b) { return fmin(a, b); }
inline double max(double a, double b) { return fmax(a, b); }

inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float rsqrt(float x) { return 1 / sqrtf(x); }
inline double rsqrt(double x) { return 1 / sqrt(x); }

// sin(pi * (x + quarters / 2)). Whole quarter turns are taken out first, which is exact.
template <class T>
inline T __sine_of_turns(T x, int quarters) {
    T reduced = std::fmod(x, T(2)), whole = std::rint(2 * reduced);
    if (reduced != reduced) return reduced;
    T angle = (reduced - whole / 2) * T(3.14159265358979323846L);
    quarters += int(whole);
    T size = quarters & 1 ? std::cos(angle) : std::sin(angle);
    return quarters & 2 ? 0 - size : size;
}
inline float sinpif(float x) { return __sine_of_turns(x, 0); }
inline float cospif(float x) { return __sine_of_turns(x, 1); }
inline float sinpi(float x) { return __sine_of_turns(x, 0); }
inline float cospi(float x) { return __sine_of_turns(x, 1); }
inline double sinpi(double x) { return __sine_of_turns(x, 0); }
inline double cospi(double x) { return __sine_of_turns(x, 1); }
