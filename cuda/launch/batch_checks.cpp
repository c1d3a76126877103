#include "cuda/launch/batch_checks.h"

namespace gpucrypt::gpu {
namespace {

using Locate = std::function<std::optional<Location>(const void*)>;

[[noreturn]] void refuse(const std::string& name, const char* fault) {
  throw std::invalid_argument("the batch's " + name + " " + fault);
}

class ArrayChecker {
 public:
  ArrayChecker(size_t count, int device, const Locate& locate)
      : count_(count), device_(device), locate_(locate) {}

  void bytes(const char* name, const void* data, size_t size, size_t alignment = 1) {
    const auto address = reinterpret_cast<uintptr_t>(data);
    if (data == nullptr) {
      refuse(name, "is NULL");
    }
    if (address % alignment != 0) {
      refuse(name, "is not aligned");
    }
    if (size != 0 && (address < last_.begin || address >= last_.end) && !look_up(name, data)) {
      return;
    }
    if (size != 0 && size > last_.end - address && !last_.may_continue) {
      refuse(name, "runs past the end of its allocation");
    }
  }

  template <class Element>
  void optional_array(const char* name, const Element* elements) {
    if (elements != nullptr) {
      bytes(name, elements, count_ * sizeof(Element), alignof(Element));
    }
  }

  void column(const char* name, const char* offsets_name, const kernels::Column& column,
              size_t longest) {
    optional_array(offsets_name, column.offsets);
    if (longest != 0 && (column.base != nullptr || column.offsets == nullptr)) {
      bytes(name, column.base, column.size);
    }
  }

 private:
  bool look_up(const char* name, const void* data) {
    const std::optional<Location> location = locate_(data);
    if (!location) {
      return false;
    }
    if (location->memory == Memory::ordinary) {
      refuse(name, "is ordinary host memory, which a GPU can't reach");
    }
    if (location->memory == Memory::device && location->device != device_) {
      refuse(name, "is on a different GPU from its keys");
    }
    last_ = *location;
    return true;
  }

  const size_t count_;
  const int device_;
  const Locate& locate_;
  Location last_;  // arrays often share an allocation
};

// Only rows of one known length can be judged here.
void check_overlap(const kernels::Batch& batch) {
  if (batch.lengths != nullptr || batch.out.offsets != nullptr) {
    return;
  }
  if (batch.count > 1 && batch.out.stride < batch.max_length) {
    refuse("out.stride", "is less than the length of its messages");
  }
  const auto in = reinterpret_cast<uintptr_t>(batch.in.base);
  const auto out = reinterpret_cast<uintptr_t>(batch.out.base);
  if (batch.in.offsets == nullptr && in != out &&
      (in > out ? in - out : out - in) < batch.max_length) {
    refuse("output", "partly overlaps its input");
  }
}

}  // namespace

void check_arrays(const kernels::Batch& batch, int device, const Locate& locate) {
  const size_t count = batch.count;
  ArrayChecker check(count, device, locate);
  check.column("in.base", "in.offsets", batch.in, batch.max_length);
  check.column("out.base", "out.offsets", batch.out, batch.max_length);
  check.optional_array("lengths", batch.lengths);
  if (batch.max_aad_length != 0) {
    check.column("aad.base", "aad.offsets", batch.aad, batch.max_aad_length);
    check.optional_array("aad_lengths", batch.aad_lengths);
  }
  check.bytes("ivs", batch.ivs, count * batch.iv_length);
  check.bytes("tags", batch.tags, count * batch.tag_length);
  check.optional_array("key_indices", batch.key_indices);
  check.bytes("statuses", batch.statuses, count * sizeof(int32_t), alignof(int32_t));
  check.bytes("workspace", batch.workspace, kernels::Workspace::size(count), sizeof(Block));
  check_overlap(batch);
}

}  // namespace gpucrypt::gpu
