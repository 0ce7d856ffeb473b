// IEEE binary16, as a struct of bits. Arithmetic goes through float and is rounded correctly.
#pragma once

#define F16_ONE __half
#define F16_RAW __half_raw
#define F16_PAIR __half2
#define F16_NAMED(before, after) before##half##after
#define F16_NAMED_TWICE __half2half2
#define F16_WIDENED __half_bits_to_float
#define F16_NARROWED __float_to_half_bits
#include "float16.h"

#ifdef __CUDA__
typedef __half half;
typedef __half2 half2;
#endif
