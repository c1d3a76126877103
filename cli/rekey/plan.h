#pragma once

#include <sys/types.h>

#include <cstdint>
#include <set>
#include <string>
#include <vector>

#include "cli/rekey/request.h"

namespace gpucrypt::cli {

struct Task {
  std::string source;
  std::string name;  // The path below the source's folder, and so below the output folder.
  std::uint64_t size = 0;
  std::string problem;  // Why it is bound to fail, if that is known already.
};

// All that a request covers, found before any file is written.
struct Plan {
  std::vector<Task> tasks;  // The largest first, so that no long file starts last.
  std::vector<Task> empty_folders;
  std::vector<std::string> skipped;  // Symbolic links, devices and the like.
  std::set<std::pair<dev_t, ino_t>> originals;
  std::uint64_t total_size = 0;
};

Plan make_plan(const RekeyRequest& request);

}  // namespace gpucrypt::cli
