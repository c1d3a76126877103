// A host program with work queued on its streams, or a graph half captured.
#include "test/robustness/harness/caller.h"

namespace robustness {
namespace {

// Queues work and then runs the step, during a capture if the argument `capture` is 1.
void maybe_during_capture(const std::function<void()>& queue, const std::function<void()>& step) {
  if (number_argument("capture") == 0) {
    queue();
    step();
    return;
  }
  const Capture capture;
  queue();
  capture.begin();
  step();
  require(capture.end(), "the capture intact");
}

SCENARIO(release_with_work_queued) {
  enter_chosen_context();
  const Library library("gpu");
  const Bytes contents = pattern(64 * kKiB, 1);
  std::optional<Buffer> buffer(std::in_place, library, Placement::from_arguments().memory,
                               contents.size());
  buffer->write(contents, 0);
  uint8_t* target = upload(Bytes(contents.size(), 0xff));
  CUstream stream = make_stream(CU_STREAM_NON_BLOCKING);

  maybe_during_capture([&] { copy_late(target, buffer->data(), contents.size(), stream); },
                       [&] { buffer.reset(); });
  CUDA(cuStreamSynchronize, stream);
  report(library, judge_bytes(true, download(target, contents.size()), contents));
}

SCENARIO(input_queued_on_stream_0) {
  enter_chosen_context();
  const Library library("gpu");
  const Sample sample = Sample::from_arguments();
  const uint8_t* origin = upload(sample.input);
  uint8_t* data = upload(Bytes(sample.input.size()));
  require(library.start_gpus(), "a GPU");

  bool succeeded = false;
  maybe_during_capture([&] { copy_late(data, origin, sample.input.size(), nullptr); },
                       [&] { succeeded = update_on_device(library, sample, data); });
  CUDA(cuStreamSynchronize, nullptr);
  report(library, judge_bytes(succeeded, download(data, sample.input.size()), sample.output));
}

SCENARIO(update_on_a_captured_stream) {
  enter_primary_context();
  const Library library("gpu");
  const Sample sample = Sample::from_arguments();
  uint8_t* data = upload(sample.input);

  const Capture capture;
  capture.begin();
  const bool succeeded = update_on_device(library, sample, data, capture.stream());
  require(capture.end(), "the capture intact");
  report(library, judge_bytes(succeeded, download(data, sample.input.size()), sample.output));
}

}  // namespace
}  // namespace robustness
