#include <fcntl.h>
#include <openssl/crypto.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <cstdio>
#include <exception>
#include <span>
#include <string>
#include <string_view>

#include "cli/common/error.h"
#ifdef GPUCRYPT_HAS_BENCH
#include "cli/bench/command.h"
#endif

namespace gpucrypt::cli {
namespace {

struct Command {
  const char* name;
  const char* summary;
  int (*run)(std::span<char* const> args);
};

constexpr Command kCommands[] = {
#ifdef GPUCRYPT_HAS_BENCH
    {"bench", "compare stock OpenSSL, CPU threads and the GPU on this machine", bench_command},
#endif
    {"", "", nullptr}};

}  // namespace
}  // namespace gpucrypt::cli

int main(int argc, char** argv) {
  OPENSSL_init_crypto(OPENSSL_INIT_NO_LOAD_CONFIG, nullptr);
  try {
    for (const auto& command : gpucrypt::cli::kCommands) {
      if (argc > 1 && command.run != nullptr && std::string_view(argv[1]) == command.name) {
        return command.run({argv + 2, argv + argc});
      }
    }
    throw gpucrypt::cli::UsageError("unknown command");
  } catch (const gpucrypt::cli::UsageError& error) {
    (void)std::fprintf(stderr, "gpucrypt: %s\n", error.what());
    return 2;
  } catch (const std::exception& error) {
    (void)std::fprintf(stderr, "gpucrypt: %s\n", error.what());
    return 1;
  }
}
