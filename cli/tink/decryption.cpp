#include "cli/tink/decryption.h"

#include <cstring>

#include "cli/tink/key_search.h"

namespace gpucrypt::cli::tink {
namespace {

// Both ends included, as people count.
std::string describe_range(const Range& range) {
  return "bytes " + std::to_string(range.start) + " to " + std::to_string(range.stop - 1);
}

}  // namespace

std::string Damage::describe() const {
  if (kind == Kind::kCut) {
    return "was cut short after " + count_of(file.start, "byte") + ", which hold the first " +
           count_of(plaintext.start, "byte") + " of the plaintext";
  }
  if (kind == Kind::kExtended) {
    return "should end after " + count_of(file.start, "byte") + ", but more follow";
  }
  return (kind == Kind::kChanged ? "is damaged within " : "is damaged or was cut short within ") +
         describe_range(file) +
         (plaintext.start == plaintext.stop
              ? ", after the first " + count_of(plaintext.start, "byte")
              : ", which hold " + describe_range(plaintext)) +
         " of the plaintext";
}

Decryption::Decryption(const Scheme& scheme, Input& input, const Options& options)
    : label_(input.file().label()),
      options_(options),
      cipher_(find_key(scheme, input, options.range.start)),
      first_segment_(key().layout.plaintext().index_at(options.range.start)) {
  if (first_segment_ >= kMostSegments) {
    throw_past_the_end();
  }
  if (const std::optional<Input::Extent> extent = input.extent(); extent && !options.survey) {
    check_ending(input, *extent);
  }
  input.discard(key().layout.ciphertext().start_of(first_segment_));
}

Cut Decryption::cut() const {
  const Layout& layout = key().layout;
  Cut segments = layout.ciphertext();
  if (first_segment_ != 0) {
    segments.lead = 0;
  }
  const Range& range = options_.range;
  if (range.stop < layout.plaintext().start_of(kMostSegments)) {
    segments.most_units =
        layout.plaintext().count_in(std::max(range.stop, range.start + 1)) - first_segment_;
  }
  return segments;
}

void Decryption::check_ending(Input& input, const Input::Extent& extent) {
  const Layout& layout = key().layout;
  const std::uint64_t last = layout.ciphertext().count_in(extent.size) - 1;
  if (extent.size <= kPieceSize || options_.range.stop <= layout.plaintext().start_of(last)) {
    return;
  }
  // Where the ending is wrong, the segment before it may show that it was only added to.
  Sample ending = sample_segment(input, layout, last);
  if (!cipher_.open(ending.segment, ending.place, 0)) {
    Sample before = sample_segment(input, layout, last - 1);
    if (first_segment_ < last) {
      open(before.segment, before.place, 0);
    }
    open(ending.segment, ending.place, 0);
  }
}

void Decryption::process(Piece& piece, std::size_t worker) {
  const Cut stored = key().layout.ciphertext();
  const std::uint64_t offset = stored.start_of(first_segment_) + piece.offset;
  const std::uint64_t end = offset + piece.size;
  const std::uint64_t first = stored.index_at(offset);
  if (piece.size == 0) {  // The header's check found a first segment, so this is a later one.
    throw_past_the_end();
  }

  // Each segment's plaintext moves down over the tags before it.
  std::size_t size = 0;
  for (std::uint64_t index = first; stored.start_of(index) < end; ++index) {
    const std::uint64_t start = stored.start_of(index);
    const std::uint64_t stop = std::min(stored.start_of(index + 1), end);
    const Bytes segment(piece.data + (start - offset), stop - start);
    if (open(segment, {index, piece.ends_input && stop == end}, worker) && !options_.survey) {
      if (index != first) {
        std::memmove(piece.data + size, segment.data(), segment.size() - kTagSize);
      }
      size += segment.size() - kTagSize;
    }
  }
  if (piece.last) {
    input_size_ = end;
  }

  const Range& range = options_.range;
  const std::uint64_t position = key().layout.plaintext().start_of(first);
  if (range.start != 0 && range.start >= position + size) {
    throw_past_the_end();
  }
  const std::uint64_t start = std::max(position, range.start);
  piece.data += start - position;
  piece.offset = start - range.start;
  piece.size = std::min(position + size, range.stop) - start;
}

// Returns whether the segment now holds its plaintext. Outside a survey, it throws otherwise.
bool Decryption::open(Bytes segment, SegmentCipher::Place place, std::size_t worker) {
  if (cipher_.open(segment, place, worker)) {
    return true;
  }
  const bool is_sound = cipher_.open(segment, {place.index, !place.last}, worker);
  const Damage::Kind kind = is_sound ? (place.last ? Damage::Kind::kCut : Damage::Kind::kExtended)
                            : place.last ? Damage::Kind::kChangedOrCut
                                         : Damage::Kind::kChanged;
  const std::uint64_t end = key().layout.ciphertext().start_of(place.index) + segment.size();
  const Damage damage = locate(kind, place.index, place.index, end);
  if (is_sound && options_.range.stop <= damage.plaintext.start) {
    return true;  // The fault lies beyond the range.
  }
  if (!options_.survey) {
    throw Damaged(label_ + " " + damage.describe());
  }
  const std::lock_guard lock(mutex_);
  if (is_sound) {
    bad_ending_ = damage;
  } else {
    failed_.resize(std::max<std::size_t>(failed_.size(), place.index + 1));
    failed_[place.index] = true;
  }
  return is_sound;
}

// Damage to the segments from `first` to `last`, in an input that has `input_size` bytes after its
// header, or more.
Damage Decryption::locate(Damage::Kind kind, std::uint64_t first, std::uint64_t last,
                          std::uint64_t input_size) const {
  const Layout& layout = key().layout;
  const Cut stored = layout.ciphertext();
  const std::uint64_t stop = std::min(stored.start_of(last + 1), input_size);
  const std::uint64_t last_size = std::max(stop - stored.start_of(last), kTagSize) - kTagSize;
  Damage damage = {
      kind,
      {layout.header_size() + stored.start_of(first), layout.header_size() + stop},
      {layout.plaintext().start_of(first), layout.plaintext().start_of(last) + last_size}};
  if (kind == Damage::Kind::kCut || kind == Damage::Kind::kExtended) {
    damage.file.start = damage.file.stop;
    damage.plaintext.start = damage.plaintext.stop;
  }
  return damage;
}

std::uint64_t Decryption::plaintext_size() const {
  const std::uint64_t last = key().layout.ciphertext().count_in(input_size_) - 1;
  return locate(Damage::Kind::kChanged, last, last, input_size_).plaintext.stop;
}

std::vector<Damage> Decryption::damage() const {
  const Cut stored = key().layout.ciphertext();
  const bool extended = bad_ending_ && bad_ending_->kind == Damage::Kind::kExtended;
  std::vector<Damage> found;
  for (std::uint64_t first = 0, last = 0; first < failed_.size(); first = ++last) {
    if (!failed_[first]) {
      continue;
    }
    while (last + 1 < failed_.size() && failed_[last + 1]) {
      ++last;
    }
    const bool at_end = last + 1 == stored.count_in(input_size_);
    const Damage damage = locate(at_end ? Damage::Kind::kChangedOrCut : Damage::Kind::kChanged,
                                 first, last, input_size_);
    if (!extended || damage.file.start < bad_ending_->file.start) {
      found.push_back(damage);
    }
  }
  if (bad_ending_) {
    found.push_back(*bad_ending_);
  }
  return found;
}

void Decryption::throw_past_the_end() const {
  throw Error("--offset " + std::to_string(options_.range.start) + " is past the end of " + label_);
}

}  // namespace gpucrypt::cli::tink
