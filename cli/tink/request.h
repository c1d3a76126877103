// What encrypt, decrypt and verify have in common.
#pragma once

#include <filesystem>
#include <optional>

#include "cli/stream/buffer_pool.h"
#include "cli/tink/scheme.h"

namespace gpucrypt::cli::tink {

struct Request {
  KeyOptions keys;
  std::optional<std::filesystem::path> input;
  bool verbose = false;

  // Takes the current word, or rejects it.
  void take(Arguments& words);

  [[nodiscard]] bool is_for_folder() const;
};

// The provider, the keys and the buffers of one run.
struct Session {
  explicit Session(const Request& request);

  // Opens the request's input, which is standard input by default.
  [[nodiscard]] File open_input(const Request& request) const;

  Module module;
  Scheme scheme;
  BufferPool buffers;
  std::size_t threads;
};

}  // namespace gpucrypt::cli::tink
