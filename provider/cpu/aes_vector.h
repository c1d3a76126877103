// AES in every mode, on vectors of one, two or four blocks. Each instruction set is compiled in a
// file of its own.
//
// No branch or address depends on the key or the data. Secrets stay in registers, which are zeroed
// on return, or on a stack that is wiped; test/cpu checks that none is left behind.
#pragma once

#include "provider/cpu/aes_round_keys.h"
#include "provider/cpu/backend_rows.h"
#include "provider/cpu/block.h"
#include "provider/cpu/counter_pattern.h"
#include "provider/cpu/ghash_vector.h"
#include "provider/cpu/wiping.h"

namespace gpucrypt::cpu {

// `InstructionSet` must be private to its file, or the linker would mix two builds of one width.
template <class InstructionSet>
class VectorAes {
  static constexpr size_t kWidth = InstructionSet::kWidth;

 public:
  static constexpr Implementation implementation(const char* name) {
    return {name, backend_for<VectorAes>, bytes_per_microsecond};
  }

  template <class Row>
  static constexpr Backend backend() {
    Backend functions{};
    functions.set_key = set_key<Row::kForward, Row::kHashes>;
    functions.clear_key = clear_key<Row::kHashes>;
    functions.encrypt_block = Row::kStream ? encrypt_block : nullptr;
    functions.hash = Row::kHashes ? hash : nullptr;
    functions.make_tag = Row::kHashes ? make_tag : nullptr;
    if constexpr (Row::kSerial) {
      functions.crypt = crypt_serial<Row>;
      functions.crypt_chains = crypt_chains<Row>;
    } else {
      functions.crypt = crypt_parallel<Row>;
    }
    return functions;
  }

 private:
  using One = Simd<1>;
  using Wide = Simd<kWidth>;
  using Ghash = GhashKey<kWidth>;
  using Batch = typename Ghash::Batch;

  static constexpr size_t kVectorBytes = kWidth * kAesBlockBytes;
  // A group is the vectors that go through the rounds together. Eight keep two AES units busy.
  static constexpr size_t kGroup = 8;
  // Eight leave those units no slack, which shows where a vector is only one block.
  static constexpr size_t kLongGroup = 12;
  // The stack that is wiped after the functions that spill.
  static constexpr size_t kSpilledBytes = 512;

  struct __attribute__((may_alias)) Key {
    AesRoundKeys rounds;
    Ghash ghash;
  };
  static_assert(sizeof(Key) <= sizeof(Schedule));
  static_assert(alignof(Key) <= alignof(Schedule));

  static GPUCRYPT_INLINE Key& key_in(Schedule& schedule) {
    return reinterpret_cast<Key&>(schedule);
  }

  static size_t bytes_per_microsecond(Operation operation) {
    const size_t for_one_round = operation.is_serial() ? 16'000 : 50'000 * kWidth;
    return for_one_round / size_t(operation.aes_rounds() + (operation.is_authenticated() ? 6 : 0));
  }

  template <bool Forward, bool Hashes>
  GPUCRYPT_WIPES_REGISTERS("used")
  static void set_key(Schedule& schedule, Operation /*operation*/, const uint8_t* bytes,
                      size_t size) {
    Key& key = key_in(schedule);
    key.rounds.expand(bytes, size);
    if constexpr (!Forward) {
      key.rounds.invert();
    }
    if constexpr (Hashes) {
      reload_from_memory();
      key.ghash.set(key.rounds.encrypt(Vector128{}));
    }
  }

  template <bool Hashes>
  static void clear_key(Schedule& schedule) noexcept {
    GPUCRYPT_UNROLL
    for (size_t at = 0; at < (Hashes ? sizeof(Key) : sizeof(AesRoundKeys)); at += kVectorBytes) {
      Wide::store(schedule.bytes + at, typename Wide::Vector{});
    }
  }

  GPUCRYPT_WIPES_REGISTERS("used")
  static void encrypt_block(Schedule& schedule, const Block& in, Block& out) {
    One::store(&out, key_in(schedule).rounds.encrypt(One::load(&in)));
  }

  template <class Row>
  GPUCRYPT_WIPES_REGISTERS("used")
  static void crypt_serial(Schedule& schedule, State& state, const uint8_t* in, uint8_t* out,
                           size_t size) {
    run_chains<Row, 1>(key_in(schedule).rounds, {{{&state.iv, in, out}}}, size);
  }

