#pragma once

#include <openssl/crypto.h>
#include <unistd.h>

#include <memory>
#include <vector>

#include "cli/common/error.h"
#include "cli/common/file.h"

namespace gpucrypt::cli {

template <typename T>
struct WipingAllocator {
  using value_type = T;

  WipingAllocator() = default;
  template <typename U>
  explicit WipingAllocator(const WipingAllocator<U>& /*other*/) {}

  T* allocate(std::size_t count) { return std::allocator<T>().allocate(count); }
  void deallocate(T* memory, std::size_t count) {
    OPENSSL_cleanse(memory, count * sizeof(T));
    std::allocator<T>().deallocate(memory, count);
  }
  bool operator==(const WipingAllocator&) const = default;
};

// Bytes that are wiped before their memory is freed.
using Secret = std::vector<unsigned char, WipingAllocator<unsigned char>>;

inline Secret make_secret(std::string_view text) { return {text.begin(), text.end()}; }

// From the kernel, which spares a short run the start of OpenSSL's generator. At most 256 bytes.
inline Secret random_bytes(std::size_t count) {
  Secret bytes(count);
  if (getentropy(bytes.data(), bytes.size()) != 0) {
    throw_system_error("can't get random bytes");
  }
  return bytes;
}

}  // namespace gpucrypt::cli
