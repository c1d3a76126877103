// A GCM message under way on the CPU, from its IV to its tag.
//
// With a back end of our own, the counter and the hash are always here. Stock is fast only when it
// is left to keep them, so there the message stays in the key's StockGcm until state() is asked
// for, and goes back at the next crypt().
#pragma once

#include "provider/cpu/running_message.h"

namespace gpucrypt::cpu {

class RunningGcm {
 public:
  RunningGcm() = default;
  // A message that was ciphered and hashed elsewhere, and lacks only its tag.
  RunningGcm(const Block& first_counter, const Block& hash, GcmLengths lengths);

  static Block first_counter(Key& key, Bytes iv);

  void start(Key& key, Bytes iv);
  // Only while takes_aad().
  void add_aad(Key& key, Bytes aad);
  // The caller keeps the message within kGcmMaxDataBytes.
  void crypt(Key& key, const uint8_t* in, uint8_t* out, size_t size) {
    if (stage_ == Stage::aad) {
      end_aad(key);
    }
    if (stage_ == Stage::data) [[likely]] {
      data_.crypt(key, in, out, size);
    } else {
      crypt_in_stock(key, in, out, size);
    }
    lengths_.data += size;
  }
  // Ends the message.
  void make_tag(Key& key, Block& tag);

  // As in RunningMessage.
  State& state(Key& key);
  void skip(size_t size) { lengths_.data += size; }
  size_t rest_of_block(const Key& /*key*/) const { return (0 - lengths_.data) % sizeof(Block); }

  uint64_t size() const { return lengths_.data; }
  bool takes_aad() const {
    return stage_ == Stage::aad || (stage_ == Stage::all_in_stock && lengths_.data == 0);
  }
  // If so, a copy of the message needs a copy of the StockGcm.
  bool is_in_stock() const {
    return stage_ == Stage::all_in_stock || stage_ == Stage::back_in_stock;
  }

 private:
  //  our back ends:  aad --> data
  //  stock:          all_in_stock --state()--> left_stock --crypt()--> back_in_stock
  //                                                ^-------state()-------'
  enum class Stage : uint8_t { aad, data, all_in_stock, left_stock, back_in_stock };

  void end_aad(Key& key) {
    if (lengths_.aad % sizeof(Block) != 0) {
      key.hash(data_.state(key).hash, bytes_of(unhashed_aad_));
    }
    stage_ = Stage::data;
  }
  void crypt_in_stock(Key& key, const uint8_t* in, uint8_t* out, size_t size);

  Stage stage_ = Stage::aad;
  GcmLengths lengths_;
  RunningMessage data_;
  Wiped<Block> mask_counter_{};
  Wiped<Block> unhashed_aad_{};  // the last lengths_.aad % 16 bytes, followed by zeros
};

}  // namespace gpucrypt::cpu
