#include "provider/engine/job_keys.h"

#include "provider/engine/workers.h"

namespace gpucrypt {
namespace {

constexpr size_t kKeysPerStep = 32;

}  // namespace

void JobKeys::expand(Workers& workers, unsigned most_helpers) {
  if (table_.empty()) {
    expanded_ = &own_.expanded();
  } else if (expanded_ == nullptr) {
    expanded_table_.resize(count());
    workers.share_out(count(), kKeysPerStep, most_helpers, [&](size_t begin, size_t end) {
      ThreadKey key(*this);
      for (size_t index = begin; index < end; ++index) {
        key.select(index).expand_into(expanded_table_[index]);
      }
    });
    expanded_ = expanded_table_.data();
  }
}

}  // namespace gpucrypt
