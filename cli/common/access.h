#pragma once

#include <filesystem>

#include "cli/common/file.h"

namespace gpucrypt::cli {

// Gives a file or folder the owner, as far as we may, and the permissions of another. A folder
// stays open to its owner, so that it can be filled.
void copy_access(const std::filesystem::path& model, const File& file);

}  // namespace gpucrypt::cli
