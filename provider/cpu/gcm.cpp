#include "provider/cpu/gcm.h"

#include <openssl/core_names.h>

#include <algorithm>

#include "ciphers/counter.h"
#include "provider/cpu/block.h"

namespace gpucrypt::cpu {
namespace {

using gf128::convert;
using gf128::Element;

Element length_block(GcmLengths lengths) {
  return {{uint32_t(lengths.aad >> 29), uint32_t(lengths.aad << 3), uint32_t(lengths.data >> 29),
           uint32_t(lengths.data << 3)}};
}

// The standard's J0, which masks the tag.
Block counter_before(const Block& counter) {
  return advance_counter(counter, UINT32_MAX, Mode::gcm);
}

}  // namespace

// One key in 2^128 has a hash key of zero, which has no inverse.
GcmKey::GcmKey(const StockCipher& ecb, Bytes key) : ecb_(ecb) {
  ecb_.init(true, key, {});
  gf128::make_powers(convert(encrypt_block({})), powers_);
  inverse_ = gf128::invert(powers_.of[0]);
}

Block GcmKey::encrypt_block(const Block& block) const {
  Block result;
  ecb_.crypt(bytes_of(result).data(), bytes_of(block).data(), sizeof(block));
  return result;
}

Block GcmKey::tag_mask(const Block& first_counter) const {
  return encrypt_block(counter_before(first_counter));
}

Element GcmKey::times_key(const Element& x) const { return gf128::multiply(x, powers_.of[0]); }

Element GcmKey::over_key(const Element& x) const { return gf128::multiply(x, inverse_); }

Block GcmKey::first_counter(Bytes iv) const {
  if (iv.size() == 12) {
    return advance_counter(to_block(iv), 2, Mode::gcm);
  }
  Element hash{};
  for (size_t offset = 0; offset < iv.size(); offset += sizeof(Block)) {
    const Bytes part = iv.subspan(offset, std::min(sizeof(Block), iv.size() - offset));
    hash = times_key(hash ^ convert(to_block(part)));
  }
  return advance_counter(convert(times_key(hash ^ length_block({0, iv.size()}))), 1, Mode::gcm);
}

Element GcmKey::join(const Element& start, uint64_t size, const Element& next) const {
  return gf128::advance(start, powers_, uint32_t((size + 15) / 16)) ^ next;
}

Block GcmKey::tag(const Block& first_counter, const Element& hash, GcmLengths lengths) const {
  return tag_mask(first_counter) ^ convert(times_key(hash ^ length_block(lengths)));
}

// A 16-byte IV gives J0 = (IV * H + lengths) * H.
void GcmKey::start_at(const StockContext& stock, bool encrypt, const Block& counter) const {
  const Element before = convert(counter_before(counter));
  const Wiped<Block> iv = convert(over_key(over_key(before) ^ length_block({0, sizeof(Block)})));
  stock.init(encrypt, {}, bytes_of(iv));
}

Element GcmKey::take_hash(const StockContext& stock, const Block& first_counter,
                          GcmLengths lengths) const {
  // Only an encrypting context tells its tag. An empty init turns one round and changes no more.
  stock.init(true, {}, {});
  StockContext::require(stock.try_final());
  Wiped<Block> tag;
  stock.get_bytes(OSSL_CIPHER_PARAM_AEAD_TAG, bytes_of(tag));
  return over_key(convert(tag ^ tag_mask(first_counter))) ^ length_block(lengths);
}

void GcmKey::put_hash(const StockContext& stock, const Element& hash, GcmLengths lengths) const {
  const Wiped<Block> aad =
      convert(over_key(hash ^ length_block(lengths) ^ length_block({sizeof(Block), 0})));
  stock.crypt(nullptr, bytes_of(aad).data(), sizeof(Block));
}

}  // namespace gpucrypt::cpu
