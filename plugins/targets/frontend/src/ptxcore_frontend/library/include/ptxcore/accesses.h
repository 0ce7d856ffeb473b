// Loads and stores with cache hints, which are dropped, and the atomics made of other ones.
#pragma once

template <class T> __device__ inline T __ldg(const T* address) { return *address; }
template <class T> __device__ inline T __ldca(const T* address) { return *address; }
template <class T> __device__ inline T __ldcg(const T* address) { return *address; }
template <class T> __device__ inline T __ldcs(const T* address) { return *address; }
template <class T> __device__ inline T __ldlu(const T* address) { return *address; }
template <class T> __device__ inline T __ldcv(const T* address) { return *(const volatile T*)address; }
template <class T, class V> __device__ inline void __stwb(T* address, V value) { *address = value; }
template <class T, class V> __device__ inline void __stcg(T* address, V value) { *address = value; }
template <class T, class V> __device__ inline void __stcs(T* address, V value) { *address = value; }
template <class T, class V> __device__ inline void __stwt(T* address, V value) { *address = value; }

__device__ inline void __threadfence_system() { __threadfence(); }
__device__ inline void __nanosleep(unsigned) {}

__device__ inline unsigned atomicInc(unsigned* address, unsigned limit) {
    unsigned seen = 0, old;
    do {
        old = seen;
        seen = atomicCAS(address, old, old >= limit ? 0u : old + 1);
    } while (seen != old);
    return old;
}

__device__ inline unsigned atomicDec(unsigned* address, unsigned limit) {
    unsigned seen = 0, old;
    do {
        old = seen;
        seen = atomicCAS(address, old, old == 0 || old > limit ? limit : old - 1);
    } while (seen != old);
    return old;
}

// Works on the aligned word that holds the two bytes.
__device__ inline unsigned short atomicCAS(unsigned short* address, unsigned short expected, unsigned short value) {
    unsigned upper = (unsigned)((size_t)address >> 1 & 1), shift = 16 * upper;
    unsigned* word = (unsigned*)(address - upper);
    unsigned seen = (unsigned)expected << shift, old;
    do {
        old = seen;
        seen = atomicCAS(word, old, old ^ (unsigned)(expected ^ value) << shift);
    } while (seen != old && (unsigned short)(seen >> shift) == expected);
    return (unsigned short)(seen >> shift);
}

#define PTXCORE_SCOPED(name, block, system)                                                                           \
    template <class T, class V> __device__ inline T block(T* address, V value) { return name(address, (T)value); }    \
    template <class T, class V> __device__ inline T system(T* address, V value) { return name(address, (T)value); }
PTXCORE_SCOPED(atomicAdd, atomicAdd_block, atomicAdd_system)
PTXCORE_SCOPED(atomicSub, atomicSub_block, atomicSub_system)
PTXCORE_SCOPED(atomicExch, atomicExch_block, atomicExch_system)
PTXCORE_SCOPED(atomicMin, atomicMin_block, atomicMin_system)
PTXCORE_SCOPED(atomicMax, atomicMax_block, atomicMax_system)
PTXCORE_SCOPED(atomicAnd, atomicAnd_block, atomicAnd_system)
PTXCORE_SCOPED(atomicOr, atomicOr_block, atomicOr_system)
PTXCORE_SCOPED(atomicXor, atomicXor_block, atomicXor_system)
PTXCORE_SCOPED(atomicInc, atomicInc_block, atomicInc_system)
PTXCORE_SCOPED(atomicDec, atomicDec_block, atomicDec_system)
#undef PTXCORE_SCOPED
template <class T, class E, class V>
__device__ inline T atomicCAS_block(T* address, E expected, V value) { return atomicCAS(address, (T)expected, (T)value); }
template <class T, class E, class V>
__device__ inline T atomicCAS_system(T* address, E expected, V value) { return atomicCAS(address, (T)expected, (T)value); }

#ifdef __CUDA__
__device__ inline void* memcpy(void* to, const void* from, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) ((unsigned char*)to)[i] = ((const unsigned char*)from)[i];
    return to;
}
__device__ inline void* memset(void* to, int value, size_t bytes) {
    for (size_t i = 0; i < bytes; i++) ((unsigned char*)to)[i] = (unsigned char)value;
    return to;
}
__device__ inline clock_t clock() { return clock64(); }
#endif
