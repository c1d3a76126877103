#include "provider/module/batch_calls.h"

#include <strings.h>

#include "ciphers/catalog.h"
#include "provider/engine/engine.h"
#include "provider/engine/threads.h"
#include "provider/module/provider.h"

struct gpucrypt_keys {
  const gpucrypt::Loader& loader;
  const gpucrypt::CipherSpec& cipher;
  std::unique_ptr<gpucrypt::gpu::KeyTable> table;
};

namespace gpucrypt {
namespace {

using kernels::Status;

static_assert(int(Status::ok) == GPUCRYPT_MESSAGE_OK &&
              int(Status::bad_tag) == GPUCRYPT_MESSAGE_BAD_TAG &&
              int(Status::bad_length) == GPUCRYPT_MESSAGE_BAD_LENGTH &&
              int(Status::bad_key) == GPUCRYPT_MESSAGE_BAD_KEY);

void require_range(const char* name, size_t value, size_t least, size_t most) {
  if (value < least || value > most) {
    throw std::invalid_argument(std::string(name) + " must be " + std::to_string(least) + " to " +
                                std::to_string(most) + ", not " + std::to_string(value));
  }
}

const CipherSpec& find_cipher(const char* name) {
  std::string names;
  for (const CipherSpec& cipher : kCiphers) {
    if (cipher.operation(true).is_authenticated()) {
      if (name != nullptr && strcasecmp(name, cipher.name) == 0) {
        return cipher;
      }
      names += (names.empty() ? "" : ", ") + std::string(cipher.name);
    }
  }
  throw std::invalid_argument("a batch's cipher must be one of " + names);
}

gpucrypt_keys* load_keys(const gpucrypt_batch_calls* self, const char* name,
                         const unsigned char* keys, size_t key_length, size_t count,
                         int device) noexcept {
  const Provider& provider = *reinterpret_cast<const BatchCalls*>(self)->provider;
  const CancellationDeferred deferred;
  return provider.loader.guard([&] {
    const CipherSpec& cipher = find_cipher(name);
    if (keys == nullptr || key_length != cipher.key_size) {
      throw std::invalid_argument(std::string(cipher.name) + " takes keys of " +
                                  std::to_string(cipher.key_size) + " bytes");
    }
    require_range("the number of keys", count, 1, kernels::kMostBatchKeys);
    if (provider.options.backend == Backend::cpu) {
      throw std::invalid_argument("batches can't be used under backend=cpu");
    }
    GpuAccess& access = Engine::instance().access();
    access.start(device);
    // NOLINTNEXTLINE(bugprone-unhandled-exception-at-new): whoever calls this lambda catches it.
    return new gpucrypt_keys{provider.loader, cipher,
                             access.gpus().load_keys(device, cipher.operation(true),
                                                     {keys, count * key_length}, key_length)};
  });
}

void free_keys(gpucrypt_keys* keys) noexcept {
  const CancellationDeferred deferred;
  delete keys;
}

size_t workspace_size(const gpucrypt_keys* /*keys*/, size_t count, size_t /*max_length*/) noexcept {
  return kernels::Workspace::size(std::min<size_t>(count, kernels::kMostBatchMessages));
}

kernels::Column translate(const gpucrypt_column& column) {
  return {static_cast<const uint8_t*>(column.base), column.size, column.stride, column.offsets};
}

kernels::Batch translate(const gpucrypt_batch& batch, Operation operation) {
  require_range("count", batch.count, 0, kernels::kMostBatchMessages);
  require_range("max_length", batch.max_length, 0, kernels::kLongestPiece);
  require_range("max_aad_length", batch.max_aad_length, 0, kernels::kLongestPiece);
  require_range("iv_length", batch.iv_length, 1, 128);
  require_range("tag_length", batch.tag_length, 1, sizeof(Block));
  if (const size_t needed = kernels::Workspace::size(batch.count); batch.workspace_size < needed) {
    throw std::invalid_argument("the workspace must hold " + std::to_string(needed) + " bytes");
  }
  kernels::Batch translated{};
  translated.count = uint32_t(batch.count);
  translated.in = translate(batch.in);
  translated.out = translate(batch.out);
  translated.lengths = batch.lengths;
  translated.max_length = uint32_t(batch.max_length);
  translated.aad = translate(batch.aad);
  translated.aad_lengths = batch.aad_lengths;
  translated.max_aad_length = uint32_t(batch.max_aad_length);
  translated.ivs = batch.ivs;
  translated.iv_length = uint32_t(batch.iv_length);
  translated.tags = batch.tags;
  translated.tag_length = uint32_t(batch.tag_length);
  translated.key_indices = batch.key_indices;
  translated.statuses = batch.statuses;
  translated.workspace = static_cast<uint8_t*>(batch.workspace);
  translated.operation = operation;
  return translated;
}

template <bool Encrypt>
int enqueue(const gpucrypt_keys* keys, const gpucrypt_batch* batch, void* stream) noexcept {
  if (keys == nullptr) {
    return 0;  // load_keys() has said why
  }
  const CancellationDeferred deferred;
  return keys->loader.guard([&] {
    if (batch == nullptr) {
      throw std::invalid_argument("the batch is NULL");
    }
    if (batch->count != 0) {
      keys->table->enqueue(translate(*batch, keys->cipher.operation(Encrypt)),
                           reinterpret_cast<uintptr_t>(stream));
      count(Counter::gpu_launches);
    }
    return 1;
  });
}

}  // namespace

constinit const gpucrypt_batch_calls kBatchFunctions = {load_keys, free_keys, workspace_size,
                                                        enqueue<true>, enqueue<false>};

}  // namespace gpucrypt
