// What `info` finds out.
#pragma once

#include <cstddef>
#include <optional>
#include <string>
#include <utility>
#include <vector>

namespace gpucrypt::cli {

struct Findings {
  // What the module says when the command loads it.
  struct Provider {
    std::string path;
    std::string version;
    std::string driver;
    std::vector<std::string> gpus;
    std::string gpu_reason;
    std::size_t threads = 0;
    std::string cpu_des;
    std::string cpu_aes;
    std::vector<std::pair<std::string, std::string>> options;
  };

  // What a program gets that leaves everything to OpenSSL's config.
  struct Programs {
    bool ok = false;
    std::vector<std::string> ciphers;  // Ours.
    std::vector<std::string> reasons;  // Why it isn't ok.
    std::string lines_to_add;          // To the config, where that would make it so.
  };

  std::string config_path;
  std::string config_problem;
  std::string cpu_model;
  std::vector<std::string> cpu_features;
  std::optional<Provider> provider;
  std::string load_error;  // Why there is no provider.
  Programs programs;
  std::vector<std::string> warnings;
};

// It loads the config into OpenSSL's default context, so it can be called only once.
Findings investigate();

}  // namespace gpucrypt::cli