  // The chains' pointers fill the general registers, and some compilers then spill an IV.
  template <class Row>
  static void crypt_chains(Schedule& schedule, const Chains& chains, size_t size) {
    run_and_wipe_stack<kSpilledBytes>([&] { crypt_side_by_side<Row>(schedule, chains, size); });
  }

  template <class Row>
  GPUCRYPT_WIPES_REGISTERS("used")
  static void crypt_side_by_side(Schedule& schedule, const Chains& chains, size_t size) {
    run_chains<Row>(key_in(schedule).rounds, chains, size);
  }

  // Serial modes. Only the rounds lie on the path from one block to the next, because all the XORs
  // between two blocks are merged into the key of the last round.
  template <class Row, size_t Count>
  static GPUCRYPT_INLINE void run_chains(const AesRoundKeys& keys,
                                         const std::array<Chain, Count> chains, size_t size) {
    // What the rounds take is the previous output, XORed with this.
    const auto whitening = [&](const uint8_t* in) {
      return Row::kStream ? keys.first() : keys.first() ^ One::load(in);
    };
    Vector128 blocks[Count];
    GPUCRYPT_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      Vector128 first_whitening = whitening(chains[i].in);
      settle(first_whitening);
      blocks[i] = One::load(chains[i].iv) ^ first_whitening;
    }
    for (size_t at = 0; at < size; at += kAesBlockBytes) {
      keys.run_middle_rounds<One, true>(blocks, [](int /*round*/) {});
      GPUCRYPT_UNROLL
      for (size_t i = 0; i < Count; ++i) {
        const auto& [iv, in, out] = chains[i];
        const Vector128 last_key = Row::kStream ? keys.last() ^ One::load(in + at) : keys.last();
        const Vector128 output = One::encrypt_last(blocks[i], last_key);
        One::store(out + at, output);
        if (const size_t next = at + kAesBlockBytes; next == size) {
          One::store(iv, output);
        } else {
          blocks[i] = One::encrypt_last(blocks[i], last_key ^ whitening(in + next));
        }
      }
    }
  }

  // A parallel mode on its way through a buffer.
  template <class Row>
  class Walk {
   public:
    GPUCRYPT_INLINE Walk(const AesRoundKeys& keys, const Block& iv, const uint8_t* in, uint8_t* out)
        : keys_(keys), in_(in), out_(out) {
      if constexpr (Row::kCounts) {
        counter_ = reverse_bytes<One>(One::load(&iv));
      } else if constexpr (Row::kChainsInput) {
        previous_ = One::load(&iv);
      }
    }

    GPUCRYPT_INLINE void save(Block& iv) const {
      if constexpr (Row::kCounts) {
        One::store(&iv, reverse_bytes<One>(counter_));
      } else if constexpr (Row::kChainsInput) {
        One::store(&iv, previous_);
      }
    }

    // Before the first step of a whole batch.
    GPUCRYPT_INLINE void prepare_batches() {
      if constexpr (kHasPattern) {
        pattern_.start(counter_);
      }
    }

    GPUCRYPT_INLINE const uint8_t* in() const { return in_; }
    GPUCRYPT_INLINE const uint8_t* out() const { return out_; }

    // Beside GHASH a step takes so many instructions that the CPU's own loads don't run far enough
    // ahead. A short message is likely to be in the cache, where this would only cost.
    GPUCRYPT_INLINE void prefetch_batch(size_t bytes_left) const {
      constexpr size_t kShortest = 64 << 10;
      constexpr size_t kDistance = 2048;
      if (bytes_left >= kShortest) {
        GPUCRYPT_UNROLL
        for (size_t at = kDistance; at < kDistance + Ghash::kBatchBytes; at += kCacheLineBytes) {
          __builtin_prefetch(in_ + at);
          __builtin_prefetch(out_ + at, 1);
        }
      }
    }

