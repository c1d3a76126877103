// Library contexts with gpucrypt or with stock OpenSSL, and buffers of each kind of memory.
#pragma once

#include <gpucrypt.h>
#include <openssl/evp.h>

#include <map>
#include <memory>
#include <span>
#include <vector>

#include "test/robustness/harness/scenario.h"

namespace robustness {

using Bytes = std::vector<uint8_t>;

std::string module_path();
// Empties this thread's error queue.
std::string take_errors();

class Library {
 public:
  // Null leaves the back end to the environment. No other thread may be reading that meanwhile.
  explicit Library(const char* backend = nullptr);
  // Null if the provider fails to load.
  static std::unique_ptr<Library> try_load();
  static const Library& stock();
  ~Library();
  Library(const Library&) = delete;
  Library& operator=(const Library&) = delete;

  // All were fetched beforehand, since a fetch takes OpenSSL's locks, which a fork may leave held.
  const EVP_CIPHER* cipher(const std::string& name) const { return ciphers_.at(name); }
  static std::span<const char* const> cipher_names();

  int64_t counter(const char* name) const;
  std::string text(const char* name) const;
  const gpucrypt_allocator& allocator() const;
  // A table of functions from a provider parameter.
  template <class Table>
  const Table& table(const char* name) const {
    void* pointer = nullptr;
    get(OSSL_PARAM_construct_octet_ptr(name, &pointer, 0));
    return *static_cast<const Table*>(pointer);
  }
  // The counters, and the GPU's state with its reason.
  Record status() const;
  // Returns whether any is usable.
  bool start_gpus() const { return !text(GPUCRYPT_PARAM_DEVICES).empty(); }

 private:
  struct Unloaded {};
  explicit Library(Unloaded /*tag*/) {}
  bool load(const std::string& provider);
  void get(OSSL_PARAM param) const;

  OSSL_LIB_CTX* library_ = OSSL_LIB_CTX_new();
  OSSL_PROVIDER* provider_ = nullptr;
  std::map<std::string, EVP_CIPHER*> ciphers_;
};

enum class Memory : uint8_t { ordinary, pinned, device };

class Buffer {
 public:
  Buffer(const Library& library, Memory memory, size_t size);
  ~Buffer();
  Buffer(const Buffer&) = delete;
  Buffer& operator=(const Buffer&) = delete;

  uint8_t* data() const { return data_; }
  void write(const Bytes& bytes, size_t at) const;
  bool holds(const Bytes& bytes, size_t at) const;

 private:
  const gpucrypt_allocator& allocator_;
  Memory memory_;
  uint8_t* data_ = nullptr;
};

}  // namespace robustness
