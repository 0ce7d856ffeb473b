// What the two 16-bit formats share. The including file defines the macros undefined at the end.

struct alignas(2) F16_RAW { unsigned short x; };

struct alignas(2) F16_ONE {
    unsigned short bits;

    F16_ONE() = default;
    __host__ __device__ constexpr F16_ONE(F16_RAW raw) : bits(raw.x) {}
    __host__ __device__ F16_ONE(float x) : bits(F16_NARROWED(x)) {}
    __host__ __device__ F16_ONE(double x) : bits(F16_NARROWED(__rounded_to_odd(x))) {}
    __host__ __device__ F16_ONE(int x) : bits(F16_NARROWED(__rounded_to_odd(x))) {}
    __host__ __device__ F16_ONE(unsigned x) : bits(F16_NARROWED(__rounded_to_odd(x))) {}
    __host__ __device__ F16_ONE(long x) : bits(F16_NARROWED(__rounded_to_odd(x))) {}
    __host__ __device__ F16_ONE(unsigned long x) : bits(F16_NARROWED(__rounded_to_odd(x))) {}
    __host__ __device__ F16_ONE(long long x) : bits(F16_NARROWED(__rounded_to_odd(x))) {}
    __host__ __device__ F16_ONE(unsigned long long x) : bits(F16_NARROWED(__rounded_to_odd(x))) {}
    __host__ __device__ operator float() const { return F16_WIDENED(bits); }
    __host__ __device__ operator F16_RAW() const { return {bits}; }
};

struct alignas(4) F16_PAIR {
    F16_ONE x, y;

    F16_PAIR() = default;
    __host__ __device__ constexpr F16_PAIR(F16_ONE low, F16_ONE high) : x(low), y(high) {}
};

__host__ __device__ inline unsigned short F16_NAMED(__, _as_ushort)(F16_ONE a) { return a.bits; }
__host__ __device__ inline short F16_NAMED(__, _as_short)(F16_ONE a) { return (short)a.bits; }
__host__ __device__ inline F16_ONE F16_NAMED(__ushort_as_, )(unsigned short bits) { F16_ONE a; a.bits = bits; return a; }
__host__ __device__ inline F16_ONE F16_NAMED(__short_as_, )(short bits) { return F16_NAMED(__ushort_as_, )((unsigned short)bits); }

// `x` rounded away from zero, or else towards it.
__host__ __device__ inline F16_ONE F16_NAMED(__directed_, )(float x, bool away) {
    F16_ONE a = x;
    if (away && fabsf(a) < fabsf(x)) a.bits++;
    if (!away && fabsf(a) > fabsf(x)) a.bits--;
    return a;
}

__host__ __device__ inline float F16_NAMED(__, 2float)(F16_ONE a) { return F16_WIDENED(a.bits); }
__host__ __device__ inline F16_ONE F16_NAMED(__double2, )(double x) { return x; }
__host__ __device__ inline F16_ONE F16_NAMED(__float2, )(float x) { return x; }
__host__ __device__ inline F16_ONE F16_NAMED(__float2, _rn)(float x) { return x; }
__host__ __device__ inline F16_ONE F16_NAMED(__float2, _rz)(float x) { return F16_NAMED(__directed_, )(x, false); }
__host__ __device__ inline F16_ONE F16_NAMED(__float2, _ru)(float x) { return F16_NAMED(__directed_, )(x, x > 0); }
__host__ __device__ inline F16_ONE F16_NAMED(__float2, _rd)(float x) { return F16_NAMED(__directed_, )(x, x < 0); }

#define PTXCORE_FROM(Int, rn, rz, ru, rd) \
    __host__ __device__ inline F16_ONE rn(Int x) { return x; } \
    __host__ __device__ inline F16_ONE rz(Int x) { return F16_NAMED(__float2, _rz)(__rounded_to_odd(x)); } \
    __host__ __device__ inline F16_ONE ru(Int x) { return F16_NAMED(__float2, _ru)(__rounded_to_odd(x)); } \
    __host__ __device__ inline F16_ONE rd(Int x) { return F16_NAMED(__float2, _rd)(__rounded_to_odd(x)); }
