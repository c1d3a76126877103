// Which GPUs start, when they are tried again, and what our threads do meanwhile.
#include <cstdlib>

#include "test/robustness/harness/caller.h"
#include "test/robustness/harness/process.h"

namespace robustness {
namespace {

void work_until(const char* what, const Library& library, const Sample& sample,
                const std::function<bool()>& condition) {
  await(what, [&] {
    require_right(library, sample);
    return condition();
  });
}

void work_until_the_gpu_helps(const Library& library, const Sample& sample) {
  work_until("the GPU to take part", library, sample,
             [&] { return library.counter(GPUCRYPT_PARAM_GPU_BYTES) != 0; });
}

void work_until_waking(const Library& library, const Sample& sample) {
  work_until("the GPU to wake", library, sample,
             [&] { return library.text(GPUCRYPT_PARAM_GPU_STATE) != "asleep"; });
}

// `then` is the back end that meets the emptied device.
SCENARIO(full_and_then_emptied) {
  enter_primary_context();
  const Library automatic("auto");
  const Library required("gpu");
  const Sample sample = Sample::from_arguments();
  const std::vector<CUdeviceptr> allocations = fill_device_memory();
  report(required, try_sample(required, sample));

  for (const CUdeviceptr allocation : allocations) {
    CUDA(cuMemFree, allocation);
  }
  const Library& library = text_argument("then") == "auto" ? automatic : required;
  if (&library == &automatic) {
    work_until_the_gpu_helps(library, sample);
  }
  report(library, try_sample(library, sample));
}

// The option `devices` leaves out GPU 0.
SCENARIO(pointer_on_an_excluded_gpu) {
  const Library library("auto");
  const Sample sample = Sample::from_arguments();
  enter_primary_context();
  report(library, judge_bytes(update_on_device(library, sample, upload(sample.input)), {}, {}));
  work_until_the_gpu_helps(library, sample);
  report(library, try_sample(library, sample));
}

SCENARIO(one_of_many_gpus) {
  const Library library("auto");
  const gpucrypt_allocator& allocator = library.allocator();
  const auto& on = library.table<gpucrypt_device_allocator>(GPUCRYPT_PARAM_DEVICE_ALLOCATOR);
  const Sample sample = Sample::from_arguments();
  const size_t size = sample.input.size();
  const int device = int(number_argument("device"));

  auto* pinned = static_cast<uint8_t*>(on.allocate_pinned(&allocator, device, size));
  auto* data = static_cast<uint8_t*>(on.allocate_device(&allocator, device, size));
  const bool succeeded = pinned != nullptr && data != nullptr &&
                         allocator.copy(&allocator, data, sample.input.data(), size) == 1 &&
                         update_on_device(library, sample, data) &&
                         allocator.copy(&allocator, pinned, data, size) == 1;
  const Outcome outcome =
      judge_bytes(succeeded, succeeded ? Bytes(pinned, pinned + size) : Bytes(), sample.output);
  allocator.release(&allocator, data);
  allocator.release(&allocator, pinned);
  report(library, outcome, Record().add("active", active_gpus()));
}

SCENARIO(contexts_after_a_message) {
  const Library library("gpu");
  const Outcome outcome =
      try_sample(library, Sample::from_arguments(), Placement::from_arguments());
  report(library, outcome, Record().add("active", active_gpus()));
}

// The stand-in holds the self-test's kernels, so the start can't end before the thread does.
SCENARIO(the_waking_thread_ends) {
  const Library library("auto");
  const Sample sample = Sample::from_arguments();
  enter_primary_context();
  DRIVER(standin_hold_launches)(true);
  const auto begun = std::chrono::steady_clock::now();
  std::thread([&] { work_until_waking(library, sample); }).join();
  // An exit would have given up after ten seconds.
  require(std::chrono::steady_clock::now() - begun < std::chrono::seconds(9), "no wait for CUDA");
  library.status().print();
  DRIVER(standin_hold_launches)(false);
}

SCENARIO(the_waking_thread_exits) {
  const Library library("auto");
  const Sample sample = Sample::from_arguments();
  std::thread([&] {
    work_until_waking(library, sample);
    std::this_thread::sleep_for(std::chrono::milliseconds(50));  // for cuInit() to begin
    library.status().print();
    std::exit(0);
  }).join();
}

SCENARIO(idle_after_the_gpu) {
  const Library library("auto");
  const Sample sample = Sample::from_arguments();
  enter_primary_context();
  work_until_the_gpu_helps(library, sample);
  for (int round = 0; round < 2; ++round) {
    work_until("a thread for wiping", library, sample,
               [] { return !threads_named("gpucrypt-wipe").empty(); });
    await("our threads to end", [] { return threads_named("gpucrypt").empty(); });
  }
  library.status().print();
}

}  // namespace
}  // namespace robustness
