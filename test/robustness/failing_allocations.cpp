// Fails each allocation of the module in turn: heap, mappings and threads, and libcrypto's too.
#include <dlfcn.h>
#include <link.h>
#include <openssl/crypto.h>
#include <sys/mman.h>

#include <algorithm>
#include <array>
#include <atomic>
#include <cerrno>
#include <chrono>
#include <cstdlib>
#include <cstring>
#include <thread>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/sweep.h"

// A sanitizer maps memory as it starts, when instrumented code can't run yet.
#define UNINSTRUMENTED __attribute__((no_sanitize("address", "thread", "undefined")))

namespace robustness {
namespace {

uintptr_t module_begin = 0;
uintptr_t module_end = 0;
std::atomic<int64_t> countdown{0};
std::atomic<const char*> refused{""};
std::atomic<bool> includes_libcrypto{false};
// A slow refusal lets the other threads get ahead of the one that it strikes.
std::chrono::milliseconds refusal_time{0};

// The GPU's self-test allocates thousands of times, so a sweep may count only every nth from the
// heap.
uint64_t heap_stride = 1;
std::atomic<uint64_t> heap_allocations{0};

bool is_passed_over(const char* kind) {
  return std::strcmp(kind, "heap") == 0 && heap_allocations++ % heap_stride != 0;
}

bool is_next(const char* kind) {
  if (countdown <= 0 || is_passed_over(kind) || --countdown != 0) {
    return false;
  }
  refused = kind;
  std::this_thread::sleep_for(refusal_time);
  return true;
}

// The test, the stand-in device and the C library get all that they ask for.
UNINSTRUMENTED bool should_refuse(const char* kind, const void* caller) {
  const auto address = reinterpret_cast<uintptr_t>(caller);
  return address >= module_begin && address < module_end && is_next(kind);
}

void locate_module() {
  require(dlopen(module_path().c_str(), RTLD_NOW) != nullptr, "the module");
  for (const Mapping& mapping : mappings()) {
    if (mapping.path == module_path()) {
      module_begin = module_begin != 0 ? module_begin : mapping.begin;
      module_end = mapping.end;
    }
  }
}

void replace_libcrypto_allocator() {
  const auto allocate = [](size_t size, const char* /*file*/, int /*line*/) {
    return includes_libcrypto && is_next("libcrypto") ? nullptr : std::malloc(size);
  };
  require(CRYPTO_set_mem_functions(allocate, nullptr, nullptr) == 1, "libcrypto's allocator");
}

std::string lift() {
  countdown = 0;
  return refused.load();
}

SCENARIO(loading) {
  locate_module();
  const Sample sample = Sample::from_arguments();
  sweep([&](uint64_t nth) {
    countdown = int64_t(nth);
    const std::unique_ptr<Library> library = Library::try_load();
    const std::string fault = lift();
    const Outcome outcome =
        library ? try_sample(*library, sample) : Outcome{"error", take_errors()};
    outcome.record()
        .add("fault", fault)
        .add("afterwards", try_sample(Library(), sample).verdict)
        .print();
    return !fault.empty();
  });
}

// The context's first key fails, and would have turned it round. Then a list brings its own key.
SCENARIO(keying) {
  locate_module();
  const Library library;
  const Sample sample = Sample::from_arguments();
  const int encrypt = sample.encrypt ? 1 : 0;
  const Context context =
      start_context(library.cipher(sample.cipher), nullptr, nullptr, !sample.encrypt);
  countdown = 1;
  require(EVP_CipherInit_ex2(context.get(), nullptr, sample.key.data(), sample.iv.data(), encrypt,
                             nullptr) == 0,
          "the key to fail");
  const std::string error = take_errors();
  require(EVP_CipherInit_ex2(context.get(), nullptr, nullptr, nullptr, encrypt, nullptr) == 1,
          "a direction with no key");

  std::vector<Bytes> texts(8, sample.input);
  std::vector<gpucrypt_message> messages(texts.size());
  std::ranges::transform(texts, messages.begin(), [&](Bytes& text) {
    return gpucrypt_message{text.data(), text.data(), text.size(), sample.iv.data(), {}, 0, {}, 0};
  });
  const std::vector<uint32_t> key_indices(texts.size());
  gpucrypt_keyed_message_list list = {{messages.data(), messages.size(), sample.iv.size(), 0},
                                      sample.key.data(),
                                      1,
                                      key_indices.data(),
                                      GPUCRYPT_MEMORY_HOST};
  const std::array<OSSL_PARAM, 2> params = {
      {OSSL_PARAM_octet_string(GPUCRYPT_CIPHER_PARAM_MESSAGES, &list, sizeof(list)), {}}};
  require(EVP_CIPHER_CTX_set_params(context.get(), params.data()) == 1, "the list to run");
  Record().add("error", error).add("right", std::ranges::count(texts, sample.output)).print();
}

// `phase` is "start" to include the GPU's, "wake" for its start in the background, or "work".
SCENARIO(working) {
  replace_libcrypto_allocator();
  locate_module();
  const Library library;
  const Sample sample = Sample::from_arguments();
  const bool is_started = text_argument("phase") == "work";
  refusal_time = std::chrono::milliseconds(number_argument("refusal_ms", "0"));
  heap_stride = number_argument("heap_stride", "1");
  take_errors();  // The queue is made on first use, and must be there to take the failure.
  includes_libcrypto = true;
  sweep([&](uint64_t nth) {
    if (is_started) {
      library.start_gpus();
    } else if (text_argument("phase") == "wake") {
      CUcontext context = nullptr;
      require(DRIVER(cuInit)(0) == CUDA_SUCCESS &&
                  DRIVER(cuDevicePrimaryCtxRetain)(&context, 0) == CUDA_SUCCESS,
              "CUDA to start");
    }
    return report_with_fault(
        library, sample, [&] { countdown = int64_t(nth); }, lift);
  });
}

}  // namespace
}  // namespace robustness

