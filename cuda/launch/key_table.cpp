#include "cuda/launch/key_table.h"

#include <cstring>

#include "cuda/launch/caller_stream.h"
#include "cuda/runtime/lent_buffers.h"
#include "cuda/runtime/resources.h"

namespace gpucrypt::gpu {
namespace {

struct TakeBack {
  void operator()(uint8_t* buffer) const noexcept { take_back_buffer(buffer); }
};
// Wiped when it goes, after the work that may read it.
using SecretBuffer = std::unique_ptr<uint8_t, TakeBack>;

SecretBuffer allocate_secret(const Context& context, Memory memory, size_t size) {
  return SecretBuffer(static_cast<uint8_t*>(lend_buffer(context, memory, size)));
}

// Its memory holds the expanded keys, and then the raw ones that they were made from.
class DeviceKeyTable final : public KeyTable {
 public:
  DeviceKeyTable(const Context& context, Operation operation, std::span<const uint8_t> keys,
                 size_t key_size)
      : context_(context),
        count_(uint32_t(keys.size() / key_size)),
        memory_(allocate_secret(context, Memory::device, expanded_size() + keys.size())) {
    // A copy from ordinary memory would pass through the driver's buffers, which we can't wipe.
    const SecretBuffer pinned = allocate_secret(context, Memory::pinned, keys.size());
    std::memcpy(pinned.get(), keys.data(), keys.size());
    uint8_t* raw = memory_.get() + expanded_size();

    const Context::Scope scope(context);
    const Stream stream(context);
    stream.copy(raw, pinned.get(), keys.size());
    context.kernels().expand_keys({raw, expanded(), count_, uint32_t(key_size), operation},
                                  stream.handle());
    stream.wait();
  }

  void enqueue(kernels::Batch batch, uint64_t stream) const override {
    const Permit permit;
    batch.keys = expanded();
    batch.key_count = count_;
    enqueue_batch(context_, batch, to_stream(stream));
  }

 private:
  size_t expanded_size() const { return count_ * sizeof(ExpandedKey); }
  ExpandedKey* expanded() const { return reinterpret_cast<ExpandedKey*>(memory_.get()); }

  const Context& context_;
  const uint32_t count_;
  const SecretBuffer memory_;
};

}  // namespace

std::unique_ptr<KeyTable> make_key_table(const Context& context, Operation operation,
                                         std::span<const uint8_t> keys, size_t key_size) {
  return std::make_unique<DeviceKeyTable>(context, operation, keys, key_size);
}

}  // namespace gpucrypt::gpu
