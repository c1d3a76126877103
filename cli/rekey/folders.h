#pragma once

#include <filesystem>

#include "cli/rekey/request.h"

// The output's folders get the owners and permissions of the originals', which may be all that
// keeps others from the files inside. Folders that exist already are left as they are.
namespace gpucrypt::cli {

void create_output_folder(const RekeyRequest& request);

// Creates `name`, and what leads to it, in the output folder. `model` is its original.
void create_subfolder(const RekeyRequest& request, const std::filesystem::path& name,
                      const std::filesystem::path& model);

}  // namespace gpucrypt::cli
