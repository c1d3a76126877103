// Work for the engine: a list of messages under one key. An ordinary update is a list of one.
#pragma once

#include <algorithm>
#include <span>

#include "provider/cpu/key.h"
#include "provider/include/gpucrypt.h"

namespace gpucrypt {

// Where the caller says that its data lies.
struct Placement {
  bool input_on_device = false;
  bool output_on_device = false;
  uint64_t stream = 0;

  bool uses_device() const { return input_on_device || output_on_device; }
};

// The range of addresses that holds some buffers.
struct Hull {
  uintptr_t begin = UINTPTR_MAX;
  uintptr_t end = 0;

  static Hull of(const void* data, size_t size) {
    return {reinterpret_cast<uintptr_t>(data), reinterpret_cast<uintptr_t>(data) + size};
  }

  void add(const Hull& other) {
    begin = std::min(begin, other.begin);
    end = std::max(end, other.end);
  }
};

// What a pass over a list has found, to spare later ones.
struct Survey {
  // More than any memory, yet no sum of two, or with an address, wraps round.
  static constexpr size_t kTooManyBytes = size_t{1} << 56;

  Hull input;
  Hull output;
  size_t bytes = 0;
  size_t longest = 0;
  bool in_place = false;  // true if any message is

  void add(const Survey& other) {
    input.add(other.input);
    output.add(other.output);
    bytes = std::min(bytes + other.bytes, kTooManyBytes);
    longest = std::max(longest, other.longest);
    in_place |= other.in_place;
  }
};

struct Job {
  cpu::Key& key;
  Placement placement{};
  // Whole blocks, but for a counter mode's last. Each IV is a block: in GCM, the first counter.
  std::span<gpucrypt_message> messages;
  size_t bytes = 0;
  size_t longest = 0;
  // None, or if the operation has a result, one for each message, and zero to begin with.
  std::span<Block> results{};
  // If set, the messages are this list's, and stock runs each whole, from its own IV to its tag.
  const gpucrypt_message_list* whole_gcm_list = nullptr;
  const Survey* survey = nullptr;
};

inline const uint8_t* input_of(const gpucrypt_message& message) {
  return static_cast<const uint8_t*>(message.in);
}

inline uint8_t* output_of(const gpucrypt_message& message) {
  return static_cast<uint8_t*>(message.out);
}

}  // namespace gpucrypt
