#include "provider/evp/block_context.h"

#include <openssl/core_names.h>

#include "ciphers/counter.h"
#include "provider/cpu/block.h"
#include "provider/cpu/runner.h"
#include "provider/engine/engine.h"

namespace gpucrypt {
namespace {

constexpr const char* kWholeBlocksOnly = "with device memory, ECB and CBC take whole blocks only";

// Stock reads the parameter next, and it alone complains of a bad one.
void read_switch(const OSSL_PARAM* param, const char* name, bool& on) {
  while (param->key != nullptr && !is_named(*param, name)) {
    ++param;
  }
  if (param->key == nullptr) {
    return;
  }
  const bool usual = param->data_type == OSSL_PARAM_UNSIGNED_INTEGER &&
                     param->data_size == sizeof(unsigned) && param->data != nullptr;
  if (!usual) {
    ERR_set_mark();
  }
  if (unsigned value = 0; OSSL_PARAM_get_uint(param, &value) != 0) {
    on = value != 0;
  }
  if (!usual) {
    ERR_pop_to_mark();
  }
}

}  // namespace

BlockContext::BlockContext(const OfferedCipher& offered)
    : Context(offered), unit_(operation().uses_counter() ? 1 : operation().block_size()) {}

bool BlockContext::init(bool encrypt, Bytes key, Bytes iv) {
  buffered_ = 0;
  // Stock would go on with the other direction's key schedule.
  if (key.data() == nullptr && key_.is_set() && encrypt != operation().encrypt && unit_ != 1) {
    key = key_.bytes();
  }
  const bool is_new_iv = iv.data() != nullptr;
  Block rewound;
  if (!is_new_iv && iv_moved_ && operation().mode == Mode::cbc) {
    rewound = has_iv_ ? original_iv_ : running_iv();
    iv = bytes_of(rewound).first(unit_);
  }
  if (!init_stock(encrypt, key, iv)) {
    return false;
  }
  if (is_new_iv) {
    note_new_iv(iv);
  }
  return true;
}

bool BlockContext::update(Output out, Bytes in) {
  if (is_tls_ && !placement_.uses_device()) {
    counter_.add(Counter::small, in.size());
    return forward(stock_.cipher().update, out, in);
  }
  if (!key_.is_set()) {
    return loader().fail(PROV_R_NO_KEY_SET);
  }
  const size_t total = buffered_ + in.size();
  const size_t kept = kept_of(total);
  const size_t produced = total - kept;
  if (produced != 0 && (out.room < produced || out.data == nullptr)) {
    return loader().fail(PROV_R_OUTPUT_BUFFER_TOO_SMALL);
  }
  check_usable(out.data, in);
  if (placement_.uses_device() && (kept != 0 || buffered_ != 0)) {
    throw std::invalid_argument(kWholeBlocksOnly);
  }
  if (produced == 0) {
    std::ranges::copy(in, buffer_.begin() + buffered_);
    buffered_ = total;
    *out.written = 0;
    return true;
  }

  // Input that the output could overwrite is set aside or moved first, so the two may overlap
  // freely.
  const Bytes first = std::span(buffer_).first(buffered_ != 0 ? unit_ : 0);
  const Bytes middle = in.subspan(first.size() - buffered_, produced - first.size());
  copy_short(in.first(first.size() - buffered_), buffer_.data() + buffered_);
  Bytes rest = in.last(kept);
  Wiped<BlockBuffer> spare;
  if (overlap(rest.data(), kept, out.data, produced)) {
    copy_short(rest, spare.data());
    rest = std::span(spare).first(kept);
  }
  uint8_t* middle_out = out.data + first.size();
  const uint8_t* middle_in = without_overlap(middle_out, middle.data(), middle.size());
  if (!first.empty()) {
    crypt(buffer_.data(), buffer_.data(), first.size());
  }
  if (!middle.empty()) {
    run_or_give_up(!first.empty(), [&] { crypt(middle_out, middle_in, middle.size()); });
  }
  copy_short(first, out.data);
  copy_short(rest, buffer_.data());
  buffered_ = kept;
  *out.written = produced;
  return true;
}

int BlockContext::update_in_order(uint8_t* out, size_t* written, Bytes in) {
  const size_t total = buffered_ + in.size();
  const size_t kept = kept_of(total);
  const size_t produced = total - kept;
  if (produced != 0) {
    counter_.add_at_hand(small_reason(), produced);
  }
  if (buffered_ != 0) {
    const Bytes completion = in.first(unit_ - buffered_);
    copy_short(completion, buffer_.data() + buffered_);
    if (try_crypt_in_stock(out, written, {buffer_.data(), unit_}) == 0) {
      return 0;
    }
    in = in.subspan(completion.size());
    out += unit_;
  }
  if (in.size() != kept && try_crypt_in_stock(out, written, in.first(in.size() - kept)) == 0) {
    return 0;
  }
  copy_short(in.last(kept), buffer_.data());
  buffered_ = kept;
  *written = produced;
  return 1;
}

bool BlockContext::one_shot(Output out, Bytes in) {
  if (!key_.is_set()) {
    return loader().fail(PROV_R_NO_KEY_SET);
  }
  check_usable(out.data, in);
  if (in.empty() || in.size() % unit_ != 0 || out.room < in.size()) {
    if (placement_.uses_device() && !in.empty()) {
      throw std::invalid_argument(kWholeBlocksOnly);
    }
    return forward(stock_.cipher().cipher, out, in);
  }
  crypt(out.data, without_overlap(out.data, in.data(), in.size()), in.size());
  *out.written = in.size();
  return true;
}

bool BlockContext::final(Output out) {
  if (is_tls_) {
    return forward_final(out);
  }
  if (!key_.is_set()) {
    return loader().fail(PROV_R_NO_KEY_SET);
  }
  if (buffered_ == 0 && !pads()) {
    *out.written = 0;
    return true;
  }
  if (placement_.uses_device() || (buffered_ != unit_ && !(operation().encrypt && pads()))) {
    return loader().fail(PROV_R_WRONG_FINAL_BLOCK_LENGTH);
  }
  check_usable(out.data, buffer_);
  if (!operation().encrypt) {
    crypt(buffer_.data(), buffer_.data(), unit_);
    return deliver_last_plaintext(out);
  }
  if (out.room < unit_ || out.data == nullptr) {
    return loader().fail(PROV_R_OUTPUT_BUFFER_TOO_SMALL);
  }
  pad(buffer_, uint8_t(unit_), uint8_t(buffered_));
  crypt(out.data, buffer_.data(), unit_);
  buffered_ = 0;
  *out.written = unit_;
  return true;
}

[[gnu::flatten]] int BlockContext::finish_with_padding(uint8_t* out, size_t* written) {
  const Bytes block = {buffer_.data(), unit_};
  counter_.add_at_hand(small_reason(), unit_);
  if (operation().encrypt) {
    pad(buffer_, uint8_t(unit_), uint8_t(buffered_));
    buffered_ = 0;
    return try_crypt_in_stock(out, written, block);
  }
  const bool decrypted = try_crypt_in_stock(buffer_.data(), written, block) != 0;
  *written = 0;
  return decrypted && deliver_last_plaintext({out, unit_, written}) ? 1 : 0;
}

bool BlockContext::deliver_last_plaintext(Output out) {
  size_t size = unit_;
  if (pads()) {
    size -= padding_size(buffer_, uint8_t(unit_));
    if (size == unit_) {
      return loader().fail(PROV_R_BAD_DECRYPT);
    }
  }
  if (size != 0) {
    if (out.room < size || out.data == nullptr) {
      return loader().fail(PROV_R_OUTPUT_BUFFER_TOO_SMALL);
    }
    copy_short(std::span(buffer_).first(size), out.data);
  }
  buffered_ = 0;
  *out.written = size;
  return true;
}

// In CTR, stock uses up the key stream that it has left over, and takes what ends inside a block.
void BlockContext::crypt_large(uint8_t* out, const uint8_t* in, size_t size) {
  if (unit_ != 1) {
    crypt_blocks(out, in, size);
    return;
  }
  const size_t head = std::min(size, (16 - stock_.get_number(OSSL_CIPHER_PARAM_NUM)) % 16);
  if (placement_.uses_device()) {
    if (head != 0) {
      throw std::invalid_argument(kEndedInsideBlock);
    }
    crypt_blocks(out, in, size);
    obstacle_ = size % 16 != 0 ? kEndedInsideBlock : nullptr;
    return;
  }
  const size_t tail = (size - head) % 16;
  if (head != 0) {
    crypt_in_stock(out, in, head, Counter::small);
  }
  if (head + tail != size) {
    run_or_give_up(head != 0, [&] { crypt_blocks(out + head, in + head, size - head - tail); });
  }
  if (tail != 0) {
    crypt_in_stock(out + size - tail, in + size - tail, tail, Counter::small);
  }
}

void BlockContext::crypt_bitsliced(uint8_t* out, const uint8_t* in, size_t size, Counter reason) {
  const Block iv = running_iv();
  const Block next = iv_after(iv, in, size, gpu::kAnyDevice);
  cpu::run_bitsliced(key_, iv, in, out, size);
  move_iv(next);
  counter_.add(reason, size);
}

void BlockContext::crypt_blocks(uint8_t* out, const uint8_t* in, size_t size) {
  if (operation().is_des() && size < shortest_routed_) {
    crypt_bitsliced(out, in, size, Counter::small);
    return;
  }

  Block iv{};
  Block last_output{};
  gpucrypt_message message = {in, out, size, bytes_of(iv).data(), nullptr, 0, nullptr, 0};
  const Job job = make_job(message, operation().is_serial() ? &last_output : nullptr);
  const Engine::Plan plan(job, options());
  if (plan.is_solo()) {
    if (cpu::should_bitslice(operation(), size)) {
      crypt_bitsliced(out, in, size, plan.route().cpu_reason);
    } else {
      crypt_in_stock(out, in, size, plan.route().cpu_reason);
    }
    return;
  }
  iv = running_iv();
  const Block next = iv_after(iv, in, size, plan.route().memory.device);
  plan.run(job, used_gpu_);
  move_iv(operation().is_serial() ? last_output : next);
}

Block BlockContext::running_iv() const {
  Block iv{};
  if (operation().mode != Mode::ecb) {
    stock_.get_bytes(OSSL_CIPHER_PARAM_UPDATED_IV, bytes_of(iv).first(operation().block_size()));
  }
  return iv;
}

// Where it can be known beforehand, as it must be if the input is to be written over.
Block BlockContext::iv_after(const Block& iv, const uint8_t* in, size_t size, int device) const {
  if (operation().uses_counter()) {
    return advance_counter(iv, (size + 15) / 16, Mode::ctr);
  }
  Block last{};
  if (operation().mode == Mode::ecb || operation().encrypt) {
    return last;
  }
  if (placement_.input_on_device) {
    Engine::instance().access().gpus().copy(device, &last, in + size - unit_, unit_);
    return last;
  }
  return to_block({in + size - unit_, unit_});
}

void BlockContext::move_iv(const Block& iv) {
  if (operation().mode != Mode::ecb) {
    stock_.init(operation().encrypt, {}, bytes_of(iv).first(operation().block_size()));
    iv_moved_ = true;
  }
}

bool BlockContext::get_params(OSSL_PARAM* params) const {
  if (!get_shared_params(params)) {
    return false;
  }
  OSSL_PARAM* iv = iv_moved_ ? OSSL_PARAM_locate(params, OSSL_CIPHER_PARAM_IV) : nullptr;
  if (iv == nullptr) {
    return true;
  }
  const size_t size = operation().block_size();
  const int set = iv->data_type == OSSL_PARAM_OCTET_PTR
                      ? OSSL_PARAM_set_octet_ptr(iv, &original_iv_, size)
                      : OSSL_PARAM_set_octet_string(iv, &original_iv_, size);
  return set != 0 || loader().fail(PROV_R_FAILED_TO_SET_PARAMETER);
}

bool BlockContext::set_params(const OSSL_PARAM* params) {
  read_switch(params, OSSL_CIPHER_PARAM_PADDING, padding_);
  read_switch(params, OSSL_CIPHER_PARAM_TLS_VERSION, is_tls_);
  return set_shared_params(params);
}

}  // namespace gpucrypt
