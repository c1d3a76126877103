// What the checks of the CPU back ends share.
#pragma once

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <vector>

#include "ciphers/catalog.h"
#include "provider/cpu/implementations.h"

namespace gpucrypt::cpu {

using Bytes = std::vector<uint8_t>;

// One back end, for one cipher and direction.
struct Subject {
  CipherSpec cipher;
  Operation operation;
  Backend backend;

  void require(bool holds, const char* what, size_t size) const {
    if (!holds) {
      std::fprintf(stderr, "%s, %s %zu bytes: expected %s\n", cipher.name,
                   operation.encrypt ? "encrypting" : "decrypting", size, what);
      std::exit(1);
    }
  }
};

class Keyed {
 public:
  Keyed(const Subject& subject, const uint8_t* key) : backend_(subject.backend) {
    backend_.set_key(schedule, subject.operation, key, subject.cipher.key_size);
  }
  Keyed(const Keyed&) = delete;
  Keyed& operator=(const Keyed&) = delete;
  ~Keyed() { backend_.clear_key(schedule); }

  Schedule schedule;

 private:
  Backend backend_;
};

inline Bytes random_bytes(size_t size) {
  static std::mt19937 random(1);
  Bytes bytes(size);
  for (uint8_t& byte : bytes) {
    byte = uint8_t(random());
  }
  return bytes;
}

void check_bytes(const Subject& subject);
void check_leftovers(const Subject& subject);
void check_without_memory(const Subject& subject);
// `with_tables` adds the calls that scalar DES serves, which is not constant-time.
void track_secrets(const Subject& subject, bool with_tables);

}  // namespace gpucrypt::cpu
