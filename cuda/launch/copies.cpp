// Neighbours that are adjacent on both sides become one copy. If several remain, a kernel makes
// those that are short and stay on the GPU, and the driver makes the rest.
#include "cuda/launch/copies.h"

#include "cuda/runtime/pointers.h"

namespace gpucrypt::gpu {
namespace {

constexpr size_t kFewestForKernel = 3;

// Follows the copies' sources, or their targets. It asks the driver only when they leave the last
// allocation.
class Allocations {
 public:
  // The one that holds all of a range, or null.
  const Location* holding(const void* address, size_t size) {
    const CUdeviceptr begin = device_address(address);
    if (begin < last_.begin || begin >= last_.end) {
      last_ = locate_pointer(address);
    }
    return size <= last_.end - begin ? &last_ : nullptr;
  }

  bool can_join(const void* first, size_t size, const void* next, size_t next_size) {
    if (first == nullptr || next == nullptr) {
      return first == next;
    }
    return device_address(next) == device_address(first) + size &&
           holding(first, size + next_size) != nullptr;
  }

  // The driver refuses a bad range, where a kernel would ruin the context.
  bool is_on(int device, const void* address, size_t size) {
    const Location* location = holding(address, size);
    return location != nullptr && location->memory == Memory::device && location->device == device;
  }

 private:
  Location last_;
};

std::vector<Copy> join_neighbours(std::span<const Copy> copies, Allocations& sources,
                                  Allocations& targets) {
  std::vector<Copy> joined;
  for (const Copy& copy : copies) {
    Copy* last = joined.empty() ? nullptr : &joined.back();
    if (last != nullptr && targets.can_join(last->to, last->size, copy.to, copy.size) &&
        sources.can_join(last->from, last->size, copy.from, copy.size)) {
      last->size += copy.size;
    } else if (copy.size != 0) {
      joined.push_back(copy);
    }
  }
  return joined;
}

}  // namespace

void enqueue_copies(const Context& context, const Stream& stream, std::span<const Copy> copies) {
  using kernels::CopyList;
  Allocations sources;
  Allocations targets;
  const std::vector<Copy> joined = join_neighbours(copies, sources, targets);
  CopyList list{};
  for (const Copy& copy : joined) {
    if (copy.from == nullptr) {
      stream.zero(copy.to, copy.size);
    } else if (joined.size() >= kFewestForKernel && copy.size <= CopyList::kLongest &&
               sources.is_on(context.index(), copy.from, copy.size) &&
               targets.is_on(context.index(), copy.to, copy.size)) {
      list.items[list.count++] = {static_cast<const uint8_t*>(copy.from),
                                  static_cast<uint8_t*>(copy.to), uint32_t(copy.size)};
    } else {
      stream.copy(copy.to, copy.from, copy.size);
    }
    if (list.count == CopyList::kMostItems || (list.count != 0 && &copy == &joined.back())) {
      context.kernels().copy(list, stream.handle());
      list.count = 0;
    }
  }
}

}  // namespace gpucrypt::gpu
