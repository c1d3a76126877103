// Work for the engine: a list of messages under one key. An ordinary update is a list of one.
#pragma once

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

struct Job {
  cpu::Key& key;
  Placement placement;
  // Whole blocks, but for a counter mode's last. Each IV is a block: in GCM, the first counter.
  std::span<gpucrypt_message> messages;
  size_t bytes;
  size_t longest;
  // None, or if the operation has a result, one for each message, and zero to begin with.
  std::span<Block> results;
  // If set, the messages are this list's, and stock runs each whole, from its own IV to its tag.
  const gpucrypt_message_list* whole_gcm_list = nullptr;
};

inline const uint8_t* input_of(const gpucrypt_message& message) {
  return static_cast<const uint8_t*>(message.in);
}

inline uint8_t* output_of(const gpucrypt_message& message) {
  return static_cast<uint8_t*>(message.out);
}

}  // namespace gpucrypt
