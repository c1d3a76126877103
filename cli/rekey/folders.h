#pragma once

#include <string>
#include <vector>

#include "cli/rekey/plan.h"

namespace gpucrypt::cli {

// The output's folders. They get the owners and permissions of the originals', which may be all
// that keeps others from the files inside. Folders that exist already are left as they are, but for
// one thing: where the original is read-only, the copy is writable only while this object lives.
class OutputFolders {
 public:
  // Creates them all. The tasks in one that can't be created get that as their problem.
  OutputFolders(const RekeyRequest& request, Plan& plan);
  OutputFolders(const OutputFolders&) = delete;
  OutputFolders& operator=(const OutputFolders&) = delete;
  ~OutputFolders();

 private:
  struct Opened {
    std::string path;
    mode_t lent;  // The owner's permissions that the original lacks.
  };

  void create_root();
  void prepare(const std::string& folder, const std::string& original, bool is_root = false);

  const RekeyRequest& request_;
  std::vector<Opened> opened_;
};

// Finds tasks whose outputs would take one place under two names, as symbolic links and mounts in
// the output folder allow. The first of them gets `shares_output`, and the others a problem.
void find_shared_outputs(const RekeyRequest& request, Plan& plan);

}  // namespace gpucrypt::cli
