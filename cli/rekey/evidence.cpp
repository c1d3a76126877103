#include "cli/rekey/evidence.h"

#include <algorithm>

namespace gpucrypt::cli {
namespace {

constexpr std::size_t kLastBlocksNeeded = 4;

}  // namespace

Evidence::Evidence(const RekeyRequest& request, const Format& from, const Format& to)
    : request_(request),
      from_(from.enc_scheme()),
      to_(to.enc_scheme()),
      check_(std::max(from.check(), request.checksum_list ? Check::kChecksum : Check::kNothing)) {}

void Evidence::check_removal_is_guarded(const Plan& plan) const {
  if (!request_.remove_originals || proves_each_file()) {
    return;
  }
  const std::string needs = "--remove-originals needs --checksums ";
  if (from_->padding() == Padding::kNone) {
    throw UsageError(needs + "for files without padding, which every wrong password passes");
  }
  if (from_->padding() != Padding::kPkcs7) {
    throw UsageError(needs + "with any -padding but pkcs7");
  }
  if (plan.tasks.size() == 1) {
    throw UsageError(needs + "for a single file, whose padding one wrong password in 256 passes");
  }
}

void Evidence::add(const Ending& ending) {
  const std::lock_guard lock(mutex_);
  // Copies end in the same block, and so may different files in ECB. They pass or fail together.
  if (last_blocks_.size() < kLastBlocksNeeded) {
    last_blocks_.emplace(as_text(ConstBytes(ending.tail).last(from_->block_size())));
  }
}

std::string Evidence::find_doubt() const {
  const CipherOptions& old = from_->options();
  if (EVP_CIPHER_get_iv_length(from_->cipher()) != 0 &&
      (old.iv_hex || old.iv_prefix || old.key_hex)) {
    return old.iv_prefix
               ? "padding can't show that the files start with their IVs, and if they don't, "
                 "each output lacks its first block"
               : "padding never tests an IV, and a wrong one spoils each file's first block";
  }
  if (last_blocks_.size() < kLastBlocksNeeded) {
    return "it takes valid padding on " + std::to_string(kLastBlocksNeeded) +
           " different last blocks to prove the password, and this run saw " +
           std::to_string(last_blocks_.size());
  }
  if (to_ != nullptr && to_->derivation() && to_->derivation()->password.empty() &&
      !to_->options().key_hex) {
    return "the new password is empty";
  }
  return "";
}

}  // namespace gpucrypt::cli
