#include "cli/enc/ending.h"

#include <algorithm>

namespace gpucrypt::cli {

Ending Ending::of(const Piece& last_piece) {
  Ending ending = {.length = last_piece.offset + last_piece.size};
  const std::size_t own = std::min(last_piece.size, ending.tail.size());
  const std::size_t earlier = std::min(kLargestBlock, ending.tail.size() - own);
  const auto start = std::ranges::copy_backward(last_piece.bytes().last(own), ending.tail.end());
  std::ranges::copy_backward(std::span(last_piece.preceding).last(earlier), start.out);
  return ending;
}

std::optional<std::size_t> Ending::padding_under(const EVP_CIPHER* cipher, const Keys& keys,
                                                 Padding padding) const {
  const auto block = static_cast<std::size_t>(EVP_CIPHER_get_block_size(cipher));
  if (length % block != 0) {
    return std::nullopt;
  }
  if (length == 0 || padding == Padding::kNone) {
    return measure_padding(padding, {});
  }
  const ConstBytes two_blocks = ConstBytes(tail).last(2 * block);
  const ConstBytes iv = length == block ? ConstBytes(keys.iv) : two_blocks.first(block);
  const CipherContext context = make_context(cipher, keys.key, iv, Direction::kDecrypt);
  Secret plain(2 * block);
  int written = 0;
  if (EVP_CipherUpdate(context.get(), plain.data(), &written, two_blocks.last(block).data(),
                       static_cast<int>(block)) != 1) {
    throw_openssl_error("can't decrypt the last block");
  }
  return measure_padding(padding, ConstBytes(plain).first(block));
}

}  // namespace gpucrypt::cli
