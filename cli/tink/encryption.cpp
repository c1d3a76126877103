#include "cli/tink/encryption.h"

#include <cstring>

namespace gpucrypt::cli::tink {
namespace {

std::string new_header(const Layout& layout) {
  Secret header = random_bytes(layout.header_size());
  header.front() = static_cast<unsigned char>(header.size());
  return std::string(as_text(header));
}

}  // namespace

Encryption::Encryption(const Scheme& scheme)
    : header_(new_header(scheme.keyset().primary().layout)),
      cipher_(scheme, scheme.keyset().primary(), as_bytes(header_)) {}

void Encryption::process(Piece& piece, std::size_t worker) {
  const Cut segments = cut();
  const std::uint64_t first = segments.index_at(piece.offset);
  const std::uint64_t end = piece.offset + piece.size;
  const std::uint64_t count = piece.size == 0 && !piece.last ? 0 : segments.count_in(end) - first;

  // From the back, since each segment moves up to make room for the tags before it.
  for (std::uint64_t i = count; i-- > 0;) {
    const std::uint64_t start = segments.start_of(first + i);
    const std::size_t size = std::min(segments.start_of(first + i + 1), end) - start;
    unsigned char* plaintext = piece.data + (start - piece.offset);
    const Bytes segment(plaintext + i * kTagSize, size + kTagSize);
    if (i != 0) {
      std::memmove(segment.data(), plaintext, size);
    }
    cipher_.seal(segment, {first + i, piece.last && i + 1 == count}, worker);
  }
  piece.offset += first * kTagSize;
  piece.size += count * kTagSize;
}

}  // namespace gpucrypt::cli::tink
