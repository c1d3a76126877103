#pragma once

#include <chrono>
#include <cstdint>
#include <optional>

#include "cli/common/file.h"
#include "cli/common/progress.h"
#include "cli/common/secret.h"
#include "cli/stream/base64.h"

namespace gpucrypt::cli {

// The bytes of a file or pipe from its current position on, decoded if they are base64.
class Input {
 public:
  // A range of the file, which any thread may read at any time.
  struct Extent {
    std::uint64_t start;
    std::uint64_t size;
  };

  // `progress`, if there is one, advances by the bytes read from the file.
  Input(const File& file, bool base64, Progress* progress = nullptr);

  [[nodiscard]] const File& file() const { return file_; }

  // The next `count` bytes, or fewer at the end. They stay unread until skip().
  ConstBytes peek(std::size_t count);
  void skip(std::size_t count) { ahead_start_ += count; }
  // Moves past `count` bytes, or to the end. A regular file's are not read.
  void discard(std::uint64_t count);

  // Whether read_some() has something to return, after waiting at most `patience`.
  [[nodiscard]] bool wait(std::chrono::milliseconds patience) const;
  // Waits for at least one byte; 0 is the end.
  std::size_t read_some(Bytes buffer);

  // What is left to read, if it lies as it is in a regular file.
  [[nodiscard]] std::optional<Extent> extent() const;
  void read_at(Bytes buffer, std::uint64_t offset) const;
  // Moves past an extent that has been read, and checks that the file still ends there.
  void finish(const Extent& extent) const;

 private:
  [[nodiscard]] ConstBytes ahead() const { return ConstBytes(ahead_).subspan(ahead_start_); }
  std::size_t read_file(Bytes buffer);
  void read_ahead(std::size_t wanted);

  const File& file_;
  Progress* progress_;
  bool regular_;
  bool ended_ = false;
  std::optional<Base64Decoder> decoder_;
  Secret raw_;
  Secret ahead_;
  std::size_t ahead_start_ = 0;
};

// The size of a regular file. Those in /proc claim to be empty, so 0 counts as unknown.
std::optional<std::uint64_t> known_size(const File& file);

// Lets a pipe hold a whole piece, where the system allows it. Other files are left alone.
void widen_pipe(const File& file);

}  // namespace gpucrypt::cli
