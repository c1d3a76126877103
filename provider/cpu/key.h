// A context's key and direction, and the forms of it that are made only once they are needed.
#pragma once

#include <array>
#include <memory>

#include "ciphers/expanded_key.h"
#include "provider/cpu/des_width.h"
#include "provider/cpu/gcm.h"

namespace gpucrypt::cpu {

// A cipher, and the code that runs it on this CPU.
struct Cipher {
  Algorithm algorithm;
  Mode mode;
  size_t key_size;
  StockCipher stock;
  StockCipher stock_ecb;  // GCM only
  const DesWidth* des_width;
};

// Only its owner's thread may be the first to ask for a form.
class Key {
 public:
  explicit Key(const Cipher& cipher)
      : cipher_(cipher), operation_{cipher.algorithm, cipher.mode, true} {}
  Key(const Key& other)
      : cipher_(other.cipher_),
        operation_(other.operation_),
        is_set_(other.is_set_),
        bytes_(other.bytes_) {}
  Key& operator=(const Key&) = delete;

  const Cipher& cipher() const { return cipher_; }
  Operation operation() const { return operation_; }
  bool is_set() const { return is_set_; }
  Bytes bytes() const { return {bytes_.data(), cipher_.key_size}; }

  // Null unsets the key.
  void set(const uint8_t* bytes);
  void set_direction(bool encrypt) {
    if (encrypt != operation_.encrypt) {
      operation_.encrypt = encrypt;
      forget_forms();
    }
  }

  const ExpandedKey& expanded();
  const des::Schedule& des_schedule();
  const GcmKey& gcm();

 private:
  void forget_forms();

  const Cipher& cipher_;
  Operation operation_;
  bool is_set_ = false;
  Wiped<std::array<uint8_t, 32>> bytes_{};
  std::unique_ptr<Wiped<ExpandedKey>> expanded_;
  std::unique_ptr<Wiped<des::Schedule>> des_schedule_;
  std::unique_ptr<GcmKey> gcm_;
};

}  // namespace gpucrypt::cpu
