// What a CUDA program does around our calls: its own contexts, memory, queued work and captures.
#pragma once

#include <unistd.h>

#include <array>
#include <thread>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/trial.h"

namespace robustness {

inline CUdeviceptr address_of(const void* pointer) {
  return reinterpret_cast<CUdeviceptr>(pointer);
}

inline uint8_t* pointer_to(CUdeviceptr address) { return reinterpret_cast<uint8_t*>(address); }

// By the argument `context`: "primary", or the program's "own" from cuCtxCreate().
inline void enter_chosen_context() {
  if (text_argument("context", "primary") == "primary") {
    enter_primary_context();
    return;
  }
  CUcontext context = nullptr;
  CUDA(cuInit, 0);
  CUDA(cuCtxCreate_v2, &context, 0, 0);
}

inline void copy_and_wait(void* to, const void* from, size_t size) {
  CUstream stream = make_stream(CU_STREAM_NON_BLOCKING);
  CUDA(cuMemcpyAsync, address_of(to), address_of(from), size, stream);
  CUDA(cuStreamSynchronize, stream);
  CUDA(cuStreamDestroy, stream);
}

// Device memory of the current context, which is never freed.
inline uint8_t* upload(const Bytes& bytes) {
  CUdeviceptr address = 0;
  CUDA(cuMemAlloc, &address, bytes.size());
  copy_and_wait(pointer_to(address), bytes.data(), bytes.size());
  return pointer_to(address);
}

inline Bytes download(const void* on_device, size_t size) {
  Bytes bytes(size);
  copy_and_wait(bytes.data(), on_device, size);
  return bytes;
}

// Returns at once. Whoever doesn't wait for the stream is over before the copy begins.
inline void copy_late(void* to, const void* from, size_t size, CUstream stream) {
  const auto delay = [](void* /*unused*/) { usleep(150'000); };
  CUDA(cuLaunchHostFunc, stream, delay, nullptr);
  CUDA(cuMemcpyAsync, address_of(to), address_of(from), size, stream);
}

// Runs the sample in place, in device memory.
inline bool update_on_device(const Library& library, const Sample& sample, uint8_t* data,
                             CUstream stream = nullptr) {
  int device = GPUCRYPT_MEMORY_DEVICE;
  auto handle = uint64_t(address_of(stream));
  const std::array params = {OSSL_PARAM_construct_int(GPUCRYPT_CIPHER_PARAM_INPUT_MEMORY, &device),
                             OSSL_PARAM_construct_int(GPUCRYPT_CIPHER_PARAM_OUTPUT_MEMORY, &device),
                             OSSL_PARAM_construct_uint64(GPUCRYPT_CIPHER_PARAM_STREAM, &handle),
                             OSSL_PARAM_construct_end()};
  const Context context = sample.start(library);
  require(EVP_CIPHER_CTX_set_params(context.get(), params.data()) == 1, "device memory accepted");
  return update(context, data, data, sample.input.size());
}

inline Outcome judge_bytes(bool succeeded, const Bytes& actual, const Bytes& expected) {
  return {!succeeded ? "error" : actual == expected ? "right" : "wrong", take_errors()};
}

// A graph of one node, which another thread captures on a blocking stream.
class Capture {
 public:
  void begin() const {
    CUcontext context = nullptr;
    CUDA(cuCtxGetCurrent, &context);
    std::thread([&] {
      CUDA(cuCtxPushCurrent, context);
      CUDA(cuStreamBeginCapture, stream_, CU_STREAM_CAPTURE_MODE_RELAXED);
      CUDA(cuMemsetD8Async, address_of(byte_), 1, 1, stream_);
    }).join();
  }

  CUstream stream() const { return stream_; }

  // Returns whether it is intact.
  bool end() const {
    CUgraph graph = nullptr;
    size_t nodes = 0;
    if (DRIVER(cuStreamEndCapture)(stream_, &graph) != CUDA_SUCCESS) {
      return false;
    }
    CUDA(cuGraphGetNodes, graph, nullptr, &nodes);
    CUDA(cuGraphDestroy, graph);
    return nodes == 1;
  }

 private:
  CUstream stream_ = make_stream();
  uint8_t* byte_ = upload(Bytes(1));
};

}  // namespace robustness
