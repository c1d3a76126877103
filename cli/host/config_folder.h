#pragma once

#include <filesystem>

namespace gpucrypt::cli {

// A folder for the configs that `run` writes, made if need be. A config can load code, so no other
// user can change this folder or swap it for another. Every user can reach it, if there is such a
// place: a child that changes its user and can't read the config loses the machine's policy too.
std::filesystem::path config_folder();

}  // namespace gpucrypt::cli
