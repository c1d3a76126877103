// Bitsliced DES on the CPU: it moves blocks into slices and back, around the rounds in
// ciphers/des.h. No branch or address depends on the key or the data.
#pragma once

#include <cstring>

#include "ciphers/des.h"
#include "provider/cpu/backend.h"
#include "provider/cpu/wiping.h"

#if defined(__AVX2__)
#include <immintrin.h>
#endif

namespace gpucrypt::cpu {

// `Word` is a vector of uint64_t. A batch is 64 of them: 4 KiB under AVX-512. This object belongs
// on the heap, since callers may have only 16 KiB of stack.
template <class Word, class Circuits>
class SlicedDes {
 public:
  // `key` has des::kKeyWords words.
  GPUCRYPT_WIPES_REGISTERS("used")
  SlicedDes(const uint32_t* key, bool forward, int passes) : passes_(passes) {
    const des::Recipes& recipes = des::kRecipes[forward ? 1 : 0];
    make_masks(recipes, key, 0, passes * des::kPassMasks);
    make_masks(recipes, key, des::exit_masks(passes), 32);
  }

  SlicedDes(const SlicedDes&) = delete;
  SlicedDes& operator=(const SlicedDes&) = delete;
  ~SlicedDes() { explicit_bzero(&schedule_, sizeof(schedule_)); }

  // For parallel modes. `previous` is the block of input before `in`.
  template <class Row>
  GPUCRYPT_WIPES_REGISTERS("all")
  void crypt(void* previous, const uint8_t* in, uint8_t* out, size_t size) {
    run_and_wipe_stack<kBatchBytes + 1280>([&] {
      for (size_t at = 0; at < size; at += kBatchBytes) {
        const size_t part = size - at < kBatchBytes ? size - at : kBatchBytes;
        gather<Row>(previous, in + at, part);
        crypt_batch(size - at >= 2 * kBatchBytes ? in + at + kBatchBytes : in + at, out + at);
        scatter<Row>(previous, in + at, out + at, part);
      }
    });
    explicit_bzero(words_, sizeof(words_));
    wipe_upper_registers();
  }

 private:
  static constexpr size_t kBlockBytes = 8;
  static constexpr size_t kBatchBytes = 64 * sizeof(Word);

  template <class Unit>
  static GPUCRYPT_INLINE Unit load(const void* from) {
    Unit unit;
    std::memcpy(&unit, from, sizeof(unit));
    return unit;
  }

  template <class Unit>
  static GPUCRYPT_INLINE void store(void* to, Unit unit) {
    std::memcpy(to, &unit, sizeof(unit));
  }

  // Each thread of each job pays for this, so where it can it does des::make_mask() eight at a
  // time.
  GPUCRYPT_INLINE void make_masks(const des::Recipes& recipes, const uint32_t* key, int first,
                                  int count) {
#if defined(__AVX2__)
    using Eight = uint32_t __attribute__((vector_size(32)));
    const Eight words = {key[0], key[1], key[2], key[3], key[4], key[5]};
    const auto from_key_bit = [&](Eight bit) __attribute__((always_inline)) {
      return Eight(_mm256_permutevar8x32_epi32(__m256i(words), __m256i(bit / 32))) >> bit % 32;
    };
    for (int i = first; i < first + count; i += 8) {
      const auto recipe = load<Eight>(&recipes.mask[i]);
      // A shift by des::kNoOutput gives zero.
      const auto inverted = Eight(
          _mm256_srlv_epi32(__m256i(Eight{} + Circuits::kInverted), __m256i(recipe >> 16 & 0xFF)));
      const Eight bit = from_key_bit(recipe & 0xFF) ^ from_key_bit(recipe >> 8 & 0xFF) ^ inverted;
      store(&schedule_.mask[i], 0 - (bit & 1));
    }
#else
    for (int i = first; i < first + count; ++i) {
      schedule_.mask[i] = des::make_mask(recipes.mask[i], key, Circuits::kInverted);
    }
#endif
  }

  // Calls visit(unit, offset) for words or blocks that cover `size` bytes, from the last to the
  // first, so that in place each block is read before the one that it follows is overwritten.
  template <class Visit>
  static GPUCRYPT_INLINE void walk_backwards(size_t size, Visit visit) {
    while (size % sizeof(Word) != 0) {
      visit(uint64_t{}, size -= kBlockBytes);
      asm volatile("");  // No call to memcpy(), whose registers we can't wipe.
    }
    while (size != 0) {
      visit(Word{}, size -= sizeof(Word));
      asm volatile("");
    }
  }

  template <class Unit>
  static GPUCRYPT_INLINE Unit previous_input(const void* previous, const uint8_t* in, size_t at) {
    if (at != 0) {
      return load<Unit>(in + at - kBlockBytes);
    }
    Unit unit = {load<uint64_t>(previous)};
    if constexpr (sizeof(Unit) > kBlockBytes) {
      GPUCRYPT_UNROLL
      for (size_t i = 1; i < sizeof(Unit) / kBlockBytes; ++i) {
        unit[i] = load<uint64_t>(in + (i - 1) * kBlockBytes);
      }
    }
    return unit;
  }

  GPUCRYPT_INLINE uint8_t* bytes() { return reinterpret_cast<uint8_t*>(words_); }

  template <class Row>
  __attribute__((noinline)) void gather(const void* previous, const uint8_t* in, size_t size) {
    walk_backwards(size, [&]<class Unit>(Unit, size_t at) {
      store(bytes() + at,
            Row::kStream ? previous_input<Unit>(previous, in, at) : load<Unit>(in + at));
    });
  }

  template <class Row>
  __attribute__((noinline)) void scatter(void* previous, const uint8_t* in, uint8_t* out,
                                         size_t size) {
    const auto last_input = load<uint64_t>(in + size - kBlockBytes);
    walk_backwards(size, [&]<class Unit>(Unit mask, size_t at) {
      if constexpr (Row::kStream) {
        mask = load<Unit>(in + at);
      } else if constexpr (Row::kChainsInput) {
        mask = previous_input<Unit>(previous, in, at);
      }
      store(out + at, load<Unit>(bytes() + at) ^ mask);
    });
    if constexpr (Row::kChainsInput) {
      store(previous, last_input);
    }
  }

  GPUCRYPT_INLINE void crypt_batch(const uint8_t* next_in, uint8_t* out) {
    transpose_words();
    run_rounds(next_in, out);
    transpose_words();
  }

  __attribute__((noinline)) void transpose_words() { transpose<uint64_t>(words_); }

  // The rounds touch no memory for so long that the CPU's own prefetcher falls idle.
  __attribute__((noinline)) void run_rounds(const uint8_t* next_in, uint8_t* out) {
    size_t fetched = 0;
    des::crypt_slices<Circuits>(words_, schedule_, passes_, [&] {
      if (fetched < kBatchBytes) {
        GPUCRYPT_UNROLL
        for (size_t line = 0; line < kBatchBytes / 16; line += kCacheLineBytes) {
          __builtin_prefetch(next_in + fetched + line);
          __builtin_prefetch(out + fetched + line, 1);
        }
        fetched += kBatchBytes / 16;
      }
    });
  }

  alignas(kCacheLineBytes) Word words_[64] = {};
  des::Schedule schedule_;
  int passes_;
};

}  // namespace gpucrypt::cpu
