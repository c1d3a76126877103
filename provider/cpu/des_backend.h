// DES and 3DES in every mode: bitsliced where enough blocks can run at once, and otherwise one
// block at a time. Each vector width is compiled in a file of its own.
#pragma once

#include "provider/cpu/backend_rows.h"
#include "provider/cpu/des_scalar.h"
#include "provider/cpu/des_sliced.h"

namespace gpucrypt::cpu {

// `Speed` is roughly how many bytes one core takes through one bitsliced pass in a microsecond.
template <class Word, class Circuits, size_t Speed>
class DesBackend {
 public:
  static constexpr Implementation implementation(const char* name) {
    return {name, backend_for<DesBackend>, bytes_per_microsecond};
  }

  template <class Row>
  static constexpr Backend backend() {
    Backend functions{};
    functions.set_key = with_wiped_stack<set_key>;
    functions.clear_key = clear_key;
    if constexpr (Row::kSerial) {
      functions.crypt = with_wiped_stack<crypt_serial<Row>>;
    } else if constexpr (!Row::kCounts) {  // No cipher pairs DES with a counter.
      functions.crypt = crypt_parallel<Row>;
    }
    if constexpr (Row::kStream) {
      functions.encrypt_block = with_wiped_stack<encrypt_block>;
    }
    return functions;
  }

 private:
  using Sliced = SlicedDes<Word, Circuits>;
  using Halves = scalar_des::Halves;

  static constexpr size_t kBlockBytes = scalar_des::kBlockBytes;
  static constexpr size_t kLeastSlicedBytes = 256;
  static constexpr size_t kScalarStack = 512;

  struct __attribute__((may_alias)) Key {
    scalar_des::PassKey passes[3];
    uint32_t words[des::kKeyWords];
    int pass_count;
    Sliced* sliced;  // owned, and made when it is first needed
  };
  static_assert(sizeof(Key) <= sizeof(Schedule));
  static_assert(alignof(Key) <= alignof(Schedule));

  static GPUCRYPT_INLINE Key& key_in(Schedule& schedule) {
    return reinterpret_cast<Key&>(schedule);
  }

  static GPUCRYPT_INLINE uint64_t load(const void* from) {
    uint64_t block;
    std::memcpy(&block, from, sizeof(block));
    return block;
  }

  static GPUCRYPT_INLINE void store(void* to, uint64_t block) {
    std::memcpy(to, &block, sizeof(block));
  }

  template <auto Function, class... Arguments>
  static void with_wiped_stack(Arguments... arguments) {
    run_and_wipe_stack<kScalarStack>([&] { Function(arguments...); });
  }

  static size_t bytes_per_microsecond(Operation operation) {
    return (operation.is_serial() ? 150 : Speed) / size_t(operation.des_passes());
  }

  GPUCRYPT_WIPES_REGISTERS("used")
  static void set_key(Schedule& schedule, Operation operation, const uint8_t* bytes, size_t size) {
    Key& key = key_in(schedule);
    key.pass_count = operation.des_passes();
    key.sliced = nullptr;
    // A short key repeats, so that single DES is the first pass in either direction.
    for (size_t i = 0; i < 3; ++i) {
      store(&key.words[2 * i], load(bytes + (i * kBlockBytes < size ? i * kBlockBytes : 0)));
    }
    key.words[6] = 0;
    const bool forward = operation.runs_forward();
    GPUCRYPT_NO_UNROLL
    for (int pass = 0; pass < key.pass_count; ++pass) {
      scalar_des::expand_key<Word>(load(&key.words[2 * (forward ? pass : 2 - pass)]),
                                   forward == (pass != 1), key.passes[pass]);
    }
  }

  static void clear_key(Schedule& schedule) noexcept {
    delete key_in(schedule).sliced;
    explicit_bzero(&schedule, sizeof(Key));
  }

  GPUCRYPT_WIPES_REGISTERS("used")
  static void encrypt_block(Schedule& schedule, const Block& in, Block& out) {
    const Key& key = key_in(schedule);
    Halves block[] = {scalar_des::to_halves(load(&in))};
    scalar_des::crypt(block, key.passes, key.pass_count);
    store(&out, scalar_des::to_block(block[0]));
  }

  template <class Row>
  GPUCRYPT_WIPES_REGISTERS("used")
  static void crypt_serial(Schedule& schedule, State& state, const uint8_t* in, uint8_t* out,
                           size_t size) {
    const Key& key = key_in(schedule);
    Halves chain[] = {scalar_des::to_halves(load(&state.iv))};
    for (size_t at = 0; at < size; at += kBlockBytes) {
      if constexpr (!Row::kStream) {
        chain[0] = chain[0] ^ scalar_des::to_halves(load(in + at));
      }
      scalar_des::crypt(chain, key.passes, key.pass_count);
      if constexpr (Row::kStream) {
        chain[0] = chain[0] ^ scalar_des::to_halves(load(in + at));
      }
      store(out + at, scalar_des::to_block(chain[0]));
    }
    store(&state.iv, load(out + size - kBlockBytes));
  }

  template <class Row>
  static void crypt_parallel(Schedule& schedule, State& state, const uint8_t* in, uint8_t* out,
                             size_t size) {
    Key& key = key_in(schedule);
    if (size >= kLeastSlicedBytes) {
      if (key.sliced == nullptr) {
        key.sliced = new Sliced(key.words, Row::kForward, key.pass_count);
      }
      return key.sliced->template crypt<Row>(&state.iv, in, out, size);
    }
    run_and_wipe_stack<kScalarStack>([&] {
      size_t at = 0;
      for (; at + 2 * kBlockBytes <= size; at += 2 * kBlockBytes) {
        crypt_blocks<Row, 2>(key, state, in + at, out + at);
      }
      if (at != size) {
        crypt_blocks<Row, 1>(key, state, in + at, out + at);
      }
    });
  }

  template <class Row, size_t Count>
  GPUCRYPT_WIPES_REGISTERS("used")
  static void crypt_blocks(const Key& key, State& state, const uint8_t* in, uint8_t* out) {
    const auto input = [&](size_t i) { return load(in + i * kBlockBytes); };
    const auto previous_input = [&](size_t i) { return i == 0 ? load(&state.iv) : input(i - 1); };
    Halves blocks[Count];
    GPUCRYPT_UNROLL
    for (size_t i = 0; i < Count; ++i) {
      blocks[i] = scalar_des::to_halves(Row::kStream ? previous_input(i) : input(i));
    }
    scalar_des::crypt(blocks, key.passes, key.pass_count);
    const uint64_t last_input = input(Count - 1);
    // Backwards, since `out` may be `in`.
    GPUCRYPT_UNROLL
    for (int i = Count - 1; i >= 0; --i) {
      const uint64_t mask = Row::kStream ? input(i) : Row::kChainsInput ? previous_input(i) : 0;
      store(out + i * kBlockBytes, scalar_des::to_block(blocks[i]) ^ mask);
    }
    if constexpr (Row::kChainsInput) {
      store(&state.iv, last_input);
    }
  }
};

}  // namespace gpucrypt::cpu
