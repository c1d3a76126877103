// The body of every DesWidth. Each is compiled in its own file, for its own instruction set.
#pragma once

#include <cstring>

#include "ciphers/des.h"
#include "provider/cpu/des_width.h"

namespace gpucrypt::cpu {

// `Word` is a vector of uint64_t. Sixty-four of them hold a pass: 4 KiB under AVX-512.
template <class Word, class Circuits>
class VectorDes {
 public:
  static constexpr DesWidth width(const char* name, size_t bytes_per_microsecond) {
    return {name, bytes_per_microsecond, Circuits::kInverted, crypt};
  }

 private:
  static constexpr size_t kBlockBytes = 8;
  static constexpr size_t kCacheLineBytes = 64;
  static constexpr size_t kPassBytes = 64 * sizeof(Word);

  static void crypt(const des::Schedule& schedule, int passes, const uint8_t* iv, const uint8_t* in,
                    uint8_t* out, size_t size) {
    uint64_t chain = 0;
    if (iv != nullptr) {
      std::memcpy(&chain, iv, kBlockBytes);
    }
    uint64_t* chaining = iv != nullptr ? &chain : nullptr;
    for (; size >= kPassBytes; size -= kPassBytes, in += kPassBytes, out += kPassBytes) {
      crypt_pass(schedule, passes, chaining, in, out,
                 size >= 2 * kPassBytes ? in + kPassBytes : in);
    }
    if (size != 0) {
      alignas(Word) uint8_t padded[kPassBytes];
      std::memcpy(padded, in, size);
      std::memset(padded + size, 0, kPassBytes - size);
      crypt_pass(schedule, passes, chaining, padded, padded, padded);
      std::memcpy(out, padded, size);
      explicit_bzero(padded, sizeof(padded));
    }
    wipe_stack();
    asm volatile("");  // As a tail call, it would start a frame too high.
  }

  // The slices and the registers that spilled, which crypt_pass() left where this frame now is.
  __attribute__((noinline)) static void wipe_stack() {
    uint8_t frame[3 * kPassBytes + 1024];
    explicit_bzero(frame, sizeof(frame));
  }

  static GPUCRYPT_INLINE Word load(const uint8_t* from) {
    Word word;
    std::memcpy(&word, from, sizeof(word));
    return word;
  }

  __attribute__((noinline)) static void transpose_words(Word* words) { transpose<uint64_t>(words); }

  __attribute__((noinline)) static void crypt_pass(const des::Schedule& schedule, int passes,
                                                   uint64_t* chain, const uint8_t* in, uint8_t* out,
                                                   const uint8_t* next_in) {
    Word words[64];
    GPUCRYPT_UNROLL
    for (size_t i = 0; i < 64; ++i) {
      words[i] = load(in + i * sizeof(Word));
    }
    transpose_words(words);
    // The rounds touch no memory for so long that the CPU's own prefetcher falls idle.
    size_t fetched = 0;
    des::crypt_slices<Circuits>(words, schedule, passes, [&] {
      if (fetched < kPassBytes) {
        GPUCRYPT_UNROLL
        for (size_t line = 0; line < kPassBytes / 16; line += kCacheLineBytes) {
          __builtin_prefetch(next_in + fetched + line);
          __builtin_prefetch(out + fetched + line, 1);
        }
        fetched += kPassBytes / 16;
      }
    });
    transpose_words(words);
    if (chain != nullptr) {
      unchain(words, *chain, in);
    }
    GPUCRYPT_UNROLL
    for (size_t i = 0; i < 64; ++i) {
      std::memcpy(out + i * sizeof(Word), &words[i], sizeof(Word));
    }
  }

  // XORs each block with the ciphertext before it, and moves the chain on.
  static GPUCRYPT_INLINE void unchain(Word* words, uint64_t& chain, const uint8_t* ciphertext) {
    uint8_t first[sizeof(Word)];
    std::memcpy(first, &chain, kBlockBytes);
    std::memcpy(first + kBlockBytes, ciphertext, sizeof(Word) - kBlockBytes);
    words[0] ^= load(first);
    for (size_t i = 1; i < 64; ++i) {
      words[i] ^= load(ciphertext + i * sizeof(Word) - kBlockBytes);
    }
    std::memcpy(&chain, ciphertext + kPassBytes - kBlockBytes, kBlockBytes);
  }
};

}  // namespace gpucrypt::cpu
