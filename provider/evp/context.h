// What the contexts of all ciphers share: a stock context for small updates, the key, and the
// parameters in gpucrypt.h.
#pragma once

#include <openssl/params.h>

#include <cstring>

#include "provider/engine/counters.h"
#include "provider/engine/job.h"
#include "provider/module/provider.h"

namespace gpucrypt {

using cpu::Bytes;

struct Output {
  uint8_t* data;
  size_t room;
  size_t* written;
};

inline constexpr std::array<OSSL_PARAM, 4> kSettableParams = {{
    OSSL_PARAM_int(GPUCRYPT_CIPHER_PARAM_INPUT_MEMORY, nullptr),
    OSSL_PARAM_int(GPUCRYPT_CIPHER_PARAM_OUTPUT_MEMORY, nullptr),
    OSSL_PARAM_uint64(GPUCRYPT_CIPHER_PARAM_STREAM, nullptr),
    OSSL_PARAM_octet_string(GPUCRYPT_CIPHER_PARAM_MESSAGES, nullptr, 0),
}};
inline constexpr std::span<const OSSL_PARAM> kGettableParams = std::span(kSettableParams).first(3);

inline constexpr char kOwnInitial = GPUCRYPT_CIPHER_PARAM_MESSAGES[0];

// Parameters are read on every TLS record, and nearly all differ from `name` in the first letter.
inline bool is_named(const OSSL_PARAM& param, const char* name) {
  return param.key[0] == name[0] && std::strcmp(param.key, name) == 0;
}

// What EVP's own functions pass: one parameter, and not one of ours.
inline bool is_one_stock_param(const OSSL_PARAM* params) {
  return params != nullptr && params[0].key != nullptr && params[1].key == nullptr &&
         params[0].key[0] != kOwnInitial;
}

inline bool overlap(const void* a, size_t a_size, const void* b, size_t b_size) {
  const uintptr_t distance = reinterpret_cast<uintptr_t>(a) - reinterpret_cast<uintptr_t>(b);
  return distance < b_size || 0 - distance < a_size;
}

inline bool overlap_partly(const void* a, const void* b, size_t size) {
  return a != b && overlap(a, size, b, size);
}

// Ciphers work in place or apart. Input that overlaps its output otherwise is moved onto it first.
inline const uint8_t* without_overlap(uint8_t* out, const uint8_t* in, size_t size) {
  if (overlap_partly(out, in, size)) [[unlikely]] {
    return static_cast<const uint8_t*>(std::memmove(out, in, size));
  }
  return in;
}

class Context {
 public:
  Context& operator=(const Context&) = delete;

  const Loader& loader() const { return provider_.loader; }
  const cpu::StockContext& stock() const { return stock_; }

 protected:
  explicit Context(const OfferedCipher& offered);
  Context(const Context& other) = default;
  ~Context();

  // Null keeps the key or the IV.
  bool init_stock(bool encrypt, Bytes key, Bytes iv) {
    if (!loader().relay([&] { return stock_.try_init(encrypt, key, iv); })) [[unlikely]] {
      // Stock may or may not have taken the key, so we can't claim to know it.
      if (key.data() != nullptr) {
        key_.set(nullptr);
      }
      return false;
    }
    if (key.data() != nullptr) {
      key_.set(key.data());
    }
    if (encrypt != operation().encrypt) {
      key_.set_direction(encrypt);
      set_thresholds();
    }
    obstacle_ = nullptr;
    return true;
  }

  // These pass the parameters to stock, and act on ours.
  bool set_shared_params(const OSSL_PARAM* params);
  bool get_shared_params(OSSL_PARAM* params) const;

  // Calls stock's update or one-shot function.
  bool forward(OSSL_FUNC_cipher_update_fn* function, Output out, Bytes in) const {
    return loader().relay([&] {
      return function(stock_.handle(), out.data, out.written, out.room, in.data(), in.size());
    });
  }

  bool forward_final(Output out) const {
    return loader().relay(
        [&] { return stock_.cipher().final(stock_.handle(), out.data, out.written, out.room); });
  }

  // For data that is about to be processed. Throws where the caller has got its memory wrong.
  void check_usable(uint8_t* out, Bytes in) {
    if (is_wary_ || obstacle_ != nullptr) [[unlikely]] {
      check_usable_slowly(out, in);
    }
  }

  // Whether there is nothing for us to check or relay, so that calls may go straight to stock.
  bool is_carefree() const {
    return !is_wary_ && obstacle_ == nullptr && loader().shares_libcrypto();
  }

  bool is_small_and_sound(Output out, Bytes in) const {
    return in.size() < shortcut_below_ && !in.empty() && out.data != nullptr &&
           out.room >= in.size() && !overlap_partly(out.data, in.data(), in.size()) &&
           counter_.is_at_hand();
  }

  // Runs a step that follows one which can't be undone. If it throws, the message can't go on.
  template <class Step>
  void run_or_give_up(bool has_advanced, Step step) {
    if (!has_advanced) {
      step();
      return;
    }
    obstacle_ = "an earlier update failed halfway";
    step();
    obstacle_ = nullptr;
  }

  Job make_job(gpucrypt_message& message, Block* result);
  Operation operation() const { return key_.operation(); }
  const Options& options() const { return provider_.options; }

  static constexpr const char* kEndedInsideBlock =
      "with device memory, only the last update may end inside a block";

  const Provider& provider_;
  cpu::StockContext stock_;
  cpu::Key key_;
  Placement placement_;
  size_t shortest_routed_ = 0;     // updates from this size go to the engine
  size_t shortest_not_stock_ = 0;  // and those between the two are bitsliced on the spot
  size_t shortcut_below_ = 0;      // 0 while there are no shortcuts: see context_functions.h
  UpdateCounter counter_;
  const char* obstacle_ = nullptr;  // why no more data is taken until the next init
  bool used_gpu_ = false;

 private:
  void set_thresholds();
  void check_usable_slowly(uint8_t* out, Bytes in);
  void set_own_param(const OSSL_PARAM& param);

  bool is_wary_;  // of device pointers, which small updates otherwise have no time to look for
};

}  // namespace gpucrypt
