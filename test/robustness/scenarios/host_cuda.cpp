// A host program that uses CUDA itself, well or badly.
#include <openssl/err.h>

#include <atomic>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/trial.h"

namespace robustness {
namespace {

constexpr const char* kIllegalAccess = R"(.version 7.0
.target sm_75
.address_size 64
.visible .entry illegal_access() {
  .reg .u64 address;
  mov.u64 address, 8;
  st.volatile.global.u64 [address], address;
  ret;
}
)";

CUcontext current_context() {
  CUcontext context = nullptr;
  CUDA(cuCtxGetCurrent, &context);
  return context;
}

void poison_context() {
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUstream stream = make_stream();
  CUDA(cuModuleLoadData, &module, kIllegalAccess);
  CUDA(cuModuleGetFunction, &function, module, "illegal_access");
  CUDA(cuLaunchKernel, function, 1, 1, 1, 1, 1, 1, 0, stream, nullptr, nullptr);
  require(DRIVER(cuStreamSynchronize)(stream) != CUDA_SUCCESS, "the illegal access to be caught");
}

// The host does its harm `when` = "before" or "after" our first use of the GPU.
SCENARIO(harm) {
  const std::map<std::string, void (*)()> harms = {
      {"poison", poison_context},
      {"fill", [] { fill_device_memory(); }},
      {"reset", [] { CUDA(cuDevicePrimaryCtxReset, 0); }}};
  const Library automatic("auto");
  const Library required("gpu");
  const Sample sample = Sample::from_arguments();
  enter_primary_context();
  if (text_argument("when") == "after") {
    require_right(required, Sample("AES-128-ECB", true, 16));
  }
  harms.at(text_argument("harm"))();
  automatic.start_gpus();
  for (const Library* library : {&automatic, &required}) {
    report(*library, try_sample(*library, sample, {Memory::ordinary, true}));
  }
}

// `context` is the one that the host has current: "none", "primary" or its "own".
SCENARIO(host_state) {
  const std::string kind = text_argument("context");
  CUDA(cuInit, 0);
  CUcontext context = kind == "primary" ? enter_primary_context() : nullptr;
  if (kind == "own") {
    int devices = 0;
    CUDA(cuDeviceGetCount, &devices);
    CUDA(cuCtxCreate_v2, &context, 0, devices - 1);
  }
  CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_THREAD_LOCAL;
  CUDA(cuThreadExchangeStreamCaptureMode, &mode);

  const Library library("gpu");
  const Sample sample = Sample::from_arguments();
  for (const Memory memory : {Memory::ordinary, Memory::pinned, Memory::device}) {
    Trial trial(library, sample, {memory});
    ERR_raise(ERR_LIB_USER, 1);
    const bool succeeded = trial.run();
    require(ERR_get_error() == ERR_PACK(ERR_LIB_USER, 0, 1), "the host's error still queued");
    report(library, trial.judge(succeeded));
    require(current_context() == context, "the same current context");
  }

  CUDA(cuThreadExchangeStreamCaptureMode, &mode);
  require(mode == CU_STREAM_CAPTURE_MODE_THREAD_LOCAL, "the same capture mode");
  if (context != nullptr) {
    CUDA(cuStreamSynchronize, make_stream());
    CUDA(cuCtxPopCurrent, &context);
    require(current_context() == nullptr, "nothing of ours on the context stack");
  }
}

// The host's stream stays busy until our update is over, so waiting for it would never end.
SCENARIO(busy_stream) {
  static std::atomic<bool> is_over{false};
  enter_primary_context();
  CUstream stream = make_stream();
  const Library library("gpu");
  const Sample sample = Sample::from_arguments();
  require_right(library, sample);

  const auto block = [](void* /*unused*/) {
    await("an update that doesn't wait for the host's stream", [] { return is_over.load(); });
  };
  CUDA(cuLaunchHostFunc, stream, block, nullptr);
  report(library, try_sample(library, sample));
  require(DRIVER(cuStreamQuery)(stream) == CUDA_ERROR_NOT_READY, "the stream still busy");
  is_over = true;
  CUDA(cuStreamSynchronize, stream);
}

// Allocating or waiting during a capture in the global mode would ruin it.
SCENARIO(graph_capture) {
  enter_primary_context();
  CUstream stream = make_stream();
  CUdeviceptr memory = 0;
  CUDA(cuMemAlloc, &memory, kKiB);
  const Library library("gpu");
  const Sample sample = Sample::from_arguments();

  CUDA(cuStreamBeginCapture, stream, CU_STREAM_CAPTURE_MODE_GLOBAL);
  CUDA(cuMemsetD8Async, memory, 1, kKiB, stream);
  const Outcome outcome = try_sample(library, sample);
  CUgraph graph = nullptr;
  size_t nodes = 0;
  CUDA(cuStreamEndCapture, stream, &graph);
  CUDA(cuGraphGetNodes, graph, nullptr, &nodes);
  report(library, outcome, Record().add("nodes", int64_t(nodes)));
}

}  // namespace
}  // namespace robustness
