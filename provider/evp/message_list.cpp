#include "provider/evp/message_list.h"

#include <openssl/crypto.h>

#include <string>

#include "provider/cpu/block.h"
#include "provider/cpu/runner.h"
#include "provider/engine/engine.h"
#include "provider/evp/context.h"

namespace gpucrypt {
namespace {

// Up to here, CPU threads do better to take GCM messages whole than to share them.
constexpr size_t kLongestWholeGcm = size_t{1} << 20;
constexpr size_t kMessagesPerSurvey = 4096;

using Messages = std::span<gpucrypt_message>;

gpucrypt_message_list read_list(const OSSL_PARAM& param) {
  gpucrypt_message_list list{};
  if (param.data_type != OSSL_PARAM_OCTET_STRING || param.data == nullptr ||
      param.data_size != sizeof(list)) {
    throw std::invalid_argument(GPUCRYPT_CIPHER_PARAM_MESSAGES
                                " must be an octet string that holds one gpucrypt_message_list");
  }
  std::memcpy(&list, param.data, sizeof(list));
  if (list.messages == nullptr && list.count != 0) {
    throw std::invalid_argument("the list has a count but no messages");
  }
  return list;
}

void check_lengths(const gpucrypt_message_list& list, Operation operation) {
  if (operation.mode == Mode::gcm) {
    if (list.iv_length == 0 || list.iv_length > cpu::kGcmMaxIvBytes) {
      throw std::invalid_argument("iv_length must be 1 to 128 in GCM");
    }
    if (list.tag_length == 0 || list.tag_length > sizeof(Block)) {
      throw std::invalid_argument("tag_length must be 1 to 16");
    }
  } else if (operation.mode != Mode::ecb && list.iv_length != operation.block_size()) {
    throw std::invalid_argument("iv_length must be " + std::to_string(operation.block_size()));
  }
}

const char* find_fault(const gpucrypt_message& message, Operation operation) {
  if (message.length != 0 && (message.in == nullptr || message.out == nullptr)) {
    return "has no input or no output";
  }
  if (message.length >= Survey::kTooManyBytes) {
    return "is longer than any memory";
  }
  if (operation.mode != Mode::ecb && message.iv == nullptr) {
    return "has no IV";
  }
  if (!operation.uses_counter() && (message.length & (operation.block_size() - 1)) != 0) {
    return "is not a whole number of blocks";
  }
  if (operation.mode == Mode::gcm) {
    if (message.length > cpu::kGcmMaxDataBytes) {
      return "is longer than GCM's limit of 64 GiB - 32 bytes";
    }
    if (message.tag == nullptr || (message.aad == nullptr && message.aad_length != 0)) {
      return "has no tag, or an AAD length but no AAD";
    }
  }
  if (overlap_partly(message.in, message.out, message.length)) {
    return "has an output that partly overlaps its input";
  }
  return nullptr;
}

void set_statuses(Messages messages, int status) {
  for (gpucrypt_message& message : messages) {
    message.status = status;
  }
}

// Stops at a faulty message. It also sets the statuses that the messages will have unless something
// fails, since a long list outgrows the cache and each pass over it costs as much as the kernels.
std::optional<Survey> survey_part(Messages messages, Operation operation) {
  const int status = operation.mode == Mode::gcm ? GPUCRYPT_MESSAGE_NOT_RUN : GPUCRYPT_MESSAGE_OK;
  Survey survey;
  for (gpucrypt_message& message : messages) {
    if (find_fault(message, operation) != nullptr) [[unlikely]] {
      return std::nullopt;
    }
    message.status = status;
    if (const size_t size = message.length; size != 0) {
      survey.add({Hull::of(message.in, size), Hull::of(message.out, size), size, size,
                  message.in == message.out});
    }
  }
  return survey;
}

[[noreturn]] void refuse_first_fault(Messages messages, Operation operation) {
  size_t index = 0;
  while (find_fault(messages[index], operation) == nullptr) {
    ++index;
  }
  throw std::invalid_argument("message " + std::to_string(index) + " " +
                              find_fault(messages[index], operation));
}

Survey check_and_survey(Messages messages, Operation operation) {
  std::vector<std::optional<Survey>> parts(messages.size() / kMessagesPerSurvey + 1);
  Engine::instance().workers().share_out(parts.size(), [&](size_t index) {
    const Messages rest = messages.subspan(index * kMessagesPerSurvey);
    parts[index] = survey_part(rest.first(std::min(rest.size(), kMessagesPerSurvey)), operation);
  });
  Survey whole;
  for (const std::optional<Survey>& part : parts) {
    if (!part) {
      refuse_first_fault(messages, operation);
    }
    whole.add(*part);
  }
  if (whole.bytes == Survey::kTooManyBytes) {
    throw std::invalid_argument("the messages together are longer than any memory");
  }
  return whole;
}

// The engine encrypts and hashes the data. The AAD and the tags are done here.
void run_gcm_in_parts(const Job& job, const Engine::Plan& plan, const gpucrypt_message_list& list,
                      bool& used_gpu) {
  const cpu::GcmKey& gcm = job.key.gcm();
  const size_t count = job.messages.size();
  std::vector<gpucrypt_message> counted(job.messages.begin(), job.messages.end());
  WipedVector<Block> counters(count);
  WipedVector<Block> hashes(count);
  for (size_t i = 0; i < count; ++i) {
    counters[i] = gcm.first_counter({counted[i].iv, list.iv_length});
    counted[i].iv = bytes_of(counters[i]).data();
  }
  const cpu::Runner runner(job.key);
  plan.run({.key = job.key,
            .placement = job.placement,
            .messages = counted,
            .bytes = job.bytes,
            .longest = job.longest,
            .results = hashes},
           used_gpu);

  for (size_t i = 0; i < count; ++i) {
    gpucrypt_message& message = job.messages[i];
    if (message.aad_length != 0) {
      const gf128::Element aad_hash = runner.hash_aad({message.aad, message.aad_length});
      hashes[i] = gcm.join(aad_hash, message.length, hashes[i]);
    }
    const Wiped<Block> tag = gcm.tag(counters[i], hashes[i], {message.aad_length, message.length});
    if (job.key.operation().encrypt) {
      std::memcpy(message.tag, bytes_of(tag).data(), list.tag_length);
    }
    const bool authentic = CRYPTO_memcmp(message.tag, bytes_of(tag).data(), list.tag_length) == 0;
    message.status = authentic ? GPUCRYPT_MESSAGE_OK : GPUCRYPT_MESSAGE_BAD_TAG;
  }
}

// Parts cost a microsecond a message, so the short ones are sorted out and left whole.
void run_gcm_on_cpu(Job job, const Engine::Plan& plan, const gpucrypt_message_list& list) {
  bool used_gpu = false;
  if (job.longest <= kLongestWholeGcm) {
    job.whole_gcm_list = &list;
    plan.run(job, used_gpu);
    return;
  }
  const auto is_long = [](const gpucrypt_message& message) {
    return message.length > kLongestWholeGcm;
  };
  std::vector<gpucrypt_message> longs;
  std::vector<gpucrypt_message> shorts;
  size_t long_bytes = 0;
  for (const gpucrypt_message& message : job.messages) {
    (is_long(message) ? longs : shorts).push_back(message);
    long_bytes += is_long(message) ? message.length : 0;
  }
  run_gcm_in_parts({.key = job.key, .messages = longs, .bytes = long_bytes, .longest = job.longest},
                   plan, list, used_gpu);
  if (!shorts.empty()) {
    plan.run({.key = job.key,
              .messages = shorts,
              .bytes = job.bytes - long_bytes,
              .longest = kLongestWholeGcm,
              .whole_gcm_list = &list},
             used_gpu);
  }
  auto next_long = longs.begin();
  auto next_short = shorts.begin();
  for (gpucrypt_message& message : job.messages) {
    message.status = (is_long(message) ? next_long++ : next_short++)->status;
  }
}

// Returns what to tell the caller, or nothing if there were none.
std::string zero_forged_outputs(const Job& job, int device) {
  size_t forged = 0;
  size_t first = 0;
  for (const gpucrypt_message& message : job.messages) {
    if (message.status != GPUCRYPT_MESSAGE_BAD_TAG) {
      continue;
    }
    first = forged++ == 0 ? &message - job.messages.data() : first;
    if (message.length != 0 && job.placement.output_on_device) {
      Engine::instance().access().gpus().zero(device, message.out, message.length);
    } else if (message.length != 0) {
      explicit_bzero(message.out, message.length);
    }
  }
  if (forged == 0) {
    return "";
  }
  return "message " + std::to_string(first) + " failed authentication" +
         (forged > 1 ? ", and " + std::to_string(forged - 1) + " more" : "");
}

std::string run_job(Job job, const gpucrypt_message_list& list, const Options& options,
                    bool& used_gpu) {
  check_lengths(list, job.key.operation());
  const Survey survey = check_and_survey(job.messages, job.key.operation());
  job.bytes = survey.bytes;
  job.longest = survey.longest;
  job.survey = job.bytes != 0 ? &survey : nullptr;
  const bool is_gcm = job.key.operation().mode == Mode::gcm;
  if (job.messages.empty() || (job.bytes == 0 && !is_gcm)) {
    return "";
  }
  if (job.bytes == 0) {
    job.placement = {};
  }
  const Engine::Plan plan(job, options);
  if (!is_gcm) {
    plan.run(job, used_gpu);
    return "";
  }
  if (plan.route().gpu == GpuUse::none) {
    run_gcm_on_cpu(job, plan, list);
  } else {
    run_gcm_in_parts(job, plan, list, used_gpu);
  }
  return zero_forged_outputs(job, plan.route().memory.device);
}

}  // namespace

bool run_message_list(const Provider& provider, cpu::Key& key, const Placement& placement,
                      const OSSL_PARAM& param, bool& used_gpu) {
  const gpucrypt_message_list list = read_list(param);
  const Messages messages(list.messages, list.count);
  if (!key.is_set()) {
    set_statuses(messages, GPUCRYPT_MESSAGE_NOT_RUN);
    return provider.loader.fail(PROV_R_NO_KEY_SET);
  }
  try {
    const std::string forgeries =
        run_job({.key = key, .placement = placement, .messages = messages}, list, provider.options,
                used_gpu);
    return forgeries.empty() || provider.loader.fail(PROV_R_BAD_DECRYPT, forgeries.c_str());
  } catch (...) {
    set_statuses(messages, GPUCRYPT_MESSAGE_NOT_RUN);
    throw;
  }
}

}  // namespace gpucrypt
