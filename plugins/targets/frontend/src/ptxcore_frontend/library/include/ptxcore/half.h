#pragma once
struct alignas(2) __half { unsigned short bits; };
__host__ __device__ inline __half __float2half(float v) { return {__float_to_half_bits(v)}; }
__host__ __device__ inline float __half2float(__half v) { return __half_bits_to_float(v.bits); }
