// GCM as TLS 1.2 and SSH use it (RFC 5288 and RFC 5647). An IV is a fixed part and then a counter
// of 64 bits, which the context steps for each message. A TLS record is ciphered in place:
//
//   | the IV's last 8 bytes | data | tag, 16 bytes |
#include "provider/evp/gcm_context.h"

namespace gpucrypt {
namespace {

constexpr size_t kShortestFixedPart = EVP_GCM_TLS_FIXED_IV_LEN;
constexpr size_t kCounterBytes = EVP_GCM_TLS_EXPLICIT_IV_LEN;
constexpr size_t kTagBytes = EVP_GCM_TLS_TAG_LEN;
// The size that says "this is the whole IV, counter and all".
constexpr size_t kWholeIv = SIZE_MAX;

}  // namespace

// The AAD ends with the record's length, but it is the data's length that must be hashed.
bool GcmContext::set_tls_aad(const OSSL_PARAM& param) {
  if (!holds_bytes(param)) {
    return loader().fail(PROV_R_FAILED_TO_GET_PARAMETER, param.key);
  }
  if (param.data_size != tls_aad_.size()) {
    return loader().fail(PROV_R_INVALID_AAD);
  }
  std::memcpy(tls_aad_.data(), param.data, tls_aad_.size());
  has_tls_aad_ = true;
  const std::span length = std::span(tls_aad_).last<2>();
  const size_t record = size_t{length[0]} << 8 | length[1];
  const size_t not_data = kCounterBytes + (operation().encrypt ? 0 : kTagBytes);
  if (record < not_data) {
    return loader().fail(PROV_R_INVALID_AAD);
  }
  length[0] = uint8_t((record - not_data) >> 8);
  length[1] = uint8_t(record - not_data);
  tls_overhead_ = kTagBytes;
  return true;
}

// When encrypting, what follows the fixed part starts at random.
bool GcmContext::set_fixed_part_of_iv(const OSSL_PARAM& param) {
  const bool is_whole = param.data_size == kWholeIv;
  const size_t size = is_whole ? iv_size_ : param.data_size;
  const bool fits = is_whole || (size >= kShortestFixedPart && size <= iv_size_ &&
                                 iv_size_ - size >= kCounterBytes);
  const bool makes_up_rest = !is_whole && operation().encrypt;
  if (!holds_bytes(param) || !fits ||
      (makes_up_rest && !cpu::fill_with_random({&iv_[size], iv_size_ - size}))) {
    return loader().fail(PROV_R_FAILED_TO_GET_PARAMETER, param.key);
  }
  std::memmove(iv_.data(), param.data, size);
  iv_has_fixed_part_ = true;
  iv_is_made_up_ |= makes_up_rest;
  phase_ = Phase::has_iv;
  return true;
}

// Tells the caller the end of the message's IV, or all of it.
bool GcmContext::start_and_step_iv(std::span<uint8_t> iv_end) {
  if (!iv_has_fixed_part_ || !key_.is_set() || iv_size_ < kCounterBytes) {
    return false;
  }
  start_message();
  const Bytes told = iv_end.empty() || iv_end.size() > iv_size_ ? iv() : iv().last(iv_end.size());
  std::memcpy(iv_end.data(), told.data(), told.size());
  uint64_t counter = 0;
  std::memcpy(&counter, &iv_[iv_size_ - kCounterBytes], kCounterBytes);
  counter = __builtin_bswap64(__builtin_bswap64(counter) + 1);
  std::memcpy(&iv_[iv_size_ - kCounterBytes], &counter, kCounterBytes);
  return true;
}

bool GcmContext::start_with_iv_end(Bytes iv_end) {
  if (!iv_has_fixed_part_ || !key_.is_set() || operation().encrypt || iv_end.size() > iv_size_) {
    return false;
  }
  std::memmove(&iv_[iv_size_ - iv_end.size()], iv_end.data(), iv_end.size());
  start_message();
  return true;
}

bool GcmContext::crypt_tls_record(const Output& out, Bytes in) {
  has_tls_aad_ = false;
  phase_ = Phase::spent;
  if (placement_.uses_device()) {
    throw std::invalid_argument("TLS records can't lie in device memory");
  }
  if (out.data != in.data() || out.data == nullptr || in.size() < kCounterBytes + kTagBytes ||
      in.size() > cpu::kGcmMaxDataBytes) {
    return false;
  }
  const std::span record(out.data, in.size());
  const std::span iv_end = record.first(kCounterBytes);
  const std::span data = record.subspan(kCounterBytes, record.size() - kCounterBytes - kTagBytes);
  const std::span tag = record.last(kTagBytes);
  if (!(operation().encrypt ? start_and_step_iv(iv_end) : start_with_iv_end(iv_end))) {
    return false;
  }
  phase_ = Phase::spent;
  message_.add_aad(key_, tls_aad_);
  if (!data.empty()) {
    crypt_here(message_, data.data(), data.data(), data.size());
  }
  Wiped<Block> actual;
  message_.make_tag(key_, actual);
  if (operation().encrypt) {
    std::memcpy(tag.data(), bytes_of(actual).data(), kTagBytes);
  } else if (!cpu::tag_matches(actual, tag)) {
    explicit_bzero(data.data(), data.size());
    return false;
  }
  *out.written = operation().encrypt ? record.size() : data.size();
  return true;
}

}  // namespace gpucrypt
