#include "provider/cpu/running_gcm.h"

#include <algorithm>

namespace gpucrypt::cpu {
namespace {

Block mask_counter(Key& key, Bytes iv) {
  return gcm_mask_counter(iv, [&](Block& hash, Bytes data) { key.hash(hash, data); });
}

}  // namespace

RunningGcm::RunningGcm(const Block& first_counter, const Block& hash, GcmLengths lengths)
    : stage_(Stage::data),
      lengths_(lengths),
      mask_counter_(advance_counter(first_counter, UINT32_MAX, Mode::gcm)) {
  data_.start({{}, hash});
}

Block RunningGcm::first_counter(Key& key, Bytes iv) {
  return advance_counter(mask_counter(key, iv), 1, Mode::gcm);
}

void RunningGcm::start(Key& key, Bytes iv) {
  lengths_ = {};
  if (StockGcm* stock = key.stock_gcm()) {
    stock->start(key.operation().encrypt, iv);
    stage_ = Stage::all_in_stock;
    return;
  }
  if (iv.size() == kGcmUsualIvBytes) [[likely]] {
    mask_counter_ = gcm_usual_counter(iv.data(), 1);
    data_.start({gcm_usual_counter(iv.data(), 2), {}});
  } else {
    mask_counter_ = mask_counter(key, iv);
    data_.start({advance_counter(mask_counter_, 1, Mode::gcm), {}});
  }
  stage_ = Stage::aad;
}

void RunningGcm::add_aad(Key& key, Bytes aad) {
  const size_t waiting = lengths_.aad % sizeof(Block);
  lengths_.aad += aad.size();
  if (stage_ == Stage::all_in_stock) {
    key.stock_gcm()->add_aad(aad);
    return;
  }
  Block& hash = data_.state(key).hash;
  if (waiting != 0) {
    const Bytes head = aad.first(std::min(aad.size(), sizeof(Block) - waiting));
    copy_short(head, bytes_of(unhashed_aad_).data() + waiting);
    if (waiting + head.size() == sizeof(Block)) {
      key.hash(hash, bytes_of(unhashed_aad_));
    }
    aad = aad.subspan(head.size());
  }
  const Bytes tail = aad.last(aad.size() % sizeof(Block));
  if (tail.size() != aad.size()) {
    key.hash(hash, aad.first(aad.size() - tail.size()));
  }
  if (!tail.empty()) {
    unhashed_aad_ = to_block(tail);
  }
}

void RunningGcm::crypt_in_stock(Key& key, const uint8_t* in, uint8_t* out, size_t size) {
  StockGcm& stock = *key.stock_gcm();
  if (stage_ == Stage::left_stock) {
    stock.resume(key.operation().encrypt, data_.state(key));
    stage_ = Stage::back_in_stock;
  }
  stock.crypt(key.operation().encrypt, in, out, size);
}

State& RunningGcm::state(Key& key) {
  if (stage_ == Stage::aad) {
    end_aad(key);
  } else if (is_in_stock()) {
    StockGcm& stock = *key.stock_gcm();
    if (stage_ == Stage::all_in_stock) {
      mask_counter_ = stock.mask_counter();
    }
    data_.start(stock.take_state());
    stage_ = Stage::left_stock;
  }
  return data_.state(key);
}

void RunningGcm::make_tag(Key& key, Block& tag) {
  if (stage_ == Stage::all_in_stock) {
    tag = key.stock_gcm()->tag();
    return;
  }
  key.encrypt_block(mask_counter_, tag);
  Block& hash = (stage_ == Stage::data ? data_.state(key) : state(key)).hash;
  if (data_.used() != 0) {
    key.hash(hash, data_.unhashed());
  }
  const Block lengths = lengths_.block();
  key.hash(hash, bytes_of(lengths));
  tag = tag ^ hash;
}

}  // namespace gpucrypt::cpu
