// The allocator among threads and forks, and unusual memory of the host program's own.
#include <sys/mman.h>

#include <algorithm>
#include <atomic>
#include <cstring>

#include "test/robustness/harness/caller.h"
#include "test/robustness/harness/process.h"

namespace robustness {
namespace {

// An earlier copy, from before CUDA was loaded, must not be remembered against these.
SCENARIO(first_copies) {
  const Library library("auto");
  const gpucrypt_allocator& allocator = library.allocator();
  const Bytes contents = pattern(kKiB, 1);
  Bytes early(contents.size());
  require(allocator.copy(&allocator, early.data(), contents.data(), contents.size()) == 1 &&
              early == contents,
          "a copy in host memory");
  enter_primary_context();
  const uint8_t* on_device = upload(contents);

  constexpr size_t kThreads = 8;
  std::atomic<size_t> ready{0};
  start_threads(kThreads, [&](size_t /*index*/) {
    Bytes copy(contents.size());
    for (++ready; ready != kThreads;) {
      std::this_thread::yield();
    }
    const int copied = allocator.copy(&allocator, copy.data(), on_device, copy.size());
    report(library, judge_bytes(copied == 1, copy, contents));
  });
}

// `started_by` is "host" or "us".
SCENARIO(copies_in_a_child) {
  disable_openssl_cleanup();
  const Library library("auto");
  const gpucrypt_allocator& allocator = library.allocator();
  const Bytes contents = pattern(kKiB, 1);
  enter_primary_context();
  const uint8_t* on_device = upload(contents);
  require(text_argument("started_by") == "host" || library.start_gpus(), "a GPU");

  const auto child = [&] {
    for (const uint8_t* source : {on_device, contents.data()}) {
      Bytes copy(contents.size());
      const int copied = allocator.copy(&allocator, copy.data(), source, copy.size());
      report(library, judge_bytes(copied == 1, copy, contents));
    }
    return 0;
  };
  require(await_child(start_child(child)) == 0, "the child's success");
}

SCENARIO(release_in_a_child) {
  disable_openssl_cleanup();
  const Library library("auto");
  const Bytes contents = pattern(64 * kKiB, 1);
  std::optional<Buffer> pinned(std::in_place, library, Memory::pinned, contents.size());
  std::optional<Buffer> on_device(std::in_place, library, Memory::device, contents.size());
  pinned->write(contents, 0);
  on_device->write(contents, 0);

  const auto child = [&] {
    const uint8_t* data = pinned->data();
    const auto holds_contents = [&] {
      unsigned char resident = 0;
      return mincore(const_cast<uint8_t*>(data), 1, &resident) == 0 &&
             std::equal(contents.begin(), contents.end(), data);
    };
    Record record = Record().add("inherited", int64_t{holds_contents()});
    pinned.reset();
    on_device.reset();
    record.add("left", int64_t{holds_contents()}).print();
    return 0;
  };
  require(await_child(start_child(child)) == 0, "the child's success");
  require(pinned->holds(contents, 0) && on_device->holds(contents, 0), "the parent's untouched");
}

SCENARIO(registered_read_only) {
  enter_primary_context();
  const Library library("gpu");
  const Sample sample = Sample::from_arguments();
  const size_t size = sample.input.size();
  auto* data = static_cast<uint8_t*>(
      mmap(nullptr, size, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0));
  std::ranges::copy(sample.input, data);
  if (DRIVER(cuMemHostRegister)(data, size, CU_MEMHOSTREGISTER_READ_ONLY) != CUDA_SUCCESS) {
    skip("this GPU can't register memory read-only");
  }
  const bool succeeded = update(sample.start(library), data, data, size);
  report(library, judge_bytes(succeeded, Bytes(data, data + size), sample.output));
}

// Two reservations of addresses with memory mapped to them. Returns where they meet.
uint8_t* map_adjacent_reservations(size_t size) {
  CUmemAllocationProp properties{};
  properties.type = CU_MEM_ALLOCATION_TYPE_PINNED;
  properties.location.type = CU_MEM_LOCATION_TYPE_DEVICE;
  const CUmemAccessDesc access = {properties.location, CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CUdeviceptr previous = 0;
  for (int attempt = 0; attempt < 8; ++attempt) {
    CUdeviceptr address = 0;
    CUmemGenericAllocationHandle memory = 0;
    CUDA(cuMemAddressReserve, &address, size, 0, previous != 0 ? previous + size : 0, 0);
    CUDA(cuMemCreate, &memory, size, &properties, 0);
    CUDA(cuMemMap, address, size, 0, memory, 0);
    CUDA(cuMemSetAccess, address, size, &access, 1);
    if (address == previous + size || previous == address + size) {
      return pointer_to(std::max(address, previous));
    }
    previous = address;
  }
  skip("the driver gave no adjacent reservations");
}

SCENARIO(across_two_reservations) {
  enter_primary_context();
  const Library library("gpu");
  const gpucrypt_allocator& allocator = library.allocator();
  const Sample sample = Sample::from_arguments();
  const size_t size = sample.input.size();
  uint8_t* data = map_adjacent_reservations(32 * kMiB) - size / 2 - 5;

  Bytes output(size);
  const bool succeeded = allocator.copy(&allocator, data, sample.input.data(), size) == 1 &&
                         update_on_device(library, sample, data) &&
                         allocator.copy(&allocator, output.data(), data, size) == 1;
  report(library, judge_bytes(succeeded, output, sample.output));
}

SCENARIO(past_the_end_of_an_allocation) {
  enter_primary_context();
  const Library library("gpu");
  const Sample sample = Sample::from_arguments();
  const Bytes half(sample.input.size() / 2);
  // A real driver puts these side by side.
  uint8_t* data = std::min(upload(half), upload(half));
  report(library, judge_bytes(update_on_device(library, sample, data), {}, {}));
}

}  // namespace
}  // namespace robustness