    // Ciphers `Count` vectors of `Blocks` blocks. It reads all that it needs before it writes.
    template <size_t Blocks, size_t Count, class Meanwhile>
    GPUCRYPT_INLINE void step(Meanwhile meanwhile) {
      using S = Simd<Blocks>;
      using Vector = typename S::Vector;
      reload_from_memory();
      Vector vectors[Count];
      const Vector first_key = S::repeat(keys_.first());
      if constexpr (kHasPattern && Blocks * Count == Ghash::kBatchBlocks) {
        pattern_.next(vectors, first_key);
        counter_ = One::add32(counter_, Vector128{Blocks * Count, 0});
      } else if constexpr (Row::kCounts) {
        count<Blocks>(vectors, first_key);
      } else {
        GPUCRYPT_UNROLL
        for (size_t i = 0; i < Count; ++i) {
          vectors[i] = (Row::kStream ? previous_input<S>(i) : input<S>(i)) ^ first_key;
        }
      }
      keys_.run_middle_rounds<S, Row::kForward>(vectors, meanwhile);
      reload_from_memory();
      const Vector last_key = S::repeat(keys_.last());
      GPUCRYPT_UNROLL
      for (size_t i = 0; i < Count; ++i) {
        const Vector key = last_key ^ mask<S>(i);
        vectors[i] =
            Row::kForward ? S::encrypt_last(vectors[i], key) : S::decrypt_last(vectors[i], key);
      }
      in_ += Count * sizeof(Vector);
      if constexpr (Row::kChainsInput) {
        previous_ = One::load(in_ - kAesBlockBytes);
      }
      GPUCRYPT_UNROLL
      for (const Vector& vector : vectors) {
        S::store(out_, vector);
        out_ += sizeof(Vector);
      }
    }

    template <size_t Blocks, size_t Count>
    GPUCRYPT_INLINE void step() {
      step<Blocks, Count>([](int /*round*/) {});
    }

    // Less than a group. The steps don't depend on each other, so the CPU overlaps them.
    GPUCRYPT_INLINE void finish(size_t size) {
      if ((size & 4 * kVectorBytes) != 0) {
        step<kWidth, 4>();
      }
      if ((size & 2 * kVectorBytes) != 0) {
        step<kWidth, 2>();
      }
      if ((size & kVectorBytes) != 0) {
        step<kWidth, 1>();
      }
      if constexpr (kWidth > 2) {
        if ((size & 2 * kAesBlockBytes) != 0) {
          step<2, 1>();
        }
      }
      if (kWidth > 1 && (size & kAesBlockBytes) != 0) {
        step<1, 1>();
      }
    }

   private:
    // It takes nine registers, and an instruction of three inputs.
    static constexpr bool kHasPattern = Row::kHashes && kWidth == 4;

    // Gives the next counters, each XORed with `key`.
    template <size_t Blocks, class Vector, size_t Count>
    GPUCRYPT_INLINE void count(Vector (&vectors)[Count], Vector key) {
      using S = Simd<Blocks>;
      Vector counters = S::add32(S::repeat(counter_), S::indices());
      // While the last byte doesn't carry, it can count where it lies, which saves the shuffles.
      // GCM can't ask: its counter is a secret if it was hashed from the IV.
      if (Row::kCounts128 && Count >= kGroup && uint8_t(counter_[0]) + Blocks * Count <= 256)
          [[likely]] {
        counters = reverse_bytes<S>(counters);
        GPUCRYPT_UNROLL
        for (Vector& vector : vectors) {
          vector = counters ^ key;
          counters = S::add32(counters, S::repeat(Vector128{0, Blocks << 56}));
        }
      } else {
        GPUCRYPT_UNROLL
        for (Vector& vector : vectors) {
          vector = reverse_bytes<S>(counters) ^ key;
          counters = S::add32(counters, S::repeat(Vector128{Blocks, 0}));
        }
      }
      counter_ = One::add32(counter_, Vector128{Blocks * Count, 0});
    }

    template <class S>
    GPUCRYPT_INLINE auto input(size_t i) const {
      return S::load(in_ + i * sizeof(typename S::Vector));
    }

    template <class S>
    GPUCRYPT_INLINE auto previous_input(size_t i) const {
      return i == 0 ? S::shift_in(previous_, input<S>(0))
                    : S::load(in_ + i * sizeof(typename S::Vector) - kAesBlockBytes);
    }

    template <class S>
    GPUCRYPT_INLINE typename S::Vector mask(size_t i) const {
      if constexpr (Row::kStream) {
        return input<S>(i);
      } else if constexpr (Row::kChainsInput) {
        return previous_input<S>(i);
      }
      return typename S::Vector{};
    }

