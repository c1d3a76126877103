// The keys of a job: the context's one, or a table that came with a list.
#pragma once

#include "provider/cpu/key.h"

namespace gpucrypt {

class Workers;

class JobKeys {
 public:
  // With a table, of keys laid end to end, `own` gives only the cipher and the direction.
  explicit JobKeys(cpu::Key& own, Bytes table = {}) : own_(own), table_(table) {}

  const cpu::Cipher& cipher() const { return own_.cipher(); }
  Operation operation() const { return own_.operation(); }
  bool has_crypt_chains() const { return own_.has_crypt_chains(); }
  // For the calling thread alone, and only to go on with the context's own message.
  cpu::Key& own() const { return own_; }

  bool is_table() const { return !table_.empty(); }
  size_t count() const { return table_.empty() ? 1 : table_.size() / cipher().spec.key_size; }
  const uint8_t* bytes(size_t index) const {
    return table_.empty() ? own_.bytes().data() : &table_[index * cipher().spec.key_size];
  }

  // Makes the forms that kernels read. Until then, expanded() gives null.
  void expand(Workers& workers, unsigned most_helpers);
  const ExpandedKey* expanded(size_t index) const {
    return expanded_ != nullptr ? expanded_ + index : nullptr;
  }

 private:
  cpu::Key& own_;
  Bytes table_;
  const ExpandedKey* expanded_ = nullptr;
  WipedVector<ExpandedKey> expanded_table_;
};

// One thread's schedule, which follows the keys of the messages that the thread runs.
class ThreadKey {
 public:
  explicit ThreadKey(const JobKeys& keys)
      : keys_(keys), key_(keys.cipher(), keys.operation().encrypt) {
    key_.set(keys.bytes(index_), keys.operation().encrypt);
  }

  cpu::Key& select(size_t index) {
    if (index != index_ || !key_.is_set()) {
      key_.set(keys_.bytes(index), keys_.operation().encrypt);
      index_ = index;
    }
    return key_;
  }

 private:
  const JobKeys& keys_;
  cpu::Key key_;
  size_t index_ = 0;
};

}  // namespace gpucrypt
