#pragma once

#include <sys/stat.h>

#include <optional>

#include "cli/common/progress.h"
#include "cli/enc/scheme.h"
#include "cli/rekey/checksums.h"
#include "cli/rekey/plan.h"
#include "cli/stream/buffer_pool.h"
#include "cli/stream/piece.h"

namespace gpucrypt::cli {

// Moves single files from one scheme to the other. Any number of threads may call it at once.
//
// It keeps no journal. A file counts as done when its output decrypts to the same plaintext as its
// original, which also exposes outputs that an earlier run made with a wrong password.
class Mover {
 public:
  struct Setting {
    const RekeyRequest& request;
    const Plan& plan;
    const Module& module;
    const Scheme& from;
    const Scheme& to;
    const std::optional<ChecksumList>& checksums;
    Progress& progress;
  };

  struct Result {
    bool was_done_before = false;
    std::optional<struct stat> original;  // As it was read; absent if it had gone already.
  };

  explicit Mover(const Setting& setting);

  // Throws if the file fails, and then leaves everything as it was.
  Result move(const Task& task);

  // Removes an original that move() has dealt with, unless it has changed since.
  void remove_original(const Task& task, const struct stat& as_read) const;

 private:
  struct Job;

  bool move_in_place(const Job& job, const File& source);
  bool move_beside(const Job& job, const File& source);
  bool holds(const Job& job, const File& file, const std::optional<Block>& fingerprint);
  void convert(const Job& job, const File& source, bool replacing);
  Block decrypt(const Job& job, Input& input, const Scheme& scheme, const Keys& keys,
                const Checksum* checksum, const std::vector<Stage*>& later_stages = {});

  Setting setting_;
  std::size_t threads_;
  BufferPool buffers_;
  Cipher gcm_;
  Secret fingerprint_key_;
};

}  // namespace gpucrypt::cli
