#pragma once

#include <mutex>
#include <vector>

#include "cli/stream/input.h"
#include "cli/tink/segment_cipher.h"

namespace gpucrypt::cli::tink {

// The input isn't in this format.
class NotEncrypted : public BadData {
 public:
  using BadData::BadData;
};

// No key opens any segment that was tried. Damage to the header looks the same.
class WrongKey : public BadData {
 public:
  using BadData::BadData;
};

// The key is right, and the file has changed.
class Damaged : public BadData {
 public:
  using BadData::BadData;
};

// The bytes from `start` up to, and not including, `stop`.
struct Range {
  std::uint64_t start = 0;
  std::uint64_t stop = UINT64_MAX;
};

struct Damage {
  enum class Kind {
    kChanged,       // These segments fail.
    kChangedOrCut,  // They do, and the input ends with them, so it may have been cut there.
    kCut,           // The input ends after a sound segment that was not written as the last.
    kExtended,      // The input goes on after a sound segment that was written as the last.
  };

  Kind kind;
  Range file;  // Both are empty, and mark a place, for kCut and kExtended.
  Range plaintext;

  // Finishes a sentence whose subject is the file.
  [[nodiscard]] std::string describe() const;
};

// Decrypts one file. A piece leaves this stage only if all of it is authentic, and then holds its
// plaintext, whose offset counts from the start of the range.
class Decryption : public Stage {
 public:
  struct Options {
    Range range;          // Of the plaintext. Only its segments are read, where the input can seek.
    bool survey = false;  // Note damage and go on, in place of throwing. Pieces come out empty.
  };

  // Moves `input` to the first segment that is wanted, and finds the key. A regular file's ending
  // is checked here too, before any work is spent or any output written.
  Decryption(const Scheme& scheme, Input& input, const Options& options);
  Decryption(const Scheme& scheme, Input& input) : Decryption(scheme, input, Options()) {}

  [[nodiscard]] const Key& key() const { return cipher_.key(); }
  // How the input must be cut.
  [[nodiscard]] Cut cut() const;

  [[nodiscard]] bool is_ordered() const override { return false; }
  void process(Piece& piece, std::size_t worker) override;

  // After a survey: the size that the plaintext has or would have, and the damage in order.
  [[nodiscard]] std::uint64_t plaintext_size() const;
  [[nodiscard]] std::vector<Damage> damage() const;

 private:
  void check_ending(Input& input, const Input::Extent& extent);
  bool open(Bytes segment, SegmentCipher::Place place, std::size_t worker);
  [[nodiscard]] Damage locate(Damage::Kind kind, std::uint64_t first, std::uint64_t last,
                              std::uint64_t input_size) const;
  [[noreturn]] void throw_past_the_end() const;

  std::string label_;
  Options options_;
  SegmentCipher cipher_;
  std::uint64_t first_segment_;

  // A survey's findings.
  std::mutex mutex_;
  std::vector<bool> failed_;  // By segment.
  std::optional<Damage> bad_ending_;
  std::uint64_t input_size_ = 0;  // After the header.
};

}  // namespace gpucrypt::cli::tink
