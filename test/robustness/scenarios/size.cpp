// Messages past what 31 and 32 bits can count.
#include <sys/resource.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

int64_t peak_resident_bytes() {
  rusage usage{};
  getrusage(RUSAGE_SELF, &usage);
  return usage.ru_maxrss * int64_t{kKiB};
}

// Stock's output for the endless repetition of a sample's input.
class StockStream {
 public:
  explicit StockStream(const Sample& sample)
      : sample_(sample), context_(sample.start(Library::stock())), block_(sample.output) {}

  // `size` is a multiple of the sample's, except at the end.
  bool matches(const uint8_t* output, size_t size) {
    for (size_t at = 0; at < size; at += block_.size()) {
      const size_t part = std::min(block_.size(), size - at);
      // ECB's output repeats, which spares minutes of stock 3DES.
      require(sample_.cipher.ends_with("ECB") ||
                  update(context_, block_.data(), sample_.input.data(), part),
              "stock's answer");
      if (std::memcmp(output + at, block_.data(), part) != 0) {
        return false;
      }
    }
    return true;
  }

  const Context& context() const { return context_; }

 private:
  const Sample& sample_;
  Context context_;
  Bytes block_;
};

Bytes final_tag(const Context& context) {
  Bytes tag(16);
  int written = 0;
  require(EVP_CipherFinal_ex(context.get(), tag.data(), &written) == 1 &&
              EVP_CIPHER_CTX_ctrl(context.get(), EVP_CTRL_AEAD_GET_TAG, int(tag.size()),
                                  tag.data()) == 1,
          "a tag");
  return tag;
}

// `total` bytes, in place, in updates of up to `update` bytes.
SCENARIO(long_message) {
  constexpr size_t kUnit = 16 * 16381;
  const Library library;
  const Sample sample(text_argument("cipher"), number_argument("encrypt") != 0, kUnit);
  const size_t total = number_argument("total");
  const size_t wanted = number_argument("update");
  const size_t update_size = wanted < total ? wanted / kUnit * kUnit : total;
  const Context context = sample.start(library);
  StockStream stock(sample);
  library.start_gpus();
  const Buffer data(library, Memory::ordinary, update_size);

  int64_t peak_before = 0;
  for (size_t done = 0; done < total; done += update_size) {
    const size_t size = std::min(update_size, total - done);
    for (size_t at = 0; at < size; at += kUnit) {
      std::memcpy(data.data() + at, sample.input.data(), std::min(kUnit, size - at));
    }
    peak_before = done == 0 ? peak_resident_bytes() : peak_before;
    if (!update(context, data.data(), data.data(), size) || !stock.matches(data.data(), size)) {
      fail("no right output for the update at " + std::to_string(done) + " " + take_errors());
    }
  }
  require(!sample.is_gcm() || final_tag(context) == final_tag(stock.context()), "stock's tag");
  library.status().add("growth", peak_resident_bytes() - peak_before).print();
}

}  // namespace
}  // namespace robustness
