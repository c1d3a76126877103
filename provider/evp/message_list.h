// Many messages in one call: see GPUCRYPT_CIPHER_PARAM_MESSAGES.
#pragma once

#include "provider/engine/job.h"
#include "provider/module/provider.h"

namespace gpucrypt {

bool run_message_list(const Provider& provider, cpu::Key& key, const Placement& placement,
                      const OSSL_PARAM& param, bool& used_gpu);

}  // namespace gpucrypt
