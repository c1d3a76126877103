#include "provider/cpu/stock_gcm.h"

#include <algorithm>
#include <atomic>
#include <stdexcept>

#include "ciphers/gf128.h"

namespace gpucrypt::cpu {
namespace {

using gf128::convert;

// Up to here our portable multiplication is done before a trip through stock would be.
constexpr size_t kLongestHashedSlowly = 128;

std::atomic<bool> inversion_is_checked{false};

Block multiply(const Block& a, const Block& b) {
  return convert(gf128::multiply(convert(a), convert(b)));
}

}  // namespace

void StockGcm::set_key(Operation operation, Bytes key) {
  inversion_.reset();
  std::ranges::copy(key, key_.begin());
  key_size_ = key.size();
  encrypt_ = operation.encrypt;
  gcm_.init(encrypt_, key, {});
}

void StockGcm::start(bool encrypt, Bytes iv) {
  gcm_.init(encrypt, {}, iv);
  encrypt_ = encrypt;
  std::ranges::copy(iv, iv_.begin());
  iv_size_ = iv.size();
  lengths_ = {};
}

void StockGcm::resume(bool encrypt, const State& state) {
  const Wiped<Block> one_before = advance_counter(state.iv, UINT32_MAX, Mode::gcm);
  const Wiped<Block> iv =
      over_hash_key(over_hash_key(one_before) ^ GcmLengths{0, sizeof(Block)}.block());
  const Wiped<Block> aad = over_hash_key(state.hash);
  start(encrypt, bytes_of(iv));
  add_aad(bytes_of(aad));
}

// Only an encrypting context tells its tag.
Block StockGcm::tag() {
  set_direction(true);
  return gcm_.final_tag();
}

State StockGcm::take_state() {
  const Wiped<Block> counter = mask_counter();
  const Wiped<Block> mask = encrypt_block(counter);
  return {advance_counter(counter, 1 + (lengths_.data + 15) / sizeof(Block), Mode::gcm),
          over_hash_key(tag() ^ mask) ^ lengths_.block()};
}

Block StockGcm::mask_counter() {
  return gcm_mask_counter({iv_.data(), iv_size_},
                          [&](Block& hash, Bytes data) { hash = hash_slowly(hash, data); });
}

Block StockGcm::encrypt_block(const Block& block) {
  Block result;
  inversion().ecb.crypt(bytes_of(block).data(), bytes_of(result).data(), sizeof(Block));
  return result;
}

void StockGcm::hash(Block& hash, Bytes data) {
  if (data.size() <= kLongestHashedSlowly) {
    hash = hash_slowly(hash, data);
    return;
  }
  resume(true, {{}, hash});
  add_aad(data);
  hash = take_state().hash;
}

Block StockGcm::hash_slowly(Block hash, Bytes data) {
  for (size_t at = 0; at < data.size(); at += sizeof(Block)) {
    const Bytes block = data.subspan(at, std::min(sizeof(Block), data.size() - at));
    hash = times_hash_key(hash ^ to_block(block));
  }
  return hash;
}

Block StockGcm::times_hash_key(const Block& block) { return multiply(block, inversion().hash_key); }

// One key in 2^128 has a hash key of zero, which has no inverse.
Block StockGcm::over_hash_key(const Block& block) { return multiply(block, inversion().inverse); }

const StockGcm::Inversion& StockGcm::inversion() {
  if (!inversion_) [[unlikely]] {
    if (!inversion_is_checked) {
      // The check ends in a branch, so it gets a key that is no secret.
      const std::array<uint8_t, kLongestKey> zeros{};
      StockGcm trial(gcm_.cipher(), *ecb_cipher_);
      trial.set_key({{}, Mode::gcm, true}, {zeros.data(), key_size_});
      trial.inversion_ = trial.make_inversion();
      trial.check_inversion();
      inversion_is_checked = true;
    }
    inversion_ = make_inversion();
  }
  return *inversion_;
}

StockGcm::Inversion StockGcm::make_inversion() const {
  Inversion made = {StockContext(*ecb_cipher_)};
  made.ecb.init(true, {key_.data(), key_size_}, {});
  made.ecb.crypt(bytes_of(made.hash_key).data(), bytes_of(made.hash_key).data(), sizeof(Block));
  made.inverse = convert(gf128::invert(convert(made.hash_key)));
  return made;
}

// Takes a block there and back, with a change of direction on the way, and compares with the
// standard.
void StockGcm::check_inversion() {
  const State before = {{{1, 2, 3, 4}}, {{5, 6, 7, 8}}};
  const Block ciphertext = {{9, 10, 11, 12}};
  Wiped<Block> plaintext;
  resume(false, before);
  crypt(false, bytes_of(ciphertext).data(), bytes_of(plaintext).data(), sizeof(Block));
  const Wiped<std::array<Block, 2>> actual = std::array<Block, 2>{plaintext, take_state().hash};
  const Wiped<std::array<Block, 2>> expected =
      std::array{ciphertext ^ encrypt_block(before.iv), times_hash_key(before.hash ^ ciphertext)};
  if (std::memcmp(actual.data(), expected.data(), sizeof(actual)) != 0) {
    throw std::runtime_error("this OpenSSL's GCM can't hand a message over");
  }
}

}  // namespace gpucrypt::cpu
