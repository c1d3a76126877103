// All of cuda/ in a build with GPUCRYPT_CUDA=OFF: a process that never has a GPU.
#include "cuda/gpu.h"

namespace gpucrypt::gpu {
namespace {

constexpr const char* kReason = "this gpucrypt was built with GPUCRYPT_CUDA=OFF";

[[noreturn]] void refuse() { throw Absent(kReason); }

class NoGpus final : public Gpus {
 public:
  Availability availability() const override { return Availability::unavailable; }
  size_t ready_count() const override { return 0; }
  size_t pinned_bytes() const override { return 0; }
  bool is_open(int /*device*/) const override { return false; }
  bool is_worth_opening(int /*device*/) const override { return false; }

  void list() override { refuse(); }
  std::string open(int /*device*/) override { refuse(); }
  std::vector<int> candidates_for(Memory /*memory*/) override { refuse(); }
  std::vector<int> started_by_host() override { return {}; }
  std::string describe_devices() override { return {}; }
  std::string driver_version() override { return {}; }

  Location locate(const void* /*address*/) override { return {.end = UINTPTR_MAX}; }
  Location locate_host_memory(const void* address) override { return locate(address); }

  Room room(const Work& /*work*/) const override { refuse(); }
  SlotLease acquire(int /*device*/, bool /*wait*/, bool /*will_stage*/) override { refuse(); }
  bool wipe_idle_slots(std::chrono::milliseconds /*idle_for*/) noexcept override { return false; }
  void wipe_slots_of(uint64_t /*owner*/) noexcept override {}

  void hash(int /*device*/, const kernels::HashBatch& /*batch*/, uint64_t /*stream*/) override {
    refuse();
  }
  void wait_for_stream(int /*device*/, uint64_t /*stream*/) override { refuse(); }
  void wait_for_batches(int /*device*/, std::span<const int32_t> /*statuses*/) override {
    refuse();
  }
  void copy(int /*device*/, std::span<const Copy> /*copies*/) override { refuse(); }
  void* allocate(int /*device*/, Memory /*memory*/, size_t /*size*/) override { refuse(); }
  std::unique_ptr<KeyTable> load_keys(int /*device*/, Operation /*operation*/,
                                      std::span<const uint8_t> /*keys*/,
                                      size_t /*key_size*/) override {
    refuse();
  }
  void deallocate(void* /*buffer*/) noexcept override {}
};

}  // namespace

std::unique_ptr<Gpus> Gpus::create(const Settings& /*settings*/) {
  return std::make_unique<NoGpus>();
}

void note_fork() noexcept {}

const char* obstacle() noexcept { return kReason; }

}  // namespace gpucrypt::gpu