#define REFUSED(kind) robustness::should_refuse(kind, __builtin_return_address(0))
#define NEXT(function) reinterpret_cast<decltype(&(function))>(dlsym(RTLD_NEXT, #function))

// NOLINTBEGIN(readability-inconsistent-declaration-parameter-name): the C library's are reserved.
UNINSTRUMENTED void* mmap(void* address, size_t size, int protection, int flags, int file,
                          off_t offset) noexcept {
  if (REFUSED("mapping")) {
    errno = ENOMEM;
    return MAP_FAILED;
  }
  return NEXT(mmap)(address, size, protection, flags, file, offset);
}

UNINSTRUMENTED int pthread_create(pthread_t* thread, const pthread_attr_t* attributes,
                                  void* (*body)(void*), void* argument) noexcept {
  return REFUSED("thread") ? EAGAIN : NEXT(pthread_create)(thread, attributes, body, argument);
}

#if ROBUSTNESS_SANITIZED
// Here the module shares the C++ library, and the sanitizer has malloc().
void* operator new(size_t size) {
  void* memory = REFUSED("heap") ? nullptr : std::malloc(size);
  return memory != nullptr ? memory : throw std::bad_alloc();
}
void operator delete(void* memory) noexcept { std::free(memory); }
void operator delete(void* memory, size_t /*size*/) noexcept { std::free(memory); }
#else
extern "C" void* __libc_malloc(size_t size);
extern "C" void* __libc_memalign(size_t alignment, size_t size);

void* malloc(size_t size) noexcept { return REFUSED("heap") ? nullptr : __libc_malloc(size); }

void* aligned_alloc(size_t alignment, size_t size) noexcept {
  return REFUSED("heap") ? nullptr : __libc_memalign(alignment, size);
}
#endif
// NOLINTEND(readability-inconsistent-declaration-parameter-name)
