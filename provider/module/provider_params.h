// What OSSL_PROVIDER_get_params() can read.
#pragma once

#include "provider/module/provider.h"

namespace gpucrypt {

const OSSL_PARAM* gettable_provider_params();
bool get_provider_params(const Provider& provider, OSSL_PARAM* params);

}  // namespace gpucrypt
