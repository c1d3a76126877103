#include "cli/rekey/folders.h"

#include <sys/stat.h>

#include "cli/common/access.h"
#include "cli/common/error.h"
#include "cli/common/output_file.h"

namespace gpucrypt::cli {
namespace {

namespace fs = std::filesystem;

// Unlike parent_path(), it sees past a closing slash.
fs::path parent_of(const fs::path& folder) {
  return (folder.has_filename() ? folder : folder.parent_path()).parent_path();
}

void create_like(const fs::path& folder, const fs::path& model) {
  if (mkdir(folder.c_str(), S_IRWXU) == 0) {
    copy_access(model, File::open_for_reading(folder));
  } else if (errno != EEXIST) {
    throw_system_error("can't create the folder " + quote(folder.native()));
  }
}

}  // namespace

void create_output_folder(const RekeyRequest& request) {
  const fs::path& source = request.sources.front();
  if (request.sources.size() == 1 && fs::is_directory(source)) {
    create_folders(parent_of(fs::absolute(request.output)));
    create_like(request.output, source);
  }
  create_folders(request.output);
}

void create_subfolder(const RekeyRequest& request, const fs::path& name, const fs::path& model) {
  if (!name.empty() && !fs::is_directory(request.output / name)) {
    create_subfolder(request, parent_of(name), model / "..");
    create_like(request.output / name, model);
  }
}

}  // namespace gpucrypt::cli
