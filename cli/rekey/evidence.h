// An original goes only on evidence that its output is right.
//
// A checksum or Tink's authentication proves one file. Padding proves little, since a wrong key
// passes it once in 256 tries. But it passes four different last blocks only once in 2^32, and one
// password serves the whole run. Even then padding shows only that the key is right, and never the
// IV, so the IV must come from the same password.
#pragma once

#include <mutex>
#include <set>
#include <string>

#include "cli/rekey/format.h"
#include "cli/rekey/plan.h"

namespace gpucrypt::cli {

class Evidence {
 public:
  Evidence(const RekeyRequest& request, const Format& from, const Format& to);

  // What each file that succeeds has passed.
  [[nodiscard]] Check check() const { return check_; }
  [[nodiscard]] bool proves_each_file() const { return check_ >= Check::kChecksum; }

  // Throws UsageError if --remove-originals could never have its evidence.
  void check_removal_is_guarded(const Plan& plan) const;

  // Counts a ciphertext whose padding was valid. Any thread may call it.
  void add(const Ending& ending);

  // Why the padding of the whole run is not enough, or "" if it is.
  [[nodiscard]] std::string find_doubt() const;

 private:
  const RekeyRequest& request_;
  const Scheme* from_;
  const Scheme* to_;
  Check check_;
  std::mutex mutex_;
  std::set<std::string> last_blocks_;
};

}  // namespace gpucrypt::cli