    CounterPattern<kWidth, Ghash::kBatchVectors> pattern_;
    const AesRoundKeys& keys_;
    const uint8_t* in_;
    uint8_t* out_;
    Vector128 counter_{};   // with its bytes reversed; only its lowest 32 bits count
    Vector128 previous_{};  // the block of input before in_, which may have been overwritten
  };

  template <class Row>
  static void crypt_parallel(Schedule& schedule, State& state, const uint8_t* in, uint8_t* out,
                             size_t size) {
    if constexpr (Row::kCounts128) {
      if (size / kAesBlockBytes >= blocks_until_carry(state.iv)) [[unlikely]] {
        return crypt_with_carries<Row>(schedule, state, in, out, size);
      }
    }
    if (size == kAesBlockBytes) {
      crypt_one<Row>(schedule, state, in, out);
    } else if constexpr (Row::kHashes && kVectorRegisters < 32) {
      // A group and GHASH need a few registers more. Spilling costs less than a shorter group.
      run_and_wipe_stack<kSpilledBytes>([&] { crypt_many<Row>(schedule, state, in, out, size); });
    } else {
      crypt_many<Row>(schedule, state, in, out, size);
    }
  }

  // Vectors count in 32 bits, so a longer counter stops at each carry. The counter is no secret.
  template <class Row>
  __attribute__((cold, noinline)) static void crypt_with_carries(Schedule& schedule, State& state,
                                                                 const uint8_t* in, uint8_t* out,
                                                                 size_t size) {
    for (size_t done = 0, part = 0; done < size; done += part) {
      const size_t until_carry = blocks_until_carry(state.iv) * kAesBlockBytes;
      part = size - done < until_carry ? size - done : until_carry;
      crypt_many<Row>(schedule, state, in + done, out + done, part);
      for (int i = 2; i >= 0 && state.iv.word[i + 1] == 0; --i) {
        state.iv.word[i] = swap_bytes(swap_bytes(state.iv.word[i]) + 1);
      }
    }
  }

  template <class Row>
  GPUCRYPT_WIPES_REGISTERS("used")
  static void crypt_one(Schedule& schedule, State& state, const uint8_t* in, uint8_t* out) {
    const Key& key = key_in(schedule);
    const Vector128 input = One::load(in);
    Walk<Row> walk(key.rounds, state.iv, in, out);
    walk.template step<1, 1>();
    walk.save(state.iv);
    if constexpr (Row::kHashes) {
      const Vector128 ciphertext = Row::kEncrypts ? One::load(out) : input;
      store_hash(state.hash, key.ghash.hash_block(load_hash(state.hash), ciphertext));
    }
  }

  template <class Row>
  GPUCRYPT_WIPES_REGISTERS("used")
  static void crypt_many(Schedule& schedule, State& state, const uint8_t* in, uint8_t* out,
                         size_t size) {
    const Key& key = key_in(schedule);
    Walk<Row> walk(key.rounds, state.iv, in, out);
    if constexpr (!Row::kHashes) {
      if constexpr (kWidth == 1) {
        for (; size > 2 * kGroup * kVectorBytes; size -= kLongGroup * kVectorBytes) {
          walk.template step<kWidth, kLongGroup>();
        }
      }
      for (; size >= kGroup * kVectorBytes; size -= kGroup * kVectorBytes) {
        walk.template step<kWidth, kGroup>();
      }
      walk.finish(size);
    } else if constexpr (Row::kEncrypts) {
      store_hash(state.hash, encrypt_and_hash(walk, key.ghash, load_hash(state.hash), size));
    } else {
      store_hash(state.hash, hash_and_decrypt(walk, key.ghash, load_hash(state.hash), size));
    }
    walk.save(state.iv);
    wipe_upper_registers();
  }

  // Ciphers a batch while it hashes the one at `hashed`, which may be the input that it overwrites.
  template <class Row>
  static GPUCRYPT_INLINE Vector128 stitch(Walk<Row>& walk, const Ghash& ghash, Vector128 hash,
                                          const uint8_t* hashed) {
    Batch batch(ghash, hash, hashed);
    const auto hash_a_part = [&](size_t round) __attribute__((always_inline)) {
      if (round % 2 == 0 && round / 2 < Batch::kPairs) {
        batch.add_pair(round / 2);
      } else if (round == 2 * Batch::kPairs) {
        hash = batch.finish();
        settle(hash);
      }
    };
    walk.template step<kWidth, Ghash::kBatchVectors>(hash_a_part);
    return hash;
  }

