// Stock's AES behind the table of a back end, for CPUs on which we have nothing faster.
#pragma once

#include "provider/cpu/backend.h"
#include "provider/cpu/stock_gcm.h"

namespace gpucrypt::cpu {

extern const Implementation kStockAes;

// What a GCM schedule of kStockAes holds.
inline StockGcm& stock_gcm_in(Schedule& schedule) {
  return *std::launder(reinterpret_cast<StockGcm*>(schedule.bytes));
}

}  // namespace gpucrypt::cpu
