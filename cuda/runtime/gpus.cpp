// The process's GPUs: which are listed, which are ready, and which gets the next launch.
#include <algorithm>
#include <list>
#include <numeric>

#include "cuda/launch/caller_stream.h"
#include "cuda/launch/key_table.h"
#include "cuda/runtime/device.h"
#include "cuda/runtime/lent_buffers.h"
#include "cuda/runtime/pointers.h"

namespace gpucrypt::gpu {
namespace {

Availability availability_of(const Device& device) {
  switch (device.state()) {
    case Device::State::ready:
      return Availability::ready;
    case Device::State::starting:
      return Availability::starting;
    case Device::State::asleep:
      return Availability::asleep;
    case Device::State::resting:
    case Device::State::unfit:
    case Device::State::lost:
      break;
  }
  return Availability::unavailable;
}

class DriverGpus final : public Gpus {
 public:
  explicit DriverGpus(Settings settings) : settings_(std::move(settings)) {}

  Availability availability() const override {
    Availability best = may_list() ? Availability::asleep : Availability::unavailable;
    for (const Device& device : devices()) {
      best = std::max(best, availability_of(device));
    }
    return best;
  }

  size_t ready_count() const override {
    return std::ranges::count_if(devices(), &Device::is_ready);
  }

  size_t pinned_bytes() const override {
    size_t bytes = 0;
    for_each_pool([&](const SlotPool& slots) { bytes += slots.pinned_bytes(); });
    return bytes;
  }

  bool is_open(int index) const override {
    const auto is_starting = [](const Device& device) {
      return device.state() == Device::State::starting;
    };
    return Permit::available() && any_matching(index, &Device::is_ready) &&
           !any_matching(index, is_starting) && !is_worth_opening(index);
  }

  bool is_worth_opening(int index) const override {
    return Permit::available() && (may_list() || any_matching(index, &Device::is_worth_starting));
  }

  void list() override {
    const Permit permit;
    if (listing_ == Listing::done) {
      return;
    }
    const std::lock_guard lock(listing_mutex_);
    if (listing_ == Listing::failed) {
      throw Absent(listing_failure_);
    }
    if (listing_ == Listing::not_tried) {
      try {
        start_driver();
        make_devices();
        listing_ = Listing::done;
      } catch (const Error& error) {
        listing_failure_ = error.what();
        listing_ = Listing::failed;
        throw;
      }
    }
  }

  std::string open(int index) override {
    const Permit permit;
    list();
    if (index != kAnyDevice) {
      find(index).start();
      return "";
    }
    std::string failures;
    for (Device& device : devices_) {
      try {
        device.start();
      } catch (const Error& error) {
        failures += (failures.empty() ? "" : "; ") + std::string(error.what());
      }
    }
    if (ready_count() == 0) {
      throw Error(failures);
    }
    return failures;
  }

  std::vector<int> candidates_for(Memory memory) override {
    const Permit permit;
    list();
    std::vector<int> indices;
    for (const Device& device : devices_) {
      indices.push_back(device.index());
    }
    if (memory == Memory::pinned) {
      std::stable_partition(indices.begin(), indices.end(), PrimaryContext::is_active);
    }
    return indices;
  }

  std::vector<int> started_by_host() override {
    std::vector<int> indices;
    if (driver_was_seen_started()) {
      const Permit permit;
      list();
      for (const Device& device : devices_) {
        if (PrimaryContext::is_active(device.index())) {
          indices.push_back(device.index());
        }
      }
    }
    return indices;
  }

  std::string describe_devices() override {
    std::string lines;
    for (const Device& device : devices()) {
      if (device.is_ready()) {
        lines += std::to_string(device.index()) + ": " + device.context().description() + "\n";
      }
    }
    return lines;
  }

  std::string driver_version() override {
    if (!driver_is_started()) {
      return "";
    }
    const Permit permit;
    return version_text(gpu::driver_version());
  }

  Location locate(const void* address) override { return locate_pointer(address); }

  Location locate_host_memory(const void* address) override { return locate_host_pointer(address); }

  Room room(const Work& work) const override { return LaunchTable::room(chunk_size_, work); }

  SlotLease acquire(int index, bool wait, bool will_stage) override {
    const Permit permit;
    return find(index).acquire(wait, will_stage);
  }

  bool wipe_idle_slots(std::chrono::milliseconds idle_for) noexcept override {
    bool secrets_remain = false;
    for_each_pool([&](SlotPool& slots) { secrets_remain |= slots.wipe_idle_slots(idle_for); });
    return secrets_remain;
  }

  void wipe_slots_of(uint64_t owner) noexcept override {
    for_each_pool([&](SlotPool& slots) { slots.wipe_slots_of(owner); });
  }

