#include "provider/evp/context.h"

#include "provider/cpu/runner.h"
#include "provider/engine/engine.h"
#include "provider/evp/message_list.h"

namespace gpucrypt {
namespace {

bool read_is_device(const OSSL_PARAM& param) {
  int memory = 0;
  if (OSSL_PARAM_get_int(&param, &memory) == 0 ||
      (memory != GPUCRYPT_MEMORY_HOST && memory != GPUCRYPT_MEMORY_DEVICE)) {
    throw std::invalid_argument(std::string(param.key) +
                                " must be GPUCRYPT_MEMORY_HOST (0) or GPUCRYPT_MEMORY_DEVICE (1)");
  }
  return memory == GPUCRYPT_MEMORY_DEVICE;
}

int write_is_device(OSSL_PARAM& param, bool on_device) {
  return OSSL_PARAM_set_int(&param, on_device ? GPUCRYPT_MEMORY_DEVICE : GPUCRYPT_MEMORY_HOST);
}

}  // namespace

Context::Context(const OfferedCipher& offered)
    : provider_(offered.provider),
      stock_(offered.cipher.stock),
      key_(offered.cipher),
      is_wary_(options().backend == Backend::gpu) {
  set_thresholds();
}

Context::~Context() {
  if (used_gpu_) {
    const CancellationDeferred deferred;
    loader().guard([] {
      Engine::instance().access().gpus().wipe_slots_of(gpu::kSeveralOwners);
      return true;
    });
  }
}

void Context::set_thresholds() {
  shortest_routed_ = placement_.uses_device() ? 0 : shortest_routed(key_, options());
  shortest_not_stock_ = cpu::can_bitslice(operation())
                            ? std::min(shortest_routed_, cpu::kShortestBitsliced)
                            : shortest_routed_;
}

bool Context::set_shared_params(const OSSL_PARAM* params) {
  if (!loader().relay([&] { return stock_.cipher().set_ctx_params(stock_.handle(), params); })) {
    return false;
  }
  const OSSL_PARAM* messages = nullptr;
  for (const OSSL_PARAM* param = params; param->key != nullptr; ++param) {
    if (param->key[0] == kOwnInitial) [[unlikely]] {
      if (is_named(*param, GPUCRYPT_CIPHER_PARAM_MESSAGES)) {
        messages = param;
      } else {
        set_own_param(*param);
      }
    }
  }
  // Last, so that one call can say where the messages lie and run them.
  return messages == nullptr || run_message_list(provider_, key_, placement_, *messages, used_gpu_);
}

void Context::set_own_param(const OSSL_PARAM& param) {
  if (is_named(param, GPUCRYPT_CIPHER_PARAM_INPUT_MEMORY)) {
    placement_.input_on_device = read_is_device(param);
    is_wary_ = true;
  } else if (is_named(param, GPUCRYPT_CIPHER_PARAM_OUTPUT_MEMORY)) {
    placement_.output_on_device = read_is_device(param);
    is_wary_ = true;
  } else if (is_named(param, GPUCRYPT_CIPHER_PARAM_STREAM) &&
             OSSL_PARAM_get_uint64(&param, &placement_.stream) == 0) {
    throw std::invalid_argument(GPUCRYPT_CIPHER_PARAM_STREAM " must be a uint64_t");
  }
  set_thresholds();
}

bool Context::get_shared_params(OSSL_PARAM* params) const {
  if (!loader().relay([&] { return stock_.cipher().get_ctx_params(stock_.handle(), params); })) {
    return false;
  }
  for (OSSL_PARAM* param = params; param != nullptr && param->key != nullptr; ++param) {
    int set = 1;
    if (is_named(*param, GPUCRYPT_CIPHER_PARAM_INPUT_MEMORY)) {
      set = write_is_device(*param, placement_.input_on_device);
    } else if (is_named(*param, GPUCRYPT_CIPHER_PARAM_OUTPUT_MEMORY)) {
      set = write_is_device(*param, placement_.output_on_device);
    } else if (is_named(*param, GPUCRYPT_CIPHER_PARAM_STREAM)) {
      set = OSSL_PARAM_set_uint64(param, placement_.stream);
    }
    if (set == 0) {
      return loader().fail(PROV_R_FAILED_TO_SET_PARAMETER, param->key);
    }
  }
  return true;
}

void Context::check_usable_slowly(uint8_t* out, Bytes in) {
  if (in.empty()) {
    return;
  }
  if (obstacle_ != nullptr) {
    throw std::invalid_argument(std::string(obstacle_) + "; initialise the context again");
  }
  if (placement_.uses_device()) {
    if (overlap_partly(out, in.data(), in.size())) {
      throw std::invalid_argument(
          "on the device, the output must be the input or lie apart from it");
    }
  } else if (options().backend != Backend::cpu) {
    gpucrypt_message first_byte{};
    first_byte.in = in.data();
    first_byte.out = out;
    first_byte.length = 1;
    find_memory_kinds(make_job(first_byte, nullptr), Engine::instance().access().gpus());
  }
}

Job Context::make_job(gpucrypt_message& message, Block* result) {
  return {.key = key_,
          .placement = placement_,
          .messages = {&message, 1},
          .bytes = message.length,
          .longest = message.length,
          .results = {result, result != nullptr ? size_t{1} : 0}};
}

}  // namespace gpucrypt
