#include "provider/evp/gcm_context.h"

#include <openssl/core_names.h>

#include "ciphers/counter.h"
#include "provider/cpu/block.h"
#include "provider/engine/engine.h"

namespace gpucrypt {

GcmContext::GcmContext(const GcmContext& other)
    : Context(other),
      lengths_(other.lengths_),
      is_tracked_(other.is_tracked_),
      is_tls_(other.is_tls_),
      detour_(other.detour_ ? std::make_unique<Detour>(*other.detour_) : nullptr) {}

bool GcmContext::init(bool encrypt, Bytes key, Bytes iv) {
  const char* obstacle = obstacle_;
  const bool succeeded = init_stock(encrypt, key, iv);
  if (succeeded && iv.data() != nullptr) [[likely]] {
    note_new_iv(iv);
    detour_.reset();
    return true;
  }
  // The message goes on. With a new key, stock loses its counter, and we our hash.
  obstacle_ = obstacle;
  if (key.data() != nullptr && has_begun()) {
    lose_track("the key changed in mid-message");
  }
  if (detour_ && detour_->sequel) {
    detour_->sequel->init(operation().encrypt, {}, {});
  }
  return succeeded;
}

bool GcmContext::set_params(const OSSL_PARAM* params) {
  std::optional<size_t> iv_size;
  for (const OSSL_PARAM* param = params; param->key != nullptr; ++param) {
    if (may_be_for_tls(*param)) [[unlikely]] {
      is_tls_ |= is_named(*param, OSSL_CIPHER_PARAM_AEAD_TLS1_AAD) ||
                 is_named(*param, OSSL_CIPHER_PARAM_AEAD_TLS1_IV_FIXED) ||
                 is_named(*param, OSSL_CIPHER_PARAM_AEAD_TLS1_SET_IV_INV);
    } else if (has_begun() && is_named(*param, OSSL_CIPHER_PARAM_AEAD_IVLEN)) {
      iv_size = stock_.get_number(OSSL_CIPHER_PARAM_IVLEN);
    }
  }
  const bool succeeded = set_shared_params(params);
  if (iv_size && iv_size != stock_.get_number(OSSL_CIPHER_PARAM_IVLEN)) {
    lose_track("the IV's length changed in mid-message");
  }
  return succeeded;
}

// Until the next IV, stock does as it sees fit with the message, unless it is away on a detour.
void GcmContext::lose_track(const char* reason) {
  is_tracked_ = false;
  if (detour_) {
    obstacle_ = reason;
    detour_.reset();
  }
}

bool GcmContext::one_shot(Output out, Bytes in) {
  if (in.data() != nullptr) {
    return feed(stock_.cipher().cipher, out, in);
  }
  return end_message([&] { return forward(stock_.cipher().cipher, out, in); });
}

bool GcmContext::final(Output out) {
  return end_message([&] { return forward_final(out); });
}

template <class Finish>
bool GcmContext::end_message(Finish finish) {
  if (obstacle_ == nullptr && !detour_) [[likely]] {
    return finish();
  }
  if (obstacle_ != nullptr && obstacle_ != kEndedInsideBlock && obstacle_ != kOnlyTagIsLeft) {
    throw std::invalid_argument(obstacle_);
  }
  if (detour_) {
    return_to_stock();
  }
  // Stock now has the right tag but the wrong counter, and after a failure it would take more data.
  const bool finished = finish();
  obstacle_ = finished ? nullptr : kOnlyTagIsLeft;
  return finished;
}

bool GcmContext::feed(OSSL_FUNC_cipher_update_fn* function, Output out, Bytes in) {
  if (out.data == nullptr || in.empty()) {
    if ((detour_ || obstacle_ == kOnlyTagIsLeft) && !in.empty()) {
      return loader().fail(PROV_R_CIPHER_OPERATION_FAILED, "AAD must come before the data");
    }
    if (!forward(function, out, in)) {
      return false;
    }
    lengths_.aad += in.size();
    return true;
  }
  check_usable(out.data, in);
  if (out.room < in.size()) {
    return loader().fail(PROV_R_OUTPUT_BUFFER_TOO_SMALL);
  }
  in = {without_overlap(out.data, in.data(), in.size()), in.size()};
  if (in.size() < shortest_routed_ && !detour_) [[likely]] {
    return feed_stock(function, out, in, Counter::small);
  }
  return feed_large(function, out, in);
}

bool GcmContext::feed_stock(OSSL_FUNC_cipher_update_fn* function, Output out, Bytes in,
                            Counter reason) {
  if (!forward(function, out, in)) {
    return false;
  }
  lengths_.data += in.size();
  counter_.add(reason, in.size());
  return true;
}

bool GcmContext::feed_large(OSSL_FUNC_cipher_update_fn* function, Output out, Bytes in) {
  const bool on_device = placement_.uses_device();
  if (!detour_ && !can_leave_stock()) {
    if (on_device) {
      throw std::invalid_argument(
          "device memory needs a key and an IV from an init, no TLS parameters, and after AAD an "
          "OpenSSL that can copy a GCM context");
    }
    return feed_stock(function, out, in, Counter::small);
  }
  if (in.size() > cpu::kGcmMaxDataBytes - lengths_.data) {
    return loader().fail(PROV_R_CIPHER_OPERATION_FAILED, "a GCM message ends at 64 GiB - 32 bytes");
  }
  const size_t head = std::min<size_t>(in.size(), (16 - lengths_.data % 16) % 16);
  if (on_device && head != 0) {
    throw std::invalid_argument(kEndedInsideBlock);
  }
  const size_t tail = on_device ? 0 : (in.size() - head) % 16;
  const size_t size = in.size() - head - tail;
  const auto feed_all_on_this_thread = [&](Counter reason) {
    if (!detour_) {
      return feed_stock(function, out, in, reason);
    }
    feed_small(out.data, in.data(), in.size(), reason);
    *out.written = in.size();
    return true;
  };
  if (size == 0 || size < shortest_routed_) {
    return feed_all_on_this_thread(Counter::small);
  }

  Wiped<Block> counter{};
  Wiped<gf128::Element> hash{};
  gpucrypt_message message = {
      in.data() + head, out.data + head, size, bytes_of(counter).data(), nullptr, 0, nullptr, 0};
  const Job job = make_job(message, &hash);
  const Engine::Plan plan(job, options());
  if (plan.is_solo()) {
    return feed_all_on_this_thread(plan.route().cpu_reason);
  }
  // No data at all has stock check its state, and make up an IV if it is meant to.
  if (!detour_ && !forward(stock_.cipher().cipher, out, in.first(0))) {
    return on_device ? loader().fail(PROV_R_CIPHER_OPERATION_FAILED)
                     : feed_stock(function, out, in, Counter::small);  // for stock's own refusal
  }
  feed_small(out.data, in.data(), head, Counter::small);
  run_or_give_up(head != 0, [&] {
    detour_ ? collect_sequel() : leave_stock();
    counter = counter_at(lengths_.data);
    plan.run(job, used_gpu_);
  });
  detour_->hash = key_.gcm().join(detour_->hash, size, hash);
  lengths_.data += size;
  run_or_give_up(true, [&] {
    feed_small(out.data + head + size, in.data() + head + size, tail, Counter::small);
  });
  obstacle_ = size % 16 != 0 ? kEndedInsideBlock : nullptr;
  *out.written = in.size();
  return true;
}

void GcmContext::feed_small(uint8_t* out, const uint8_t* in, size_t size, Counter reason) {
  if (size == 0) {
    return;
  }
  if (detour_) {
    if (!detour_->sequel) {
      cpu::StockContext& sequel = detour_->sequel.emplace(stock_.cipher());
      sequel.init(operation().encrypt, key_.bytes(), {});
    }
    if (detour_->since_resumed == 0) {
      key_.gcm().start_at(*detour_->sequel, operation().encrypt, counter_at(lengths_.data));
    }
    detour_->sequel->crypt(out, in, size);
    detour_->since_resumed += size;
  } else {
    stock_.crypt(out, in, size);
  }
  lengths_.data += size;
  counter_.add(reason, size);
}

bool GcmContext::can_leave_stock() const {
  return key_.is_set() && is_tracked_ && !is_tls_ &&
         (!has_begun() || stock_.cipher().dupctx != nullptr);
}

void GcmContext::leave_stock() {
  const cpu::GcmKey& gcm = key_.gcm();
  auto detour = std::make_unique<Detour>();
  detour->iv_size = stock_.get_number(OSSL_CIPHER_PARAM_IVLEN);
  cpu::StockContext::require(detour->iv_size <= detour->iv.size());
  const std::span iv = std::span(detour->iv).first(detour->iv_size);
  stock_.get_bytes(OSSL_CIPHER_PARAM_IV, iv);
  detour->first_counter = gcm.first_counter(iv);
  if (has_begun()) {
    // From a copy, so that stock keeps the tag that it may have been told to expect.
    detour->hash = gcm.take_hash(cpu::StockContext(stock_), detour->first_counter, lengths_);
  }
  detour_ = std::move(detour);
}

void GcmContext::collect_sequel() {
  const uint64_t size = detour_->since_resumed;
  if (size != 0) {
    const cpu::GcmKey& gcm = key_.gcm();
    const Block start = counter_at(lengths_.data - size);
    detour_->hash =
        gcm.join(detour_->hash, size, gcm.take_hash(*detour_->sequel, start, {0, size}));
    detour_->since_resumed = 0;
  }
}

// Stock gets a message with the same tag as ours, and makes or checks that tag as it would any.
void GcmContext::return_to_stock() {
  collect_sequel();
  const cpu::GcmKey& gcm = key_.gcm();
  stock_.init(operation().encrypt, {}, std::span(detour_->iv).first(detour_->iv_size));
  gcm.put_hash(stock_, detour_->hash, lengths_);
  detour_.reset();
  is_tracked_ = false;
}

Block GcmContext::counter_at(uint64_t offset) const {
  return advance_counter(detour_->first_counter, offset / 16, Mode::gcm);
}

}  // namespace gpucrypt
