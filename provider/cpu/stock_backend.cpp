#include "provider/cpu/stock_backend.h"

#include <algorithm>
#include <new>

#include "ciphers/counter.h"

namespace gpucrypt::cpu {
namespace {

const StockCipher& stock_cipher_for(Algorithm algorithm, Mode mode) {
  const StockCipher* cipher =
      find_stock_cipher(*std::ranges::find_if(kCiphers, [&](const CipherSpec& spec) {
        return spec.algorithm == algorithm && spec.mode == mode;
      }));
  if (cipher == nullptr) {
    throw std::runtime_error("this OpenSSL was built without a mode of AES");
  }
  return *cipher;
}

// Stock keeps an IV of its own, which only an init can move. We remember where it stands, so that
// consecutive calls need none.
class StockBlocks {
 public:
  explicit StockBlocks(Operation operation)
      : context_(stock_cipher_for(operation.algorithm, operation.mode)) {}

  void set_key(Operation operation, Bytes key) {
    encrypt_ = operation.encrypt;
    context_.init(encrypt_, key, operation.has_iv() ? bytes_of(iv_) : Bytes{});
  }

  template <Chaining Kind>
  void crypt(State& state, const uint8_t* in, uint8_t* out, size_t size) {
    if constexpr (Kind != Chaining::none) {
      if (std::memcmp(&state.iv, bytes_of(iv_).data(), sizeof(Block)) != 0) {
        iv_ = state.iv;
        context_.init(encrypt_, {}, bytes_of(iv_));
      }
    }
    Block next{};
    if constexpr (Kind == Chaining::counter128) {
      next = advance_counter(iv_, size / sizeof(Block), Mode::ctr);
    } else if constexpr (Kind == Chaining::previous_input) {
      std::memcpy(&next, in + size - sizeof(Block), sizeof(Block));
    }
    context_.crypt(in, out, size);
    if constexpr (Kind == Chaining::serial) {
      std::memcpy(&next, out + size - sizeof(Block), sizeof(Block));
    }
    if constexpr (Kind != Chaining::none) {
      state.iv = iv_ = next;
    }
  }

 private:
  StockContext context_;
  Wiped<Block> iv_{};
  bool encrypt_ = true;
};

template <class Object>
Object& object_in(Schedule& schedule) {
  static_assert(sizeof(Object) <= sizeof(Schedule));
  static_assert(alignof(Object) <= alignof(Schedule));
  return *std::launder(reinterpret_cast<Object*>(schedule.bytes));
}

template <class Object>
void clear_key(Schedule& schedule) noexcept {
  object_in<Object>(schedule).~Object();
}

template <class Object>
void replace_key(Schedule& schedule, Operation operation, const uint8_t* key, size_t key_size) {
  object_in<Object>(schedule).set_key(operation, {key, key_size});
}

template <class Object>
void set_key(Schedule& schedule, Operation operation, const uint8_t* key, size_t key_size) {
  if constexpr (std::is_same_v<Object, StockGcm>) {
    new (schedule.bytes) StockGcm(stock_cipher_for(operation.algorithm, operation.mode),
                                  stock_cipher_for(operation.algorithm, Mode::ecb));
  } else {
    new (schedule.bytes) StockBlocks(operation);
  }
  try {
    replace_key<Object>(schedule, operation, key, key_size);
  } catch (...) {
    clear_key<Object>(schedule);
    throw;
  }
}

template <Chaining Kind>
constexpr Backend kBlocks = {
    .set_key = set_key<StockBlocks>,
    .clear_key = clear_key<StockBlocks>,
    .crypt =
        [](Schedule& schedule, State& state, const uint8_t* in, uint8_t* out, size_t size) {
          object_in<StockBlocks>(schedule).crypt<Kind>(state, in, out, size);
        },
    // Wherever a tail is a short block, a block of zeros comes out as the encrypted IV.
    .encrypt_block =
        [](Schedule& schedule, const Block& in, Block& out) {
          Wiped<State> state = State{in, {}};
          out = {};
          uint8_t* zeros = bytes_of(out).data();
          object_in<StockBlocks>(schedule).crypt<Kind>(state, zeros, zeros, sizeof(Block));
        },
    .hash = nullptr,
    .replace_key = replace_key<StockBlocks>};

template <bool Encrypt>
constexpr Backend kGcm = {
    .set_key = set_key<StockGcm>,
    .clear_key = clear_key<StockGcm>,
    .crypt =
        [](Schedule& schedule, State& state, const uint8_t* in, uint8_t* out, size_t size) {
          StockGcm& stock = stock_gcm_in(schedule);
          stock.resume(Encrypt, state);
          stock.crypt(Encrypt, in, out, size);
          state = stock.take_state();
        },
    .encrypt_block = [](Schedule& schedule, const Block& in,
                        Block& out) { out = stock_gcm_in(schedule).encrypt_block(in); },
    .hash =
        [](Schedule& schedule, Block& hash, const uint8_t* data, size_t size) {
          stock_gcm_in(schedule).hash(hash, {data, size});
        },
    .replace_key = replace_key<StockGcm>};

Backend backend_for(Operation operation) {
  switch (operation.rules().chaining) {
    case Chaining::none:
      return kBlocks<Chaining::none>;
    case Chaining::counter128:
      return kBlocks<Chaining::counter128>;
    case Chaining::previous_input:
      return kBlocks<Chaining::previous_input>;
    case Chaining::serial:
      return kBlocks<Chaining::serial>;
    case Chaining::counter32:
      return operation.encrypt ? kGcm<true> : kGcm<false>;
  }
  __builtin_unreachable();
}

size_t bytes_per_microsecond(Operation operation) { return operation.is_serial() ? 1500 : 6000; }

}  // namespace

constinit const Implementation kStockAes = {"stock", backend_for, bytes_per_microsecond};

}  // namespace gpucrypt::cpu
