#include "provider/cpu/key.h"

namespace gpucrypt::cpu {

void Key::set(const uint8_t* bytes) {
  is_set_ = bytes != nullptr;
  if (is_set_) {
    std::memmove(bytes_.data(), bytes, cipher_.key_size);
  }
  forget_forms();
}

void Key::forget_forms() {
  expanded_.reset();
  des_schedule_.reset();
  gcm_.reset();
}

const ExpandedKey& Key::expanded() {
  if (!expanded_) {
    auto key = std::make_unique<Wiped<ExpandedKey>>();
    key->expand(operation_, bytes());
    if (operation_.mode == Mode::gcm) {
      key->powers = gcm().powers();
    }
    expanded_ = std::move(key);
  }
  return *expanded_;
}

const des::Schedule& Key::des_schedule() {
  if (!des_schedule_) {
    const uint32_t* words = expanded().words;
    const des::Recipes& recipes = des::kRecipes[operation_.encrypt ? 1 : 0];
    const uint32_t inverted_outputs = cipher_.des_width->inverted_outputs;
    des_schedule_ = std::make_unique_for_overwrite<Wiped<des::Schedule>>();
    for (int i = 0; i < des::kScheduleMasks; ++i) {
      des_schedule_->mask[i] = des::make_mask(recipes.mask[i], words, inverted_outputs);
    }
  }
  return *des_schedule_;
}

const GcmKey& Key::gcm() {
  if (!gcm_) {
    gcm_ = std::make_unique<GcmKey>(cipher_.stock_ecb, bytes());
  }
  return *gcm_;
}

}  // namespace gpucrypt::cpu
