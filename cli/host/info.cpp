#include <openssl/conf.h>

#include <algorithm>
#include <fstream>

#include "cli/common/arguments.h"
#include "cli/common/error.h"
#include "cli/common/module.h"
#include "cli/common/text.h"
#include "cli/common/units.h"
#include "cli/host/commands.h"
#include "cli/host/preference.h"
#include "cli/stream/pipeline.h"

namespace gpucrypt::cli {
namespace {

constexpr std::string_view kHelp = R"(Usage: gpucrypt info [--check]

Says what was found: OpenSSL, its config, the module, the driver, the GPUs, the CPU and the options
in force. Then it loads the config as an ordinary program would, and says whether that gives our
ciphers; if not, it says why and prints the lines that fix it.

  --check   exit with status 1 unless ordinary programs get our ciphers
)";

void print_row(std::string label, std::string_view text) {
  constexpr std::size_t kLabelWidth = 10;
  for (const std::string_view line : split(text, '\n')) {
    label.resize(kLabelWidth, ' ');
    print(label.append(line).append("\n"));
    label.clear();
  }
}

std::string cpu_fact(std::string_view name) {
  std::ifstream facts("/proc/cpuinfo");
  for (std::string line; std::getline(facts, line);) {
    const std::size_t colon = line.find(':');
    if (colon != std::string::npos && trim(std::string_view(line).substr(0, colon)) == name) {
      return std::string(trim(std::string_view(line).substr(colon + 1)));
    }
  }
  return "";
}

std::string describe_cpu() {
  const std::string flags = " " + cpu_fact("flags") + cpu_fact("Features") + " ";
  std::vector<std::string> found;
  for (const std::string flag : {"aes", "vaes", "pclmulqdq", "pmull", "avx2", "avx512f"}) {
    if (flags.find(" " + flag + " ") != std::string::npos) {
      found.push_back(flag);
    }
  }
  const std::string model = cpu_fact("model name");
  return (model.empty() ? "" : model + "\n") +
         "features: " + (found.empty() ? "none" : join(found, " "));
}

void print_provider(const Module& module) {
  print_row("Module", module.path().native() + ", version " + module.version());
  const std::string devices = module.text(GPUCRYPT_PARAM_DEVICES);
  const std::string driver = module.text(GPUCRYPT_PARAM_DRIVER);
  print_row("Driver", driver.empty() ? "none in use" : "CUDA " + driver);
  print_row("GPUs", devices.empty() ? "none: " + module.text(GPUCRYPT_PARAM_GPU_REASON) : devices);
  print_row("CPU", describe_cpu() + "\n" + count_of(thread_limit(module), "thread") +
                       ", bitsliced DES: " + module.text(GPUCRYPT_PARAM_CPU_WIDTH));
  print_row("Options", module.text(GPUCRYPT_PARAM_OPTIONS));
}

// What a program sees that leaves everything to OpenSSL's default context.
struct Trial {
  std::string errors;
  bool loaded = false;
  bool rest_works = false;
  std::vector<std::string> ours;      // Of the ciphers that the provider offers there...
  std::vector<std::string> not_ours;  // ...those that a fetch by name does and doesn't give.

