// What lets one source compile for the GPU and for the host.
#pragma once

#include <cstdint>

#if defined(__CUDACC__)
#define GPUCRYPT_INLINE __device__ __forceinline__
#define GPUCRYPT_TABLE static __device__ constexpr
#define GPUCRYPT_UNROLL _Pragma("unroll")
#define GPUCRYPT_UNROLL_ON_DEVICE _Pragma("unroll")
#define GPUCRYPT_NO_UNROLL _Pragma("unroll 1")
#else
// Always inlined, so that no out-of-line copy built for AVX-512 can be picked by the linker for a
// caller on a lesser CPU.
#define GPUCRYPT_INLINE inline __attribute__((always_inline))
#define GPUCRYPT_TABLE inline constexpr
#define GPUCRYPT_UNROLL _Pragma("GCC unroll 64")
#define GPUCRYPT_UNROLL_ON_DEVICE
#define GPUCRYPT_NO_UNROLL _Pragma("GCC unroll 1")
#endif

// Whether this pass of nvcc has the carry-less multiply-add of PTX 9.3.
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 800 && \
    100 * __CUDACC_VER_MAJOR__ + __CUDACC_VER_MINOR__ >= 1303
#define GPUCRYPT_HAS_CLMAD
#endif

static_assert(__BYTE_ORDER__ == __ORDER_LITTLE_ENDIAN__,
              "blocks are loaded as little-endian words");

namespace gpucrypt {

// Whether any function of three inputs is one instruction in this translation unit.
#if defined(__CUDA_ARCH__) || defined(__AVX512F__)
constexpr bool kHasLut3 = true;
#else
constexpr bool kHasLut3 = false;
#endif

// Nibble i of `Selector` picks byte i of the result: 0 to 3 from `a`, 4 to 7 from `b`.
template <unsigned Selector>
GPUCRYPT_INLINE uint32_t pick_bytes(uint32_t a, uint32_t b) {
#if defined(__CUDA_ARCH__)
  return __byte_perm(a, b, Selector);
#else
  const uint64_t both = uint64_t{b} << 32 | a;
  uint32_t result = 0;
  GPUCRYPT_UNROLL
  for (int i = 0; i < 4; ++i) {
    result |= uint32_t(both >> 8 * (Selector >> 4 * i & 7) & 0xFF) << 8 * i;
  }
  return result;
#endif
}

GPUCRYPT_INLINE uint32_t swap_bytes(uint32_t word) {
#if defined(__CUDA_ARCH__)
  return pick_bytes<0x0123>(word, 0);
#else
  return __builtin_bswap32(word);
#endif
}

// The low word of high:low, shifted right by 0 to 31 bits.
GPUCRYPT_INLINE uint32_t shift_right(uint32_t high, uint32_t low, uint32_t bits) {
#if defined(__CUDA_ARCH__)
  return __funnelshift_r(low, high, bits);
#else
  return uint32_t((uint64_t{high} << 32 | low) >> bits);
#endif
}

GPUCRYPT_INLINE uint64_t multiply_wide(uint32_t a, uint32_t b) {
#if defined(__CUDA_ARCH__)
  // Spelled out, or the compiler widens masked factors first and multiplies 64 by 64.
  uint64_t product;
  asm("mul.wide.u32 %0, %1, %2;" : "=l"(product) : "r"(a), "r"(b));
  return product;
#else
  return uint64_t{a} * b;
#endif
}

// Sixteen bytes as they lie in memory.
struct alignas(16) Block {
  uint32_t word[4];
};

GPUCRYPT_INLINE Block operator^(const Block& a, const Block& b) {
  return {
      {a.word[0] ^ b.word[0], a.word[1] ^ b.word[1], a.word[2] ^ b.word[2], a.word[3] ^ b.word[3]}};
}

}  // namespace gpucrypt
