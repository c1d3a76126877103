// Contexts: a primary one for each device, and any that the program creates.
#include <utility>

#include "test/standin/state.h"

namespace standin {
namespace {

std::array<CUctx_st, kMaxDevices> primaries = {
    {{0, 1}, {1, 2}, {2, 3}, {3, 4}, {4, 5}, {5, 6}, {6, 7}, {7, 8}}};
std::atomic<unsigned long long> last_id{kMaxDevices};

thread_local std::array<CUcontext, 16> context_stack;
thread_local size_t context_depth = 0;
thread_local CUstreamCaptureMode capture_mode = CU_STREAM_CAPTURE_MODE_GLOBAL;

}  // namespace

CUcontext current_context() {
  return context_depth != 0 ? context_stack[context_depth - 1] : nullptr;
}

}  // namespace standin

using standin::primaries;

CUresult cuDevicePrimaryCtxRetain(CUcontext* pctx, CUdevice dev) {
  STANDIN_ENTER(enter)
  *pctx = &primaries.at(dev);
  ++(*pctx)->references;
  return CUDA_SUCCESS;
}

// Never refused, like the rest of what undoes an earlier call.
CUresult cuDevicePrimaryCtxRelease(CUdevice dev) {
  const int references = --primaries.at(dev).references;
  if (references < 0) {
    standin::misuse("a primary context was released more often than retained");
  }
  if (references == 0) {
    primaries.at(dev).id = ++standin::last_id;
  }
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxReset(CUdevice dev) {
  STANDIN_ENTER(enter)
  primaries.at(dev).id = ++standin::last_id;
  return CUDA_SUCCESS;
}

CUresult cuDevicePrimaryCtxGetState(CUdevice dev, unsigned* flags, int* active) {
  STANDIN_ENTER(enter)
  *flags = 0;
  *active = primaries.at(dev).references != 0 ? 1 : 0;
  return CUDA_SUCCESS;
}

extern "C" CUresult cuCtxCreate_v2(CUcontext* pctx, unsigned /*flags*/, CUdevice dev) {
  STANDIN_ENTER(enter)
  *pctx = new CUctx_st{dev, ++standin::last_id};
  return cuCtxPushCurrent(*pctx);
}

CUresult cuCtxGetId(CUcontext ctx, unsigned long long* ctxId) {
  STANDIN_ENTER(enter)
  *ctxId = ctx->id;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetDevice(CUdevice* device) {
  STANDIN_ENTER(enter_context)
  *device = standin::current_context()->device;
  return CUDA_SUCCESS;
}

CUresult cuCtxPushCurrent(CUcontext ctx) {
  STANDIN_ENTER(enter)
  standin::context_stack.at(standin::context_depth++) = ctx;
  return CUDA_SUCCESS;
}

// The rest only touch the thread's own state, and can't fail.
CUresult cuCtxPopCurrent(CUcontext* pctx) {
  if (standin::context_depth == 0) {
    standin::misuse("no context to pop");
  }
  if (pctx != nullptr) {
    *pctx = standin::current_context();
  }
  --standin::context_depth;
  return CUDA_SUCCESS;
}

CUresult cuCtxGetCurrent(CUcontext* pctx) {
  *pctx = standin::current_context();
  return CUDA_SUCCESS;
}

CUresult cuThreadExchangeStreamCaptureMode(CUstreamCaptureMode* mode) {
  std::swap(*mode, standin::capture_mode);
  return CUDA_SUCCESS;
}

CUresult cuModuleUnload(CUmodule /*hmod*/) { return CUDA_SUCCESS; }
