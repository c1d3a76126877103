// A message with stock's answer, and its run through gpucrypt.
#pragma once

#include <optional>

#include "test/robustness/harness/library.h"

namespace robustness {

struct FreeContext {
  void operator()(EVP_CIPHER_CTX* context) const { EVP_CIPHER_CTX_free(context); }
};
using Context = std::unique_ptr<EVP_CIPHER_CTX, FreeContext>;

// Without padding. Null on failure.
Context start_context(const EVP_CIPHER* cipher, const uint8_t* key, const uint8_t* iv,
                      bool encrypt);
bool update(const Context& context, uint8_t* out, const uint8_t* in, size_t size);
// Seeded, with a period of a prime number of blocks, so that a misplaced chunk shows.
Bytes pattern(size_t size, uint64_t seed);

struct Sample {
  Sample(std::string cipher_name, bool encrypting, size_t size, uint64_t seed = 0);
  // A decryption, by the arguments `cipher` and `size`, unless `encrypt` is 1.
  static Sample from_arguments();

  Context start(const Library& library) const;
  bool is_gcm() const { return cipher.ends_with("GCM"); }

  std::string cipher;
  bool encrypt;
  Bytes key;
  Bytes iv;
  Bytes input;
  Bytes output;
  Bytes tag;
};

struct Placement {
  // By the arguments `memory`, `in_place` and `list`.
  static Placement from_arguments();

  Memory memory = Memory::ordinary;
  bool in_place = false;
  size_t list = 0;  // for so many copies of the message in one call, instead of updates
};

struct Outcome {
  bool is_right() const { return verdict == "right"; }
  Record record() const { return Record().add("verdict", verdict).add("error", error); }

  std::string verdict;  // "right", "wrong" or "error"
  std::string error;
};

class Trial {
 public:
  Trial(const Library& library, const Sample& sample, Placement placement = {});

  // Updates of at most so many bytes, then the final call. After a failure it may be called again,
  // and goes on from the call that failed, on the same context.
  bool run(size_t update_size = SIZE_MAX);
  // Apart from run(), so that a fault can be lifted in between.
  Outcome judge(bool succeeded) const;

 private:
  bool start();
  bool finish();
  bool run_list();
  const Buffer& output() const { return separate_output_ ? *separate_output_ : input_; }

  const Library& library_;
  const Sample& sample_;
  const Placement placement_;
  const size_t copies_;
  Buffer input_;
  std::optional<Buffer> separate_output_;
  std::vector<Bytes> tags_;
  Context context_;
  size_t done_ = 0;
};

Outcome try_sample(const Library& library, const Sample& sample, Placement placement = {});
void require_right(const Library& library, const Sample& sample, Placement placement = {});
// Prints the outcome and the library's status.
void report(const Library& library, const Outcome& outcome, const Record& more = {});

}  // namespace robustness
