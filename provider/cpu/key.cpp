#include "provider/cpu/key.h"

namespace gpucrypt::cpu {

Key::Key(const Key& other) : Key(other.cipher_, other.operation_.encrypt) {
  if (other.is_set_) {
    set(other.bytes_.data(), operation_.encrypt);
  }
}

void Key::set(const uint8_t* bytes, bool encrypt) {
  if (bytes != nullptr && !schedule_) {
    schedule_ = std::make_unique_for_overwrite<Schedule>();
  }
  // GCM's schedule serves both directions.
  const bool keeps_schedule = encrypt == operation_.encrypt || operation_.is_authenticated();
  const Backend& next = cipher_.backends[size_t{encrypt}];
  operation_.encrypt = encrypt;
  if (bytes == nullptr && (keeps_schedule || !is_set_)) {
    backend_ = &next;
    return;
  }

  const size_t size = cipher_.spec.key_size;
  if (bytes != nullptr) {
    // In words, because a call to memcpy() would leave the key in vector registers.
    for (size_t at = 0; at < size; at += 8) {
      copy_short({bytes + at, 8}, &bytes_[at]);
    }
  }
  expanded_.reset();
  if (next.replace_key == nullptr) {
    clear();
  }
  backend_ = &next;
  try {
    (is_set_ ? next.replace_key : next.set_key)(*schedule_, operation_, bytes_.data(), size);
  } catch (...) {
    clear();
    throw;
  }
  is_set_ = true;
}

void Key::clear() noexcept {
  if (is_set_) {
    backend_->clear_key(*schedule_);
    is_set_ = false;
  }
}

void Key::expand_into(ExpandedKey& expanded) {
  expanded.expand(operation_, bytes());
  if (operation_.is_authenticated()) {
    Wiped<Block> hash_key;
    encrypt_block({}, hash_key);
    gf128::make_powers(gf128::convert(hash_key), expanded.powers);
  }
}

const ExpandedKey& Key::expanded() {
  if (!expanded_) {
    auto expanded = std::make_unique<Wiped<ExpandedKey>>();
    expand_into(*expanded);
    expanded_ = std::move(expanded);
  }
  return *expanded_;
}

}  // namespace gpucrypt::cpu
