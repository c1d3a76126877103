// What a CUDA program does: many messages at once, under many keys, in the GPU's memory.
#include "bench/native/suites/suite.h"

namespace gpucrypt::cli::bench {
namespace {

constexpr Effort kEffort{.seconds = 0.1};

Workload gcm_messages(Call call, std::size_t messages, std::size_t size) {
  return {.cipher = &find_cipher("AES-256-GCM"),
          .size = size,
          .memory = Memory::kDevice,
          .call = call,
          .messages = messages};
}

}  // namespace

void run_device(Suite& suite) {
  suite.begin(Layout::kBars,
              "One calling thread. Device rows have no transfers, and time the whole call. Stock "
              "runs on one core in ordinary memory.");
  for (const Direction direction : {Direction::kEncrypt, Direction::kDecrypt}) {
    Workload work = gcm_messages(Call::kUpdate, 1, kGiB);
    work.direction = direction;
    suite.run(work, {"stock", "auto"}, kEffort);
  }
  suite.run(gcm_messages(Call::kMessageList, 65536, 4 * kKiB), {"stock", "auto"}, kEffort);
  Workload many_keys = gcm_messages(Call::kMessageList, 16384, 64 * kKiB);
  many_keys.keys = 4096;
  suite.run(many_keys, {"stock", "one key", "auto"}, kEffort, {{{"one key"}, 0.8}});
  for (const char* cipher : {"AES-256-CTR", "AES-256-GCM"}) {
    suite.run({.cipher = &find_cipher(cipher),
               .size = 16 * kMiB,
               .memory = Memory::kPinned,
               .call = Call::kOneShot},
              {"stock", "one context", "auto"}, kEffort, {{{"one context"}, 0.95}});
  }
}

}  // namespace gpucrypt::cli::bench