  [[nodiscard]] bool succeeded() const { return rest_works && !ours.empty() && not_ours.empty(); }
};

bool is_ours(const EVP_CIPHER* cipher) {
  return cipher != nullptr &&
         std::string_view(OSSL_PROVIDER_get0_name(EVP_CIPHER_get0_provider(cipher)))
                 .find(GPUCRYPT_PROVIDER_NAME) != std::string_view::npos;
}

Trial try_as_ordinary_program() {
  Trial trial;
  // main() kept OpenSSL from doing this by itself, which would also have hidden the errors.
  CONF_modules_load_file_ex(nullptr, nullptr, nullptr,
                            CONF_MFLAGS_DEFAULT_SECTION | CONF_MFLAGS_IGNORE_MISSING_FILE);
  trial.errors = take_openssl_errors();
  // First, since asking for a cipher makes a lone gpucrypt bring in the default provider.
  trial.rest_works = Digest(EVP_MD_fetch(nullptr, "SHA256", nullptr)) != nullptr;
  std::vector<std::string> offered;
  const auto collect = [](EVP_CIPHER* cipher, void* names) {
    if (is_ours(cipher)) {
      static_cast<std::vector<std::string>*>(names)->emplace_back(EVP_CIPHER_get0_name(cipher));
    }
  };
  EVP_CIPHER_do_all_provided(nullptr, collect, &offered);
  std::ranges::sort(offered);
  trial.loaded = !offered.empty();
  for (const std::string& name : offered) {
    const Cipher cipher(EVP_CIPHER_fetch(nullptr, name.c_str(), nullptr));
    (is_ours(cipher.get()) ? trial.ours : trial.not_ours).push_back(name);
  }
  take_openssl_errors();
  return trial;
}

void print_reasons(const OpensslConfig& config, const Trial& trial, const std::string& load_error) {
  std::vector<std::string> reasons = find_obstacles(config);
  if (!load_error.empty()) {
    reasons.push_back(load_error);
  } else if (reasons.empty() && !trial.loaded) {
    reasons.emplace_back("OpenSSL can't find or load the module from this config");
  } else if (reasons.empty() && !trial.rest_works) {
    reasons.emplace_back("SHA-256 doesn't work under this config; activate the default provider");
  } else if (reasons.empty()) {
    reasons.push_back("another provider wins " + join(trial.not_ours, ", "));
  }
  if (!trial.errors.empty() && config.problem().empty() && load_error.empty()) {
    reasons.push_back("OpenSSL says: " + trial.errors);
  }
  print("  - " + join(reasons, "\n  - ") + "\n");
}

void print_remedy(const OpensslConfig& config, const Module& module) {
  if ((config.exists() && !config.problem().empty()) || !find_veto(config).empty()) {
    return;  // No lines of ours can mend these.
  }
  const std::string lines = lines_to_prefer(config, module.path());
  if (!lines.empty()) {
    print("\nTo fix that, add these lines at the end of " + quote(config.path().native()) +
          ":\n\n");
    for (const std::string_view line : split(lines, '\n')) {
      print(std::string("    ").append(line).append("\n"));
    }
    print("\nFor one program, with no change to the system: gpucrypt run -- PROGRAM\n");
  }
}

}  // namespace

int info_command(std::span<char* const> args) {
  bool check = false;
  for (Arguments words(args); words.next();) {
    if (words.is_help()) {
      print(kHelp);
      return 0;
    }
    if (!words.is("check")) {
      words.reject();
    }
    check = true;
  }

  const OpensslConfig config;
  print_row("gpucrypt", GPUCRYPT_COMMAND_VERSION);
  print_row("OpenSSL", OpenSSL_version(OPENSSL_VERSION));
  print_row("Config",
            config.path().native() + (config.problem().empty() ? "" : ": " + config.problem()));
  std::optional<Module> module;
  std::string load_error;
  try {
    print_provider(module.emplace());
  } catch (const Error& error) {
    load_error = error.what();
    print_row("Module", load_error);
  }

  const Trial trial = try_as_ordinary_program();
  if (trial.succeeded()) {
    print("\nOrdinary programs get gpucrypt's ciphers: " + join(trial.ours, " ") + "\n");
    return load_error.empty() ? 0 : 1;
  }
  print(trial.ours.empty()
            ? "\nOrdinary programs do not get gpucrypt's ciphers:\n"
            : "\nOrdinary programs get gpucrypt's ciphers, but not as they should:\n");
  print_reasons(config, trial, load_error);
  if (module) {
    print_remedy(config, *module);
  }
  return check || !load_error.empty() ? 1 : 0;
}

}  // namespace gpucrypt::cli
