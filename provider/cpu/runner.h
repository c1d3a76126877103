// Runs on one thread what a kernel would run on the GPU.
#pragma once

#include "cuda/gpu.h"
#include "provider/cpu/key.h"
#include "provider/include/gpucrypt.h"

namespace gpucrypt::cpu {

// A bitsliced pass costs the same however empty it is. Below this, stock's DES is done sooner.
constexpr size_t kShortestBitsliced = 256;

constexpr bool can_bitslice(Operation operation) {
  return operation.is_des() && !operation.is_serial();
}

constexpr bool should_bitslice(Operation operation, size_t size) {
  return can_bitslice(operation) && size >= kShortestBitsliced;
}

// ECB or CBC decryption of whole DES blocks. ECB ignores the IV.
void run_bitsliced(Key& key, const Block& iv, const uint8_t* in, uint8_t* out, size_t size);

class Runner {
 public:
  // Makes the forms of the key that runners use, so that they may then share it between threads.
  static void prepare(Key& key);

  explicit Runner(Key& key);

  void run(gpu::Piece& piece) const;
  // A whole GCM message, tag and status included.
  void run(gpucrypt_message& message, const gpucrypt_message_list& list) const;
  gf128::Element hash_aad(Bytes aad) const;

 private:
  Key& key_;
  StockContext stock_;
};

}  // namespace gpucrypt::cpu
