// Looks for a key and its plaintext in every kind of memory.
#pragma once

#include <sys/mman.h>
#include <sys/uio.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <cstring>

#include "test/robustness/harness/cuda_memory.h"
#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/library.h"
#include "test/robustness/harness/process.h"

namespace robustness {

// Given in hex and kept inverted, so that a search never finds the searcher's own copy.
class Secret {
 public:
  explicit Secret(const char* argument) {
    const std::string hex = text_argument(argument);
    for (size_t at = 0; at < hex.size(); at += 2) {
      inverted_.push_back(uint8_t(~std::stoul(hex.substr(at, 2), nullptr, 16)));
    }
  }

  // A byte at a time, so that no register gets to hold a word of it.
  void fill(volatile uint8_t* to, size_t size) const {
    for (size_t at = 0; at < size; ++at) {
      to[at] = uint8_t(~inverted_[at % inverted_.size()]);
    }
  }

  // Whether any of its 8-byte words occurs, in a copy of memory that has been inverted too.
  bool shows_in(std::span<const uint8_t> inverted_memory) const {
    for (size_t at = 0; at < inverted_.size(); at += 8) {
      if (memmem(inverted_memory.data(), inverted_memory.size(), &inverted_[at], 8) != nullptr) {
        return true;
      }
    }
    return false;
  }

 private:
  Bytes inverted_;
};

class SecretSearch {
 public:
  const Secret key{"key"};
  const Secret plaintext{"plaintext"};

  // Words such as "key:pinned". A slot that isn't all zeros is "used".
  std::string in_slots() {
    if (stream_ == nullptr) {
      enter_primary_context();
      CUDA(cuStreamCreate, &stream_, CU_STREAM_NON_BLOCKING);
    }
    std::string found;
    for (const CudaAllocation& allocation : find_cuda_allocations()) {
      found += in_allocation(allocation);
    }
    return found;
  }

  std::string in_allocation(const CudaAllocation& allocation) {
    const bool on_device = allocation.memory == Memory::device;
    Bytes copy(allocation.size);
    if (on_device) {
      // A lost device can't be read, and the copy then stays empty.
      DRIVER(cuMemcpyAsync)
      (reinterpret_cast<CUdeviceptr>(copy.data()), allocation.address, copy.size(), stream_);
      DRIVER(cuStreamSynchronize)(stream_);
    } else {
      read_own_memory(allocation.address, copy);
    }
    const std::string place = on_device ? "device" : "pinned";
    const bool is_used = copy[0] != 0 || std::memcmp(&copy[0], &copy[1], copy.size() - 1) != 0;
    return is_used ? "used:" + place + " " + examine(copy, place) : "";
  }

  std::string in_host_memory() {
    std::string found;
    for (const Mapping& mapping : mappings()) {
      if (!mapping.is_writable || mapping.path.starts_with("/dev/nvidia")) {
        continue;
      }
      for (uintptr_t at = mapping.begin; at < mapping.end; at += window_.size()) {
        const std::span part = std::span(window_).first(std::min(window_.size(), mapping.end - at));
        if (is_touched(at, part.size()) && read_own_memory(at, part)) {
          found += examine(part, "host" + mapping.path);
        }
      }
    }
    return found;
  }

 private:
  static bool is_touched(uintptr_t address, size_t size) {
    std::array<uint8_t, kMiB / 4096> pages{};
    return mincore(reinterpret_cast<void*>(address), size, pages.data()) == 0 &&
           std::ranges::any_of(pages, [](uint8_t page) { return (page & 1) != 0; });
  }

  static bool read_own_memory(uintptr_t address, std::span<uint8_t> to) {
    const iovec target = {to.data(), to.size()};
    const iovec source = {reinterpret_cast<void*>(address), to.size()};
    return process_vm_readv(getpid(), &target, 1, &source, 1, 0) > 0;
  }

  // Leaves the copy wiped.
  std::string examine(std::span<uint8_t> copy, const std::string& place) const {
    for (size_t at = 0; at + 8 <= copy.size(); at += 8) {
      uint64_t word = 0;
      std::memcpy(&word, &copy[at], 8);
      word = ~word;
      std::memcpy(&copy[at], &word, 8);
    }
    std::string found = key.shows_in(copy) ? "key:" + place + " " : "";
    found += plaintext.shows_in(copy) ? "plaintext:" + place + " " : "";
    explicit_bzero(copy.data(), copy.size());
    return found;
  }

  Bytes window_ = Bytes(kMiB);
  CUstream stream_ = nullptr;
};

}  // namespace robustness