#define PTXCORE_TO(Int, rn, rz, ru, rd) \
    __host__ __device__ inline Int rn(F16_ONE a) { return __saturated<Int>(rintf(a)); } \
    __host__ __device__ inline Int rz(F16_ONE a) { return __saturated<Int>((float)a); } \
    __host__ __device__ inline Int ru(F16_ONE a) { return __saturated<Int>(ceilf(a)); } \
    __host__ __device__ inline Int rd(F16_ONE a) { return __saturated<Int>(floorf(a)); }
PTXCORE_FROM(short, F16_NAMED(__short2, _rn), F16_NAMED(__short2, _rz), F16_NAMED(__short2, _ru), F16_NAMED(__short2, _rd))
PTXCORE_FROM(unsigned short, F16_NAMED(__ushort2, _rn), F16_NAMED(__ushort2, _rz), F16_NAMED(__ushort2, _ru), F16_NAMED(__ushort2, _rd))
PTXCORE_FROM(int, F16_NAMED(__int2, _rn), F16_NAMED(__int2, _rz), F16_NAMED(__int2, _ru), F16_NAMED(__int2, _rd))
PTXCORE_FROM(unsigned, F16_NAMED(__uint2, _rn), F16_NAMED(__uint2, _rz), F16_NAMED(__uint2, _ru), F16_NAMED(__uint2, _rd))
PTXCORE_FROM(long long, F16_NAMED(__ll2, _rn), F16_NAMED(__ll2, _rz), F16_NAMED(__ll2, _ru), F16_NAMED(__ll2, _rd))
PTXCORE_FROM(unsigned long long, F16_NAMED(__ull2, _rn), F16_NAMED(__ull2, _rz), F16_NAMED(__ull2, _ru), F16_NAMED(__ull2, _rd))
PTXCORE_TO(short, F16_NAMED(__, 2short_rn), F16_NAMED(__, 2short_rz), F16_NAMED(__, 2short_ru), F16_NAMED(__, 2short_rd))
PTXCORE_TO(unsigned short, F16_NAMED(__, 2ushort_rn), F16_NAMED(__, 2ushort_rz), F16_NAMED(__, 2ushort_ru), F16_NAMED(__, 2ushort_rd))
PTXCORE_TO(int, F16_NAMED(__, 2int_rn), F16_NAMED(__, 2int_rz), F16_NAMED(__, 2int_ru), F16_NAMED(__, 2int_rd))
PTXCORE_TO(unsigned, F16_NAMED(__, 2uint_rn), F16_NAMED(__, 2uint_rz), F16_NAMED(__, 2uint_ru), F16_NAMED(__, 2uint_rd))
PTXCORE_TO(long long, F16_NAMED(__, 2ll_rn), F16_NAMED(__, 2ll_rz), F16_NAMED(__, 2ll_ru), F16_NAMED(__, 2ll_rd))
PTXCORE_TO(unsigned long long, F16_NAMED(__, 2ull_rn), F16_NAMED(__, 2ull_rz), F16_NAMED(__, 2ull_ru), F16_NAMED(__, 2ull_rd))
#undef PTXCORE_FROM
#undef PTXCORE_TO

__host__ __device__ inline F16_PAIR F16_NAMED(make_, 2)(F16_ONE x, F16_ONE y) { return F16_PAIR(x, y); }
__host__ __device__ inline F16_PAIR F16_NAMED(__halves2, 2)(F16_ONE x, F16_ONE y) { return F16_PAIR(x, y); }
__host__ __device__ inline F16_PAIR F16_NAMED_TWICE(F16_ONE a) { return F16_PAIR(a, a); }
__host__ __device__ inline F16_PAIR F16_NAMED(__float2, 2_rn)(float x) { return F16_PAIR(x, x); }
__host__ __device__ inline F16_PAIR F16_NAMED(__floats2, 2_rn)(float x, float y) { return F16_PAIR(x, y); }
__host__ __device__ inline F16_PAIR F16_NAMED(__float22, 2_rn)(float2 a) { return F16_PAIR(a.x, a.y); }
__host__ __device__ inline float2 F16_NAMED(__, 22float2)(F16_PAIR a) { return make_float2(a.x, a.y); }
__host__ __device__ inline float __low2float(F16_PAIR a) { return a.x; }
__host__ __device__ inline float __high2float(F16_PAIR a) { return a.y; }
__host__ __device__ inline F16_ONE F16_NAMED(__low2, )(F16_PAIR a) { return a.x; }
__host__ __device__ inline F16_ONE F16_NAMED(__high2, )(F16_PAIR a) { return a.y; }
__host__ __device__ inline F16_PAIR F16_NAMED(__low2, 2)(F16_PAIR a) { return F16_PAIR(a.x, a.x); }
__host__ __device__ inline F16_PAIR F16_NAMED(__high2, 2)(F16_PAIR a) { return F16_PAIR(a.y, a.y); }
__host__ __device__ inline F16_PAIR F16_NAMED(__lows2, 2)(F16_PAIR a, F16_PAIR b) { return F16_PAIR(a.x, b.x); }
__host__ __device__ inline F16_PAIR F16_NAMED(__highs2, 2)(F16_PAIR a, F16_PAIR b) { return F16_PAIR(a.y, b.y); }
__host__ __device__ inline F16_PAIR __lowhigh2highlow(F16_PAIR a) { return F16_PAIR(a.y, a.x); }

