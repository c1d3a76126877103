// The process's GPUs: which are listed, which are ready, and which gets the next launch.
#include <algorithm>
#include <deque>
#include <map>
#include <numeric>

#include "cuda/runtime/device.h"

namespace gpucrypt::gpu {
namespace {

// CUDA reserves addresses in units of 2 MiB, so none of its memory shares one with ours.
Location ordinary_at(const void* address) {
  constexpr uintptr_t kUnit = uintptr_t{2} << 20;
  const uintptr_t unit = reinterpret_cast<uintptr_t>(address) / kUnit * kUnit;
  return {Memory::ordinary, kAnyDevice, unit, unit + kUnit};
}

// A thread's latest input and output, if they were ordinary memory. Asking the driver takes a lock
// that all threads share.
class RecentOrdinary {
 public:
  bool holds(const void* address) const {
    return std::ranges::any_of(entries_, [&](const Entry& entry) {
      return entry.address == address && Clock::now() < entry.expiry;
    });
  }

  void add(const void* address) {
    entries_ = {{{address, Clock::now() + std::chrono::milliseconds(2)}, entries_.front()}};
  }

 private:
  using Clock = std::chrono::steady_clock;
  struct Entry {
    const void* address = nullptr;
    Clock::time_point expiry;
  };

  std::array<Entry, 2> entries_{};
};

constinit thread_local RecentOrdinary recent_ordinary;

class DriverGpus final : public Gpus {
 public:
  explicit DriverGpus(Settings settings) : settings_(std::move(settings)) {}

  void list() override {
    const Permit permit;
    if (!listed_) {
      const std::lock_guard lock(opening_);
      list_devices();
    }
  }

  std::string open(int index) override {
    const Permit permit;
    const std::lock_guard lock(opening_);
    list_devices();
    if (index != kAnyDevice) {
      find(index).open();
      return "";
    }
    std::string failures;
    for (Device& device : devices_) {
      try {
        device.open();
      } catch (const Error& error) {
        failures += (failures.empty() ? "" : "; ") + std::string(error.what());
      }
    }
    opened_all_ = true;
    if (ready_count() == 0) {
      throw Error(failures);
    }
    return failures;
  }

  bool is_open(int index) const override {
    const auto matches = [&](const Device& device) {
      return device.is_ready() &&
             (index == kAnyDevice ? opened_all_.load() : device.index() == index);
    };
    return listed_ && Permit::available() && std::ranges::any_of(devices_, matches);
  }

  std::vector<int> started_by_host() override {
    std::vector<int> started;
    if (!driver_is_started()) {
      return started;
    }
    const Permit permit;
    for (const int index : wanted_devices()) {
      CUdevice device = 0;
      unsigned flags = 0;
      int active = 0;
      GPUCRYPT_CUDA(cuDeviceGet, &device, index);
      GPUCRYPT_CUDA(cuDevicePrimaryCtxGetState, device, &flags, &active);
      if (active != 0) {
        started.push_back(index);
      }
    }
    return started;
  }

  size_t ready_count() const override {
    return listed_ ? std::ranges::count_if(devices_, &Device::is_ready) : 0;
  }

  std::string describe_devices() override {
    std::string lines;
    for_each_device([&](const Device& device) {
      if (device.is_ready()) {
        lines += std::to_string(device.index()) + ": " + device.context().description() + "\n";
      }
    });
    return lines;
  }

  std::string driver_version() override {
    if (!driver_is_started()) {
      return "";
    }
    const Permit permit;
    int version = 0;
    GPUCRYPT_CUDA(cuDriverGetVersion, &version);
    return std::to_string(version / 1000) + "." + std::to_string(version % 1000 / 10);
  }

  Location locate(const void* address) override {
    if (!driver_is_started()) {
      return ordinary_at(address);
    }
    const Permit permit;
    unsigned type = 0;
    unsigned managed = 0;
    int device = 0;
    CUdeviceptr start = 0;
    size_t size = 0;
    std::array attributes = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_IS_MANAGED,
                             CU_POINTER_ATTRIBUTE_DEVICE_ORDINAL,
                             CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                             CU_POINTER_ATTRIBUTE_RANGE_SIZE};
    std::array<void*, attributes.size()> values = {&type, &managed, &device, &start, &size};
    GPUCRYPT_CUDA(cuPointerGetAttributes, attributes.size(), attributes.data(), values.data(),
                  device_address(address));
    if (type == CU_MEMORYTYPE_HOST && managed == 0) {
      return {Memory::pinned, kAnyDevice, start, start + size};
    }
    if (type == CU_MEMORYTYPE_DEVICE || managed != 0) {
      return {managed != 0 ? Memory::managed : Memory::device, device, start, start + size};
    }
    return ordinary_at(address);
  }

  Location locate_host_memory(const void* address) override {
    if (recent_ordinary.holds(address)) {
      return ordinary_at(address);
    }
    const Location location = locate(address);
    if (location.memory == Memory::ordinary) {
      recent_ordinary.add(address);
    }
    return location;
  }

