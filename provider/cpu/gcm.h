// Moves a GCM message between stock and us in mid-stream. Stock shows neither its counter nor its
// hash, but GHASH is invertible for whoever knows its key: an IV can be made up that starts stock
// at any counter, and the hash can be recovered from a tag.
#pragma once

#include "ciphers/gf128.h"
#include "ciphers/wiped.h"
#include "provider/cpu/stock.h"

namespace gpucrypt::cpu {

constexpr uint64_t kGcmMaxDataBytes = (uint64_t{1} << 36) - 32;
constexpr size_t kGcmMaxIvBytes = 128;

struct GcmLengths {
  uint64_t aad = 0;
  uint64_t data = 0;
};

class GcmKey {
 public:
  GcmKey(const StockCipher& ecb, Bytes key);

  const gf128::Powers& powers() const { return powers_; }

  // The counter of the first block of data.
  Block first_counter(Bytes iv) const;
  // The hash of a message's start, followed by `size` bytes whose hash alone is `next`.
  gf128::Element join(const gf128::Element& start, uint64_t size, const gf128::Element& next) const;
  Block tag(const Block& first_counter, const gf128::Element& hash, GcmLengths lengths) const;

  // Starts a new message in a keyed context, at this counter.
  void start_at(const StockContext& stock, bool encrypt, const Block& counter) const;
  // Ends the context's message and returns the hash of all that it was fed.
  gf128::Element take_hash(const StockContext& stock, const Block& first_counter,
                           GcmLengths lengths) const;
  // Feeds a context that has only had its IV the one block of AAD that gives it this message's tag.
  void put_hash(const StockContext& stock, const gf128::Element& hash, GcmLengths lengths) const;

 private:
  Block encrypt_block(const Block& block) const;
  Block tag_mask(const Block& first_counter) const;
  gf128::Element times_key(const gf128::Element& x) const;
  gf128::Element over_key(const gf128::Element& x) const;

  StockContext ecb_;
  Wiped<gf128::Powers> powers_;
  Wiped<gf128::Element> inverse_;
};

}  // namespace gpucrypt::cpu