// Each macro defines a function of single values, and one that applies it to both of a pair.
#define PTXCORE_UNARY(one, pair, result) \
    __host__ __device__ inline F16_ONE one(F16_ONE a) { return result; } \
    __host__ __device__ inline F16_PAIR pair(F16_PAIR a) { return F16_PAIR(one(a.x), one(a.y)); }
#define PTXCORE_BINARY(one, pair, result) \
    __host__ __device__ inline F16_ONE one(F16_ONE a, F16_ONE b) { return result; } \
    __host__ __device__ inline F16_PAIR pair(F16_PAIR a, F16_PAIR b) { return F16_PAIR(one(a.x, b.x), one(a.y, b.y)); }
#define PTXCORE_TERNARY(one, pair, result) \
    __host__ __device__ inline F16_ONE one(F16_ONE a, F16_ONE b, F16_ONE c) { return result; } \
    __host__ __device__ inline F16_PAIR pair(F16_PAIR a, F16_PAIR b, F16_PAIR c) { return F16_PAIR(one(a.x, b.x, c.x), one(a.y, b.y, c.y)); }
#define PTXCORE_COMPARE(one, pair, both, result) \
    __host__ __device__ inline bool one(F16_ONE a, F16_ONE b) { float x = a, y = b; return result; } \
    __host__ __device__ inline F16_PAIR pair(F16_PAIR a, F16_PAIR b) { return F16_PAIR((float)one(a.x, b.x), (float)one(a.y, b.y)); } \
    __host__ __device__ inline bool both(F16_PAIR a, F16_PAIR b) { return one(a.x, b.x) && one(a.y, b.y); }
#define PTXCORE_OPERATOR(op, assign, one, pair) \
    __host__ __device__ inline F16_ONE operator op(F16_ONE a, F16_ONE b) { return one(a, b); } \
    __host__ __device__ inline F16_PAIR operator op(F16_PAIR a, F16_PAIR b) { return pair(a, b); } \
    __host__ __device__ inline F16_ONE& operator assign(F16_ONE& a, F16_ONE b) { a = one(a, b); return a; } \
    __host__ __device__ inline F16_PAIR& operator assign(F16_PAIR& a, F16_PAIR b) { a = pair(a, b); return a; }
#define PTXCORE_RELATION(op, one, both) \
    __host__ __device__ inline bool operator op(F16_ONE a, F16_ONE b) { return one(a, b); } \
    __host__ __device__ inline bool operator op(F16_PAIR a, F16_PAIR b) { return both(a, b); }

__host__ __device__ inline bool __hisnan(F16_ONE a) { return (float)a != (float)a; }
__host__ __device__ inline F16_PAIR __hisnan2(F16_PAIR a) { return F16_PAIR((float)__hisnan(a.x), (float)__hisnan(a.y)); }
__host__ __device__ inline int __hisinf(F16_ONE a) { return ((float)a == INFINITY) - ((float)a == -INFINITY); }
__host__ __device__ inline F16_ONE __clamped_to_unit(F16_ONE a) { return (float)a > 0 ? fminf(a, 1.0f) : 0.0f; }

// The product is exact in a float, so the rounding error of the sum can be found.
__host__ __device__ inline F16_ONE __fused(F16_ONE a, F16_ONE b, F16_ONE c) {
    float product = (float)a * (float)b, addend = c;
    float sum = fmaf(a, b, addend), part = sum - product;
    float error = (product - (sum - part)) + (addend - part);
    return __odd_neighbour(sum, (error > 0) - (error < 0));
}