  Room room(const Work& work) const override { return Pipeline::room(chunk_size_, work); }

  SlotLease acquire(int index, bool wait) override { return find(index).acquire(wait); }

  size_t pinned_bytes() const override {
    const auto add = [](size_t sum, const Device& device) { return sum + device.pinned_bytes(); };
    return listed_ ? std::accumulate(devices_.begin(), devices_.end(), size_t{0}, add) : 0;
  }

  bool wipe_idle_slots(std::chrono::milliseconds idle_for) noexcept override {
    bool secrets_remain = false;
    for_each_device([&](Device& device) { secrets_remain |= device.wipe_idle_slots(idle_for); });
    return secrets_remain;
  }

  void wipe_slots_of(uint64_t owner) noexcept override {
    for_each_device([&](Device& device) { device.wipe_slots_of(owner); });
  }

  void wait_for_stream(int index, uint64_t stream) override {
    const Permit permit;
    const Context::Scope scope(find(index).context());
    GPUCRYPT_CUDA(cuStreamSynchronize, reinterpret_cast<CUstream>(to_pointer(stream)));
  }

  void copy(int index, void* to, const void* from, size_t size) override {
    const Permit permit;
    const Context& context = find(index).context();
    const Context::Scope scope(context);
    context.copy(to, from, size);
  }

  void zero(int index, void* address, size_t size) override {
    const Permit permit;
    const Context& context = find(index).context();
    const Context::Scope scope(context);
    context.zero(address, size);
  }

  void* allocate(int index, Memory memory, size_t size) override {
    const Permit permit;
    const auto first = std::ranges::find_if(devices_, &Device::is_ready);
    const Device& device = index == kAnyDevice && first != devices_.end() ? *first : find(index);
    auto buffer = std::make_unique<Buffer>(device.context(), memory, std::max<size_t>(size, 1),
                                           Buffer::Forks::inherit);
    void* address = buffer->data();
    const std::lock_guard lock(buffers_mutex_);
    buffers_.emplace(address, std::move(buffer));
    return address;
  }

  void deallocate(void* address) noexcept override {
    try {
      const Permit permit;
      std::unique_lock lock(buffers_mutex_);
      const auto node = buffers_.extract(address);
      lock.unlock();
      if (node) {
        node.mapped()->wipe(node.mapped()->size());
      }
    } catch (const std::exception&) {  // NOLINT(bugprone-empty-catch): exit will free it.
    }
  }

 private:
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

  void list_devices() {
    if (listed_) {
      return;
    }
    if (!driver_failure_.empty()) {
      throw Absent(driver_failure_);
    }
    try {
      start_driver();
    } catch (const Error& error) {
      driver_failure_ = error.what();
      throw;
    }
    const std::vector<int> wanted = wanted_devices();
    // Under a tight cap, smaller slots are better than too few to overlap.
    const size_t share = settings_.pinned_memory / wanted.size();
    chunk_size_ = std::min(settings_.chunk_size / 16 * 16, Pipeline::chunk_size_within(share / 4));
    const size_t slots = share / Pipeline::buffer_size(chunk_size_);
    if (slots == 0) {
      throw Error("option 'pinned_memory' is too small for so many GPUs");
    }
    devices_.clear();
    for (const int index : wanted) {
      devices_.emplace_back(index, Device::Limits{chunk_size_, slots, settings_.block_size});
    }
    listed_ = true;
  }

  template <class Visit>
  void for_each_device(Visit visit) {
    if (listed_) {
      std::ranges::for_each(devices_, visit);
    }
  }

  // For kAnyDevice, the ready one with the fewest launches in flight.
  Device& find(int index) {
    if (!listed_) {
      throw Error("no GPU has been started");
    }
    if (index == kAnyDevice) {
      return *std::ranges::min_element(devices_, {}, [](const Device& device) {
        return device.is_ready() ? device.busy_slots() : SIZE_MAX;
      });
    }
    const auto device = std::ranges::find(devices_, index, &Device::index);
    if (device == devices_.end()) {
      throw Error("the memory is on GPU " + std::to_string(index) +
                  ", which option 'devices' leaves out");
    }
    return *device;
  }

  const Settings settings_;
  std::mutex opening_;
  std::string driver_failure_;
  std::atomic<bool> listed_{false};  // once set, devices_ and chunk_size_ stay as they are
  std::atomic<bool> opened_all_{false};
  std::deque<Device> devices_;
  size_t chunk_size_ = 0;
  std::mutex buffers_mutex_;
  std::map<void*, std::unique_ptr<Buffer>> buffers_;
};

}  // namespace

std::unique_ptr<Gpus> Gpus::create(const Settings& settings) {
  return std::make_unique<DriverGpus>(settings);
}

}  // namespace gpucrypt::gpu
