#include "cli/enc/cipher_stage.h"

#include <algorithm>

namespace gpucrypt::cli {
namespace {

// The counter is the whole block, big-endian.
void add_to_counter(Block& counter, std::uint64_t blocks) {
  for (std::size_t i = counter.size(); i-- > 0; blocks >>= 8) {
    blocks += counter[i];
    counter[i] = static_cast<unsigned char>(blocks);
  }
}

}  // namespace

CipherStage::CipherStage(const Scheme& scheme, Keys keys, Direction direction, const Input& input)
    : scheme_(scheme),
      keys_(std::move(keys)),
      direction_(direction),
      mode_(EVP_CIPHER_get_mode(scheme.cipher())),
      label_(input.file().label()) {
  const std::optional<Input::Extent> extent = input.extent();
  if (direction == Direction::kDecrypt && extent && extent->size > kPieceSize) {
    Ending ending = {.length = extent->size};
    input.read_at(ending.tail, extent->start + extent->size - ending.tail.size());
    if (!ends_well(scheme, keys_, ending)) {
      throw BadEnding(scheme, keys_, ending, label_);
    }
  }
}

bool CipherStage::is_ordered() const {
  return mode_ == EVP_CIPH_CBC_MODE && direction_ == Direction::kEncrypt;
}

Block CipherStage::iv_for(const Piece& piece) const {
  Block iv{};
  std::ranges::copy(keys_.iv, iv.begin());
  if (mode_ == EVP_CIPH_CTR_MODE) {
    add_to_counter(iv, piece.offset / iv.size());
  } else if (piece.offset != 0) {
    std::ranges::copy(std::span(piece.preceding).last(keys_.iv.size()), iv.begin());
  }
  return iv;
}

void CipherStage::check_length(const Piece& last_piece) const {
  if (direction_ == Direction::kEncrypt && !scheme_.options().padded &&
      last_piece.size % scheme_.block_size() != 0) {
    throw Error("-nopad needs whole blocks of " + std::to_string(scheme_.block_size()) +
                " bytes, but the plaintext of " + label_ + " has " +
                count_of(last_piece.offset + last_piece.size, "byte"));
  }
}

void CipherStage::process(Piece& piece, std::size_t worker) {
  CipherContext& context = contexts_.at(is_ordered() ? 0 : worker);
  const Block iv = iv_for(piece);
  if (!context) {
    context = scheme_.make_context(keys_.key, iv, direction_);
  } else if (!is_ordered() && !keys_.iv.empty() &&
             EVP_CipherInit_ex2(context.get(), nullptr, nullptr, iv.data(), -1, nullptr) != 1) {
    throw_openssl_error("can't set the IV of " + scheme_.options().cipher);
  }

  Ending ending;
  if (piece.last) {
    check_length(piece);
    ending = Ending::of(piece);  // Before the ciphertext is overwritten.
  }
  EVP_CIPHER_CTX_set_padding(context.get(), piece.last && scheme_.options().padded ? 1 : 0);
  int length = 0;
  if (EVP_CipherUpdate(context.get(), piece.data, &length, piece.data,
                       static_cast<int>(piece.size)) != 1) {
    throw_openssl_error(scheme_.options().cipher + " failed");
  }
  int final_length = 0;
  if (piece.last && EVP_CipherFinal_ex(context.get(), piece.data + length, &final_length) != 1) {
    const std::string reasons = take_openssl_errors();
    if (direction_ == Direction::kDecrypt && !ends_well(scheme_, keys_, ending)) {
      throw BadEnding(scheme_, keys_, ending, label_);
    }
    throw Error(scheme_.options().cipher + " failed: " + reasons);
  }
  piece.size = static_cast<std::size_t>(length) + static_cast<std::size_t>(final_length);
}

}  // namespace gpucrypt::cli