  void hash(int index, const kernels::HashBatch& batch, uint64_t stream) override {
    const Permit permit;
    enqueue_hashes(find(index).context(), batch, to_stream(stream));
  }

  void wait_for_stream(int index, uint64_t stream) override {
    const Permit permit;
    wait_for_caller(find(index).context(), to_stream(stream));
  }

  void wait_for_batches(int index, std::span<const int32_t> statuses) override {
    const Permit permit;
    find(index).batch_events().wait(statuses);
  }

  void copy(int index, std::span<const Copy> copies) override {
    const Permit permit;
    find(index).copy(copies);
  }

  void* allocate(int index, Memory memory, size_t size) override {
    const Permit permit;
    return lend_buffer(find(index).context(), memory, size);
  }

  std::unique_ptr<KeyTable> load_keys(int index, Operation operation, std::span<const uint8_t> keys,
                                      size_t key_size) override {
    const Permit permit;
    const Device& device = find(index);
    return make_key_table(device.context(), device.batch_events(), operation, keys, key_size);
  }

  void deallocate(void* address) noexcept override { take_back_buffer(address); }

 private:
  // Once it is `done`, devices_ and chunk_size_ stay as they are.
  enum class Listing : uint8_t { not_tried, done, failed };

  bool may_list() const { return listing_ == Listing::not_tried && !lost_to_fork_; }

  const std::list<Device>& devices() const {
    return listing_ == Listing::done ? devices_ : no_devices_;
  }

  template <class Test>
  bool any_matching(int index, Test test) const {
    return std::ranges::any_of(devices(), [&](const Device& device) {
      return (index == kAnyDevice || device.index() == index) && std::invoke(test, device);
    });
  }

  template <class Visit>
  void for_each_pool(Visit visit) const {
    for (const Device& device : devices()) {
      if (SlotPool* slots = device.slots()) {
        visit(*slots);
      }
    }
  }

  std::vector<int> wanted_devices() const {
    int count = 0;
    GPUCRYPT_CUDA(cuDeviceGetCount, &count);
    if (count == 0) {
      throw Absent("CUDA sees no GPU");
    }
    for (const int index : settings_.devices) {
      if (index >= count) {
        throw Error("option 'devices' names GPU " + std::to_string(index) + ", but CUDA sees " +
                    std::to_string(count) + ", counted from 0");
      }
    }
    std::vector<int> all(count);
    std::iota(all.begin(), all.end(), 0);
    return settings_.devices.empty() ? all : settings_.devices;
  }

  void make_devices() {
    const std::vector<int> wanted = wanted_devices();
    // Under a tight cap, smaller slots are better than too few to overlap.
    const size_t share = settings_.pinned_memory / wanted.size();
    constexpr size_t kTable = SlotTransport::kShortTable;
    chunk_size_ = std::min(settings_.chunk_size / 16 * 16,
                           LaunchTable::chunk_size_within(std::max(share / 4, kTable) - kTable));
    const size_t slots = share / (kTable + LaunchTable::pinned_size(chunk_size_));
    if (slots == 0) {
      throw Error("option 'pinned_memory' is too small for so many GPUs");
    }
    devices_.clear();
    for (const int index : wanted) {
      devices_.emplace_back(index, SlotPool::Limits{chunk_size_, slots}, settings_);
    }
  }

  // For kAnyDevice, the ready one with the fewest launches in flight.
  Device& find(int index) {
    if (listing_ != Listing::done) {
      throw Error("no GPU has been started");
    }
    if (index == kAnyDevice) {
      return *std::ranges::min_element(devices_, {}, [](const Device& device) {
        return device.is_ready() ? device.slots()->busy_slots() : SIZE_MAX;
      });
    }
    const auto device = std::ranges::find(devices_, index, &Device::index);
    if (device == devices_.end()) {
      const std::string name = "GPU " + std::to_string(index);
      throw Absent(settings_.devices.empty()
                       ? "there is no " + name + ": CUDA sees " + std::to_string(devices_.size()) +
                             ", counted from 0"
                       : "the memory is on " + name + ", which option 'devices' leaves out");
    }
    return *device;
  }

  const Settings settings_;
  const bool lost_to_fork_ = !Permit::available();
  std::mutex listing_mutex_;
  std::atomic<Listing> listing_{Listing::not_tried};
  std::string listing_failure_;
  std::list<Device> devices_;
  const std::list<Device> no_devices_;
  size_t chunk_size_ = 0;
};

}  // namespace

std::unique_ptr<Gpus> Gpus::create(const Settings& settings) {
  return std::make_unique<DriverGpus>(settings);
}

}  // namespace gpucrypt::gpu
