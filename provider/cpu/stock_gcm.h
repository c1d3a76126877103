// A GCM message in stock's hands.
//
// Stock shows neither its counter nor its hash, and a message that goes on to the engine needs
// both. But GHASH can be inverted by whoever knows its key, H. With L for a block of lengths:
//
//   J0  = (IV * H + L) * H        for an IV of 16 bytes, so an IV can be found for any counter;
//   tag = (hash + L) * H + E(J0)  so the hash can be found from the tag;
//   a first block of AAD, A, makes the hash A * H, so the hash can be set.
//
// Only the standard is assumed of stock, and the first hand-over in a process checks even that.
#pragma once

#include <array>
#include <optional>

#include "ciphers/wiped.h"
#include "provider/cpu/backend.h"
#include "provider/cpu/gcm_format.h"
#include "provider/cpu/stock.h"

namespace gpucrypt::cpu {

class StockGcm {
 public:
  StockGcm(const StockCipher& gcm, const StockCipher& ecb) : gcm_(gcm), ecb_cipher_(&ecb) {}

  void set_key(Operation operation, Bytes key);

  // A message begins with one of these two.
  void start(bool encrypt, Bytes iv);
  void resume(bool encrypt, const State& state);

  void add_aad(Bytes aad) {
    gcm_.crypt(aad.data(), nullptr, aad.size());
    lengths_.aad += aad.size();
  }

  void crypt(bool encrypt, const uint8_t* in, uint8_t* out, size_t size) {
    set_direction(encrypt);
    gcm_.crypt(in, out, size);
    lengths_.data += size;
  }

  // And it ends with one of these two. A state counts a short last block as whole.
  Block tag();
  State take_state();

  // The standard's J0, whose encryption masks the tag.
  Block mask_counter();
  Block encrypt_block(const Block& block);
  // As Backend::hash. It ends any message.
  void hash(Block& hash, Bytes data);

 private:
  // What a message that never leaves stock has no need of.
  struct Inversion {
    StockContext ecb;
    Wiped<Block> hash_key{};
    Wiped<Block> inverse{};
  };

  void set_direction(bool encrypt) {
    if (encrypt != encrypt_) {
      gcm_.init(encrypt, {}, {});
      encrypt_ = encrypt;
    }
  }

  const Inversion& inversion();
  Inversion make_inversion() const;
  Block times_hash_key(const Block& block);
  Block over_hash_key(const Block& block);
  Block hash_slowly(Block hash, Bytes data);
  void check_inversion();

  StockContext gcm_;
  bool encrypt_ = true;
  GcmLengths lengths_;
  Wiped<std::array<uint8_t, kGcmMaxIvBytes>> iv_{};
  size_t iv_size_ = 0;

  const StockCipher* ecb_cipher_;
  Wiped<std::array<uint8_t, kLongestKey>> key_{};
  size_t key_size_ = 0;
  std::optional<Inversion> inversion_;
};

}  // namespace gpucrypt::cpu
