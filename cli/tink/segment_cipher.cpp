#include "cli/tink/segment_cipher.h"

#include <openssl/err.h>

#include <algorithm>

namespace gpucrypt::cli::tink {

SegmentCipher::SegmentCipher(const Scheme& scheme, const Key& key, ConstBytes header)
    : key_(&key),
      cipher_(scheme.cipher_for(key)),
      file_key_(scheme.derive(key, header.subspan(1, key.layout.aes_key_size))) {
  std::ranges::copy(header.last(kNoncePrefixSize), nonce_prefix_.begin());
}

// Starts the segment's message and passes `data` through it.
EVP_CIPHER_CTX* SegmentCipher::apply(Bytes data, Place place, bool encrypting, std::size_t worker) {
  if (place.index >= kMostSegments) {  // The next nonce would be the first again.
    throw Error("a file can't have more than " + std::to_string(kMostSegments) + " segments of " +
                format_size(key_->layout.segment_size));
  }
  std::array<unsigned char, kNoncePrefixSize + 5> nonce{};
  auto* next = std::ranges::copy(nonce_prefix_, nonce.data()).out;
  for (const unsigned shift : {24, 16, 8, 0}) {
    *next++ = static_cast<unsigned char>(place.index >> shift);
  }
  *next = place.last ? 1 : 0;

  CipherContext& context = contexts_.at(worker);
  const bool is_new = !context;
  if (is_new) {
    context.reset(EVP_CIPHER_CTX_new());
  }
  int length = 0;
  if (!context ||
      EVP_CipherInit_ex2(context.get(), is_new ? cipher_ : nullptr,
                         is_new ? file_key_.data() : nullptr, nonce.data(), encrypting ? 1 : 0,
                         nullptr) != 1 ||
      EVP_CipherUpdate(context.get(), data.data(), &length, data.data(),
                       static_cast<int>(data.size())) != 1) {
    throw_openssl_error("AES-GCM failed");
  }
  return context.get();
}

void SegmentCipher::seal(Bytes segment, Place place, std::size_t worker) {
  EVP_CIPHER_CTX* context = apply(segment.first(segment.size() - kTagSize), place, true, worker);
  unsigned char* tag = segment.last(kTagSize).data();
  int length = 0;
  if (EVP_CipherFinal_ex(context, tag, &length) != 1 ||
      EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_GET_TAG, kTagSize, tag) != 1) {
    throw_openssl_error("AES-GCM failed");
  }
}

bool SegmentCipher::open(Bytes segment, Place place, std::size_t worker) {
  if (segment.size() < kTagSize) {
    return false;
  }
  const Bytes data = segment.first(segment.size() - kTagSize);
  EVP_CIPHER_CTX* context = apply(data, place, false, worker);
  unsigned char* tag = segment.last(kTagSize).data();
  if (EVP_CIPHER_CTX_ctrl(context, EVP_CTRL_AEAD_SET_TAG, kTagSize, tag) != 1) {
    throw_openssl_error("AES-GCM failed");
  }
  int length = 0;
  if (EVP_CipherFinal_ex(context, tag, &length) == 1) {
    return true;
  }
  ERR_clear_error();
  apply(data, place, false, worker);  // The same key stream again undoes the first.
  return false;
}

}  // namespace gpucrypt::cli::tink
