// A file doesn't name its key, so each key is tried on a segment. One sound segment proves a key.
// If the first that is tried fails under every key, others tell a wrong key from damage.
#include "cli/tink/key_search.h"

#include <algorithm>

#include "cli/common/file_formats.h"

namespace gpucrypt::cli::tink {
namespace {

constexpr std::uint64_t kFarthestPeek = 2 * kPieceSize;
constexpr std::size_t kRounds = 5;

bool starts_a_header(unsigned char byte) {
  return std::ranges::any_of(
      kTemplates, [&](const Template& known) { return known.layout.header_size() == byte; });
}

[[noreturn]] void throw_not_encrypted(const std::string& label, std::string_view start) {
  const std::optional<FileFormat> format = recognize_format(start);
  throw NotEncrypted(label + " is not a file of 'gpucrypt encrypt': it " +
                     (format          ? format->describe()
                      : start.empty() ? "is empty"
                                      : "doesn't start as one"));
}

Secret read_header(Input& input) {
  const std::string& label = input.file().label();
  if (const ConstBytes start = input.peek(kSignatureSize);
      start.empty() || !starts_a_header(start.front())) {
    throw_not_encrypted(label, as_text(start));
  }
  const std::size_t size = input.peek(1).front();
  const ConstBytes start = input.peek(size + kTagSize);
  if (start.size() < size + kTagSize) {
    throw Damaged(label + " was cut short: no encrypted file has only " +
                  count_of(start.size(), "byte"));
  }
  Secret header(start.data(), start.data() + size);
  input.skip(size);
  return header;
}

// The segments to try, the most useful first.
std::array<std::uint64_t, kRounds> segments_to_try(const Input& input, const Layout& layout,
                                                   std::uint64_t wanted) {
  const std::optional<Input::Extent> extent = input.extent();
  const std::uint64_t last = extent ? layout.ciphertext().count_in(extent->size) - 1 : 2;
  const std::uint64_t first = extent ? layout.plaintext().index_at(wanted) : 0;
  return {std::min(first, last), 0, 1, last / 2, last};
}

// Whether the segment was the last doesn't matter here, and the file may have been cut after it.
bool opens(SegmentCipher& cipher, Sample& sample) {
  return cipher.open(sample.segment, sample.place, 0) ||
         cipher.open(sample.segment, {sample.place.index, !sample.place.last}, 0);
}

[[noreturn]] void throw_wrong_key(const Scheme& scheme, const std::string& label,
                                  bool has_more_segments) {
  throw WrongKey("the key doesn't open " + label + ": it is the wrong key, or the " +
                 (scheme.has_associated_data() ? "associated data is wrong"
                                               : "file needs its --associated-data") +
                 (has_more_segments ? ", or the file's header is damaged"
                                    : ", or the file is damaged (with one segment to try, "
                                      "these look the same)"));
}

}  // namespace

Sample sample_segment(Input& input, const Layout& layout, std::uint64_t index) {
  const std::uint64_t start = layout.ciphertext().start_of(index);
  const std::uint64_t stop = layout.ciphertext().start_of(index + 1);
  Sample sample = {{}, {index, false}};
  if (const std::optional<Input::Extent> extent = input.extent()) {
    sample.segment.resize(std::clamp(extent->size, start, stop) - start);
    sample.segment.resize(input.file().read_at(sample.segment, extent->start + start));
    sample.place.last = extent->size <= stop;
  } else if (stop <= kFarthestPeek) {
    const ConstBytes ahead = input.peek(stop + 1);
    const ConstBytes rest = ahead.subspan(std::min<std::uint64_t>(start, ahead.size()));
    sample.segment.assign(rest.data(), rest.data() + std::min(rest.size(), stop - start));
    sample.place.last = ahead.size() <= stop;
  }
  return sample;
}

SegmentCipher find_key(const Scheme& scheme, Input& input, std::uint64_t wanted) {
  const Secret header = read_header(input);
  std::vector<const Key*> candidates;
  for (const Key& key : scheme.keyset().enabled()) {
    if (key.layout.header_size() == header.size()) {
      candidates.push_back(&key);
    }
  }
  if (candidates.empty()) {
    throw WrongKey(
        "the key doesn't open " + input.file().label() + ": the file seems to need an " +
        (header.size() == kTemplates.front().layout.header_size() ? "AES-256" : "AES-128") +
        " key, and none is enabled");
  }

  bool has_more_segments = false;
  for (std::size_t round = 0; round < kRounds; ++round) {
    for (const Key* key : candidates) {
      const auto indexes = segments_to_try(input, key->layout, wanted);
      if (std::count(indexes.begin(), indexes.begin() + round, indexes[round]) != 0) {
        continue;
      }
      Sample sample = sample_segment(input, key->layout, indexes[round]);
      SegmentCipher cipher(scheme, *key, header);
      if (opens(cipher, sample)) {
        return cipher;
      }
      has_more_segments |=
          key == candidates.front() && !sample.segment.empty() && !sample.place.last;
    }
  }
  throw_wrong_key(scheme, input.file().label(), has_more_segments);
}

}  // namespace gpucrypt::cli::tink