PTXCORE_UNARY(__hneg, __hneg2, -(float)a)
PTXCORE_UNARY(__habs, __habs2, fabsf(a))
PTXCORE_UNARY(hsqrt, h2sqrt, sqrtf(a))
PTXCORE_UNARY(hrsqrt, h2rsqrt, rsqrtf(a))
PTXCORE_UNARY(hrcp, h2rcp, 1 / (float)a)
PTXCORE_UNARY(hexp, h2exp, expf(a))
PTXCORE_UNARY(hexp2, h2exp2, exp2f(a))
PTXCORE_UNARY(hexp10, h2exp10, powf(10.0f, a))
PTXCORE_UNARY(hlog, h2log, logf(a))
PTXCORE_UNARY(hlog2, h2log2, log2f(a))
PTXCORE_UNARY(hlog10, h2log10, log10f(a))
PTXCORE_UNARY(hsin, h2sin, sinf(a))
PTXCORE_UNARY(hcos, h2cos, cosf(a))
PTXCORE_UNARY(htanh, h2tanh, tanhf(a))
PTXCORE_UNARY(hceil, h2ceil, ceilf(a))
PTXCORE_UNARY(hfloor, h2floor, floorf(a))
PTXCORE_UNARY(htrunc, h2trunc, truncf(a))
PTXCORE_UNARY(hrint, h2rint, rintf(a))
PTXCORE_BINARY(__hadd, __hadd2, (float)a + (float)b)
PTXCORE_BINARY(__hadd_rn, __hadd2_rn, __hadd(a, b))
PTXCORE_BINARY(__hadd_sat, __hadd2_sat, __clamped_to_unit(__hadd(a, b)))
PTXCORE_BINARY(__hsub, __hsub2, (float)a - (float)b)
PTXCORE_BINARY(__hsub_rn, __hsub2_rn, __hsub(a, b))
PTXCORE_BINARY(__hsub_sat, __hsub2_sat, __clamped_to_unit(__hsub(a, b)))
PTXCORE_BINARY(__hmul, __hmul2, (float)a * (float)b)
PTXCORE_BINARY(__hmul_rn, __hmul2_rn, __hmul(a, b))
PTXCORE_BINARY(__hmul_sat, __hmul2_sat, __clamped_to_unit(__hmul(a, b)))
PTXCORE_BINARY(__hdiv, __h2div, (float)a / (float)b)
// Of two zeros, the negative one is the smaller.
PTXCORE_BINARY(__hmin, __hmin2, (float)a == (float)b ? F16_NAMED(__ushort_as_, )(a.bits | b.bits) : __hisnan(b) || (float)a < (float)b ? a : b)
PTXCORE_BINARY(__hmax, __hmax2, (float)a == (float)b ? F16_NAMED(__ushort_as_, )(a.bits & b.bits) : __hisnan(b) || (float)a > (float)b ? a : b)
PTXCORE_BINARY(__hmin_nan, __hmin2_nan, __hisnan(a) ? a : __hisnan(b) ? b : __hmin(a, b))
PTXCORE_BINARY(__hmax_nan, __hmax2_nan, __hisnan(a) ? a : __hisnan(b) ? b : __hmax(a, b))
PTXCORE_TERNARY(__hfma, __hfma2, __fused(a, b, c))
PTXCORE_TERNARY(__hfma_sat, __hfma2_sat, __clamped_to_unit(__fused(a, b, c)))
PTXCORE_TERNARY(__hfma_relu, __hfma2_relu, __hmax_nan(__fused(a, b, c), F16_ONE(0.0f)))
PTXCORE_COMPARE(__heq, __heq2, __hbeq2, x == y)
PTXCORE_COMPARE(__hne, __hne2, __hbne2, x < y || x > y)
PTXCORE_COMPARE(__hlt, __hlt2, __hblt2, x < y)
PTXCORE_COMPARE(__hle, __hle2, __hble2, x <= y)
PTXCORE_COMPARE(__hgt, __hgt2, __hbgt2, x > y)
PTXCORE_COMPARE(__hge, __hge2, __hbge2, x >= y)
PTXCORE_COMPARE(__hequ, __hequ2, __hbequ2, !(x < y || x > y))
PTXCORE_COMPARE(__hneu, __hneu2, __hbneu2, x != y)
PTXCORE_COMPARE(__hltu, __hltu2, __hbltu2, !(x >= y))
PTXCORE_COMPARE(__hleu, __hleu2, __hbleu2, !(x > y))
PTXCORE_COMPARE(__hgtu, __hgtu2, __hbgtu2, !(x <= y))
PTXCORE_COMPARE(__hgeu, __hgeu2, __hbgeu2, !(x < y))

