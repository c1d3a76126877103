#include "test/robustness/harness/cuda_memory.h"

#include <algorithm>
#include <array>

#include "test/robustness/harness/driver.h"
#include "test/robustness/harness/process.h"

namespace robustness {

std::vector<CudaAllocation> find_cuda_allocations() {
  // An allocation starts a mapping, follows another, or starts at a multiple of this.
  constexpr uintptr_t kUnit = 2 * kMiB;
  const auto get_attributes = DRIVER(cuPointerGetAttributes);
  std::vector<CudaAllocation> found;
  uintptr_t address = 0;
  for (const Mapping& mapping : mappings()) {
    address = std::max(found.empty() ? 0 : found.back().address + found.back().size, mapping.begin);
    while (address < mapping.end) {
      unsigned type = 0;
      CUdeviceptr start = 0;
      size_t size = 0;
      std::array names = {CU_POINTER_ATTRIBUTE_MEMORY_TYPE, CU_POINTER_ATTRIBUTE_RANGE_START_ADDR,
                          CU_POINTER_ATTRIBUTE_RANGE_SIZE};
      std::array<void*, names.size()> values = {&type, &start, &size};
      if (get_attributes(names.size(), names.data(), values.data(), address) != CUDA_SUCCESS ||
          type == 0 || start + size <= address) {
        address = (address / kUnit + 1) * kUnit;
        continue;
      }
      found.push_back({type == CU_MEMORYTYPE_HOST ? Memory::pinned : Memory::device, start, size});
      address = (start + size + 4095) / 4096 * 4096;
    }
  }
  return found;
}

}  // namespace robustness
