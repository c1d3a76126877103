#include "cuda/launch/caller_stream.h"

namespace gpucrypt::gpu {
namespace {

// These handles name no stream of their own, but one of whichever context is current.
bool is_default(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

// Waiting for a stream that is part of a graph capture would ruin the capture.
void wait_in_current_context(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  const CUresult result = driver().cuStreamIsCapturing(stream, &status);
  // The legacy stream is out of use while any blocking stream is being captured.
  if (result == CUDA_ERROR_STREAM_CAPTURE_IMPLICIT) {
    wait_for_current_context();
    return;
  }
  check(result, "cuStreamIsCapturing");
  if (status != CU_STREAM_CAPTURE_STATUS_NONE) {
    throw std::invalid_argument(
        "the stream is being captured into a graph, which can hold a batch but no call that waits");
  }
  GPUCRYPT_CUDA(cuStreamSynchronize, stream);
}

}  // namespace

// A default stream means that of the caller's current context. It also means that of the GPU with
// the data, as it does to array libraries, whose current device may be another.
void wait_for_caller(const Context& context, CUstream stream) {
  if (CUcontext callers = current_context();
      is_default(stream) && callers != nullptr && callers != context.handle()) {
    const CurrentContext scope(callers);
    wait_in_current_context(stream);
  }
  const Context::Scope scope(context);
  wait_in_current_context(stream);
}

}  // namespace gpucrypt::gpu