PTXCORE_OPERATOR(+, +=, __hadd, __hadd2)
PTXCORE_OPERATOR(-, -=, __hsub, __hsub2)
PTXCORE_OPERATOR(*, *=, __hmul, __hmul2)
PTXCORE_OPERATOR(/, /=, __hdiv, __h2div)
PTXCORE_RELATION(==, __heq, __hbeq2)
PTXCORE_RELATION(!=, __hneu, __hbneu2)
PTXCORE_RELATION(<, __hlt, __hblt2)
PTXCORE_RELATION(<=, __hle, __hble2)
PTXCORE_RELATION(>, __hgt, __hbgt2)
PTXCORE_RELATION(>=, __hge, __hbge2)
__host__ __device__ inline F16_ONE operator+(F16_ONE a) { return a; }
__host__ __device__ inline F16_ONE operator-(F16_ONE a) { return __hneg(a); }
__host__ __device__ inline F16_PAIR operator+(F16_PAIR a) { return a; }
__host__ __device__ inline F16_PAIR operator-(F16_PAIR a) { return __hneg2(a); }
__host__ __device__ inline F16_ONE& operator++(F16_ONE& a) { return a += F16_ONE(1.0f); }
__host__ __device__ inline F16_ONE& operator--(F16_ONE& a) { return a -= F16_ONE(1.0f); }
__host__ __device__ inline F16_ONE operator++(F16_ONE& a, int) { F16_ONE old = a; ++a; return old; }
__host__ __device__ inline F16_ONE operator--(F16_ONE& a, int) { F16_ONE old = a; --a; return old; }
#undef PTXCORE_UNARY
#undef PTXCORE_BINARY
#undef PTXCORE_TERNARY
#undef PTXCORE_COMPARE
#undef PTXCORE_OPERATOR
#undef PTXCORE_RELATION

#ifdef __CUDACC__
#define PTXCORE_SHUFFLE(name, Lane) \
    __device__ inline F16_ONE name(unsigned mask, F16_ONE a, Lane lane, int width = 32) { \
        return F16_NAMED(__ushort_as_, )((unsigned short)name(mask, (unsigned)a.bits, lane, width)); \
    } \
    __device__ inline F16_PAIR name(unsigned mask, F16_PAIR a, Lane lane, int width = 32) { \
        unsigned bits = name(mask, (unsigned)a.y.bits << 16 | a.x.bits, lane, width); \
        return F16_PAIR(F16_NAMED(__ushort_as_, )((unsigned short)bits), F16_NAMED(__ushort_as_, )((unsigned short)(bits >> 16))); \
    }
PTXCORE_SHUFFLE(__shfl_sync, int)
PTXCORE_SHUFFLE(__shfl_up_sync, unsigned)
PTXCORE_SHUFFLE(__shfl_down_sync, unsigned)
PTXCORE_SHUFFLE(__shfl_xor_sync, int)
#undef PTXCORE_SHUFFLE

// Works on the aligned word that holds the two bytes.
__device__ inline F16_ONE atomicAdd(F16_ONE* address, F16_ONE value) {
    unsigned upper = (unsigned)((size_t)address >> 1 & 1), shift = 16 * upper;
    unsigned* word = (unsigned*)(address - upper);
    unsigned seen = 0, before;
    F16_ONE old;
    do {
        before = seen;
        old.bits = (unsigned short)(before >> shift);
        F16_ONE sum = old + value;
        seen = atomicCAS(word, before, before ^ (unsigned)(old.bits ^ sum.bits) << shift);
    } while (seen != before);
    return old;
}

// As in CUDA, each of the pair is atomic by itself.
__device__ inline F16_PAIR atomicAdd(F16_PAIR* address, F16_PAIR value) {
    return F16_PAIR(atomicAdd(&address->x, value.x), atomicAdd(&address->y, value.y));
}
#endif

#undef F16_ONE
#undef F16_RAW
#undef F16_PAIR
#undef F16_NAMED
#undef F16_NAMED_TWICE
#undef F16_WIDENED
#undef F16_NARROWED