  // The hash runs one batch behind the cipher.
  template <class Row>
  static GPUCRYPT_INLINE Vector128 encrypt_and_hash(Walk<Row>& walk, const Ghash& ghash,
                                                    Vector128 hash, size_t size) {
    const bool has_batch = size >= Ghash::kBatchBytes;
    if (has_batch) {
      walk.prepare_batches();
      walk.template step<kWidth, Ghash::kBatchVectors>();
      for (size -= Ghash::kBatchBytes; size >= Ghash::kBatchBytes; size -= Ghash::kBatchBytes) {
        walk.prefetch_batch(size);
        hash = stitch(walk, ghash, hash, walk.out() - Ghash::kBatchBytes);
      }
    }
    const uint8_t* rest = walk.out();
    walk.finish(size);
    if (has_batch) {
      hash = ghash.hash_batch(hash, rest - Ghash::kBatchBytes);
    }
    return size == 0 ? hash : ghash.hash_blocks(hash, rest, size);
  }

  template <class Row>
  static GPUCRYPT_INLINE Vector128 hash_and_decrypt(Walk<Row>& walk, const Ghash& ghash,
                                                    Vector128 hash, size_t size) {
    if (size >= Ghash::kBatchBytes) {
      walk.prepare_batches();
      for (; size >= Ghash::kBatchBytes; size -= Ghash::kBatchBytes) {
        walk.prefetch_batch(size);
        hash = stitch(walk, ghash, hash, walk.in());
      }
    }
    if (size != 0) {
      hash = ghash.hash_blocks(hash, walk.in(), size);
      walk.finish(size);
    }
    return hash;
  }

  static GPUCRYPT_INLINE Vector128 load_hash(const Block& hash) {
    return reverse_bytes<One>(One::load(&hash));
  }

  static GPUCRYPT_INLINE void store_hash(Block& to, Vector128 hash) {
    One::store(&to, reverse_bytes<One>(hash));
  }

  static void hash(Schedule& schedule, Block& state, const uint8_t* data, size_t size) {
    if (size <= kAesBlockBytes) {
      hash_one(schedule, state, data, size);
    } else {
      hash_many(schedule, state, data, size);
    }
  }

  GPUCRYPT_WIPES_REGISTERS("used")
  static void hash_one(Schedule& schedule, Block& state, const uint8_t* data, size_t size) {
    store_hash(state, key_in(schedule).ghash.hash_block(load_hash(state), load_padded(data, size)));
  }

  GPUCRYPT_WIPES_REGISTERS("used")
  static void hash_many(Schedule& schedule, Block& state, const uint8_t* data, size_t size) {
    const Ghash& ghash = key_in(schedule).ghash;
    Vector128 hash = load_hash(state);
    for (; size >= Ghash::kBatchBytes; size -= Ghash::kBatchBytes, data += Ghash::kBatchBytes) {
      reload_from_memory();
      hash = ghash.hash_batch(hash, data);
    }
    const size_t whole = size - size % kAesBlockBytes;
    if (whole != 0) {
      hash = ghash.hash_blocks(hash, data, whole);
    }
    if (whole != size) {
      hash = ghash.hash_block(hash, load_padded(data + whole, size - whole));
    }
    store_hash(state, hash);
  }

  GPUCRYPT_WIPES_REGISTERS("used")
  static void make_tag(Schedule& schedule, const Block& hash, GcmLengths lengths,
                       const Block& mask_counter, Block& tag) {
    const Key& key = key_in(schedule);
    const Vector128 mask = key.rounds.encrypt(One::load(&mask_counter));
    const auto last_block = std::bit_cast<Vector128>(lengths.block());
    One::store(&tag, reverse_bytes<One>(key.ghash.hash_block(load_hash(hash), last_block)) ^ mask);
  }

  static GPUCRYPT_INLINE Vector128 load_padded(const uint8_t* data, size_t size) {
    return std::bit_cast<Vector128>(to_block({data, size}));
  }
};

}  // namespace gpucrypt::cpu
