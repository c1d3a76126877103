#include "test/robustness/harness/trial.h"

#include <algorithm>
#include <array>
#include <cstring>
#include <random>

namespace robustness {
namespace {

constexpr size_t kPeriod = 1021 * 16;
constexpr int kTagSize = 16;

// Fills the rest of `bytes` with copies of the period that starts at `first`.
void repeat_period(Bytes& bytes, size_t first) {
  for (size_t at = first + kPeriod; at < bytes.size(); at += kPeriod) {
    std::memcpy(&bytes[at], &bytes[first], std::min(kPeriod, bytes.size() - at));
  }
}

bool end_message(const Context& context) {
  std::array<uint8_t, 16> unused{};
  int written = 0;
  return EVP_CipherFinal_ex(context.get(), unused.data(), &written) == 1 && written == 0;
}

bool exchange_tag(const Context& context, int direction, Bytes& tag) {
  return EVP_CIPHER_CTX_ctrl(context.get(), direction, kTagSize, tag.data()) == 1;
}

}  // namespace

Context start_context(const EVP_CIPHER* cipher, const uint8_t* key, const uint8_t* iv,
                      bool encrypt) {
  Context context(EVP_CIPHER_CTX_new());
  if (!context ||
      EVP_CipherInit_ex2(context.get(), cipher, key, iv, encrypt ? 1 : 0, nullptr) != 1 ||
      EVP_CIPHER_CTX_set_padding(context.get(), 0) != 1) {
    return nullptr;
  }
  return context;
}

bool update(const Context& context, uint8_t* out, const uint8_t* in, size_t size) {
  int written = 0;
  if (EVP_CipherUpdate(context.get(), out, &written, in, int(size)) != 1) {
    return false;
  }
  require(size_t(written) == size, "as much output as input");
  return true;
}

Bytes pattern(size_t size, uint64_t seed) {
  std::mt19937_64 random(seed);
  Bytes bytes(size);
  for (size_t at = 0; at < std::min(size, kPeriod); at += 8) {
    const uint64_t word = random();
    std::memcpy(&bytes[at], &word, std::min<size_t>(8, size - at));
  }
  repeat_period(bytes, 0);
  return bytes;
}

Sample::Sample(std::string cipher_name, bool encrypting, size_t size, uint64_t seed)
    : cipher(std::move(cipher_name)),
      encrypt(encrypting),
      key(pattern(32, 3 * seed)),
      iv(pattern(16, 3 * seed + 1)),
      input(pattern(size, 3 * seed + 2)),
      output(size),
      tag(is_gcm() ? kTagSize : 0) {
  // Stock 3DES is slow, and these outputs repeat with their input from the second period on.
  const bool repeats = cipher.ends_with("ECB") || (cipher.ends_with("CBC") && !encrypt);
  const Context context =
      start_context(Library::stock().cipher(cipher), key.data(), iv.data(), encrypt || is_gcm());
  require(
      update(context, output.data(), input.data(), repeats ? std::min(size, 2 * kPeriod) : size) &&
          end_message(context) && (!is_gcm() || exchange_tag(context, EVP_CTRL_AEAD_GET_TAG, tag)),
      "stock's answer");
  if (repeats) {
    repeat_period(output, kPeriod);
  }
  if (is_gcm() && !encrypt) {
    input.swap(output);
  }
}

Sample Sample::from_arguments() {
  return {text_argument("cipher"), number_argument("encrypt", "0") != 0, number_argument("size")};
}

Context Sample::start(const Library& library) const {
  return start_context(library.cipher(cipher), key.data(), iv.data(), encrypt);
}

Placement Placement::from_arguments() {
  const std::map<std::string, Memory> kinds = {
      {"ordinary", Memory::ordinary}, {"pinned", Memory::pinned}, {"device", Memory::device}};
  return {kinds.at(text_argument("memory", "ordinary")), number_argument("in_place", "0") != 0,
          number_argument("list", "0")};
}

Trial::Trial(const Library& library, const Sample& sample, Placement placement)
    : library_(library),
      sample_(sample),
      placement_(placement),
      copies_(std::max<size_t>(placement.list, 1)),
      input_(library, placement.memory, copies_ * sample.input.size()),
      tags_(copies_, sample.encrypt ? Bytes(sample.tag.size()) : sample.tag) {
  if (!placement.in_place) {
    separate_output_.emplace(library, placement.memory, copies_ * sample.input.size());
  }
  for (size_t copy = 0; copy < copies_; ++copy) {
    input_.write(sample.input, copy * sample.input.size());
    // Recycled memory may hold the right answer of an earlier trial.
    if (separate_output_) {
      separate_output_->write(sample.input, copy * sample.input.size());
    }
  }
}

bool Trial::start() {
  context_ = sample_.start(library_);
  if (!context_ || placement_.memory != Memory::device) {
    return bool(context_);
  }
  int device = GPUCRYPT_MEMORY_DEVICE;
  const std::array params = {OSSL_PARAM_construct_int(GPUCRYPT_CIPHER_PARAM_INPUT_MEMORY, &device),
                             OSSL_PARAM_construct_int(GPUCRYPT_CIPHER_PARAM_OUTPUT_MEMORY, &device),
                             OSSL_PARAM_construct_end()};
  require(EVP_CIPHER_CTX_set_params(context_.get(), params.data()) == 1, "device memory accepted");
  return true;
}

bool Trial::run(size_t update_size) {
  if (!context_ && !start()) {
    return false;
  }
  if (placement_.list != 0) {
    return run_list();
  }
  while (done_ < sample_.input.size()) {
    const size_t size = std::min(update_size, sample_.input.size() - done_);
    if (!update(context_, output().data() + done_, input_.data() + done_, size)) {
      return false;
    }
    done_ += size;
  }
  return finish();
}

bool Trial::finish() {
  if (!sample_.is_gcm()) {
    return end_message(context_);
  }
  return sample_.encrypt
             ? end_message(context_) && exchange_tag(context_, EVP_CTRL_AEAD_GET_TAG, tags_[0])
             : exchange_tag(context_, EVP_CTRL_AEAD_SET_TAG, tags_[0]) && end_message(context_);
}

bool Trial::run_list() {
  const size_t size = sample_.input.size();
  std::vector<gpucrypt_message> messages(copies_);
  for (size_t copy = 0; copy < copies_; ++copy) {
    messages[copy] = {input_.data() + copy * size,
                      output().data() + copy * size,
                      size,
                      sample_.iv.data(),
                      nullptr,
                      0,
                      tags_[copy].data(),
                      GPUCRYPT_MESSAGE_OK};
  }
  gpucrypt_message_list list = {messages.data(), copies_,
                                size_t(EVP_CIPHER_get_iv_length(library_.cipher(sample_.cipher))),
                                kTagSize};
  const std::array params = {
      OSSL_PARAM_construct_octet_string(GPUCRYPT_CIPHER_PARAM_MESSAGES, &list, sizeof(list)),
      OSSL_PARAM_construct_end()};
  const bool succeeded = EVP_CIPHER_CTX_set_params(context_.get(), params.data()) == 1;
  for (const gpucrypt_message& message : messages) {
    require(message.status == (succeeded ? GPUCRYPT_MESSAGE_OK : GPUCRYPT_MESSAGE_NOT_RUN),
            "statuses that agree with the call");
  }
  return succeeded;
}

Outcome Trial::judge(bool succeeded) const {
  if (!succeeded) {
    return {"error", take_errors()};
  }
  bool is_right = true;
  for (size_t copy = 0; copy < copies_; ++copy) {
    is_right &=
        output().holds(sample_.output, copy * sample_.output.size()) && tags_[copy] == sample_.tag;
  }
  return {is_right ? "right" : "wrong", take_errors()};
}

Outcome try_sample(const Library& library, const Sample& sample, Placement placement) {
  Trial trial(library, sample, placement);
  return trial.judge(trial.run());
}

void require_right(const Library& library, const Sample& sample, Placement placement) {
  if (const Outcome outcome = try_sample(library, sample, placement); !outcome.is_right()) {
    fail(sample.cipher + ": " + outcome.verdict + " " + outcome.error);
  }
}

void report(const Library& library, const Outcome& outcome, const Record& more) {
  outcome.record().add(library.status()).add(more).print();
}

}  // namespace robustness
