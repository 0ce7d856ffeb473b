// The upper half of a float, as a struct of bits. Arithmetic goes through float.
#pragma once

__host__ __device__ inline float __bfloat16_bits_to_float(unsigned short bits) { return __uint_as_float((unsigned)bits << 16); }
__host__ __device__ inline unsigned short __float_to_bfloat16_bits(float value) {
    unsigned bits = __float_as_uint(value);
    return (unsigned short)(value != value ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}

#define F16_ONE __nv_bfloat16
#define F16_RAW __nv_bfloat16_raw
#define F16_PAIR __nv_bfloat162
#define F16_NAMED(before, after) before##bfloat16##after
#define F16_NAMED_TWICE __bfloat162bfloat162
#define F16_WIDENED __bfloat16_bits_to_float
#define F16_NARROWED __float_to_bfloat16_bits
#include "float16.h"

#ifdef __CUDA__
typedef __nv_bfloat16 nv_bfloat16;
typedef __nv_bfloat162 nv_bfloat162;
#endif
