// Streams: each is a queue and a thread.
#include <condition_variable>
#include <deque>
#include <mutex>
#include <set>
#include <thread>

#include "test/standin/state.h"

struct CUstream_st {
  CUcontext context = nullptr;
  unsigned long long context_id = 0;
  std::mutex mutex;
  std::condition_variable changed;
  std::deque<std::function<void()>> queue;  // the front stays while it runs
  bool closing = false;
  std::thread thread;
};

namespace standin {
namespace {

std::mutex streams_mutex;
auto& streams = *new std::set<CUstream>;

// The default streams do their work at once.
bool is_default(CUstream stream) { return reinterpret_cast<uintptr_t>(stream) <= 2; }

CUresult check_handle(CUstream stream) {
  const std::lock_guard lock(streams_mutex);
  if (is_default(stream)) {
    return CUDA_SUCCESS;
  }
  if (!streams.contains(stream)) {
    return CUDA_ERROR_INVALID_HANDLE;
  }
  if (stream->context_id != stream->context->id) {
    misuse("a stream was used after its context had been reset");
  }
  return CUDA_SUCCESS;
}

void serve(CUstream stream) {
  pthread_setname_np(pthread_self(), "standin-stream");
  std::unique_lock lock(stream->mutex);
  for (;;) {
    stream->changed.wait(lock, [&] { return stream->closing || !stream->queue.empty(); });
    if (stream->queue.empty()) {
      return;
    }
    const std::function<void()>& work = stream->queue.front();
    lock.unlock();
    if (!stream->context->lost) {
      work();
    }
    lock.lock();
    stream->queue.pop_front();
    stream->changed.notify_all();
  }
}

}  // namespace

void enqueue(CUstream stream, std::function<void()> work) {
  if (is_default(stream)) {
    work();
    return;
  }
  if (check_handle(stream) != CUDA_SUCCESS || stream->context != current_context()) {
    misuse("the stream doesn't belong to the current context");
  }
  const std::lock_guard lock(stream->mutex);
  stream->queue.push_back(std::move(work));
  stream->changed.notify_all();
}

void drain(CUstream stream) {
  if (!is_default(stream)) {
    std::unique_lock lock(stream->mutex);
    stream->changed.wait(lock, [&] { return stream->queue.empty(); });
  }
}

}  // namespace standin

CUresult cuStreamCreate(CUstream* phStream, unsigned /*Flags*/) {
  STANDIN_ENTER(enter_context)
  auto* stream = new CUstream_st;
  stream->context = standin::current_context();
  stream->context_id = stream->context->id;
  sigset_t callers_mask;
  pthread_sigmask(SIG_SETMASK, &standin::signal_mask, &callers_mask);
  stream->thread = std::thread(standin::serve, stream);
  pthread_sigmask(SIG_SETMASK, &callers_mask, nullptr);
  const std::lock_guard lock(standin::streams_mutex);
  standin::streams.insert(stream);
  *phStream = stream;
  return CUDA_SUCCESS;
}

CUresult cuStreamDestroy(CUstream hStream) {
  STANDIN_ENTER(enter_context) {
    const std::scoped_lock lock(standin::streams_mutex, hStream->mutex);
    standin::streams.erase(hStream);
    hStream->closing = true;
    hStream->changed.notify_all();
  }
  hStream->thread.join();
  delete hStream;
  return CUDA_SUCCESS;
}

// When this reports an error, the stream's work has stopped.
CUresult cuStreamSynchronize(CUstream hStream) {
  if (const CUresult result = standin::check_handle(hStream); result != CUDA_SUCCESS) {
    return result;
  }
  standin::drain(hStream);
  return standin::enter_context(__func__);
}

CUresult cuStreamQuery(CUstream hStream) {
  STANDIN_ENTER(enter_context)
  const std::lock_guard lock(hStream->mutex);
  if (!hStream->queue.empty()) {
    return CUDA_ERROR_NOT_READY;
  }
  return hStream->context->lost ? CUDA_ERROR_LAUNCH_FAILED : CUDA_SUCCESS;
}

CUresult cuLaunchHostFunc(CUstream hStream, CUhostFn fn, void* userData) {
  STANDIN_ENTER(enter_context)
  standin::enqueue(hStream, [=] { fn(userData); });
  return CUDA_SUCCESS;
}
