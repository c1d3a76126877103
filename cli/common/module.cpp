#include "cli/common/module.h"

#include <openssl/core_names.h>
#include <openssl/params.h>

#include <array>
#include <cctype>
#include <cstdlib>
#include <optional>
#include <vector>

#include "cli/common/error.h"
#include "cli/common/openssl_config.h"
#include "cli/common/units.h"

namespace gpucrypt::cli {
namespace {

namespace fs = std::filesystem;

// Sets variables for as long as it lives. OpenSSL 3.0 has no other way to hand options to a
// provider that a program loads itself.
class ScopedEnvironment {
 public:
  ScopedEnvironment() = default;
  ScopedEnvironment(const ScopedEnvironment&) = delete;
  ScopedEnvironment& operator=(const ScopedEnvironment&) = delete;

  ~ScopedEnvironment() {
    for (const auto& [name, value] : earlier_) {
      if (value) {
        setenv(name.c_str(), value->c_str(), 1);
      } else {
        unsetenv(name.c_str());
      }
    }
  }

  void set(const std::string& name, const std::string& value) {
    const char* earlier = std::getenv(name.c_str());
    earlier_.emplace(name, earlier != nullptr ? std::optional<std::string>(earlier) : std::nullopt);
    setenv(name.c_str(), value.c_str(), 1);
  }

 private:
  std::map<std::string, std::optional<std::string>> earlier_;
};

Cipher fetch_cipher(OSSL_LIB_CTX* context, const std::string& name, const char* properties) {
  Cipher cipher(EVP_CIPHER_fetch(context, name.c_str(), properties));
  if (!cipher) {
    take_openssl_errors();
    throw Error("there is no cipher " + quote(name) + " with " + properties);
  }
  return cipher;
}

}  // namespace

fs::path find_module() {
  std::error_code ignored;
  const fs::path beside_us = fs::read_symlink("/proc/self/exe", ignored).parent_path();
  std::vector<fs::path> folders = {beside_us};
  if (const char* folder = std::getenv("OPENSSL_MODULES")) {
    folders.emplace_back(folder);
  }
  if (!beside_us.empty()) {
    folders.push_back((beside_us / GPUCRYPT_MODULE_FROM_COMMAND).lexically_normal());
  }
  folders.emplace_back(GPUCRYPT_MODULE_DIR);
  std::erase(folders, fs::path());

  std::string tried;
  for (const fs::path& folder : folders) {
    const fs::path candidate = folder / GPUCRYPT_PROVIDER_NAME ".so";
    if (fs::is_regular_file(candidate, ignored)) {
      return fs::absolute(candidate);
    }
    tried += (tried.empty() ? "" : " or ") + quote(folder.native());
  }
  throw Error("gpucrypt.so is not in " + tried + "; install it, or set OPENSSL_MODULES");
}

std::string option_variable(const std::string& option) {
  std::string name = "GPUCRYPT_";
  for (const char c : option) {
    name += static_cast<char>(std::toupper(static_cast<unsigned char>(c)));
  }
  return name;
}

Module::Module(const Options& overrides, fs::path path)
    : path_(std::move(path)), context_(OSSL_LIB_CTX_new()) {
  if (context_) {
    stock_.reset(OSSL_PROVIDER_load(context_.get(), "default"));
  }
  if (!stock_) {
    throw_openssl_error("can't load OpenSSL's default provider");
  }

  ScopedEnvironment environment;
  const OpensslConfig config;
  for (const auto& [key, value] : config.entries(config.provider_section(GPUCRYPT_PROVIDER_NAME))) {
    if (std::getenv(option_variable(key).c_str()) == nullptr) {
      environment.set(option_variable(key), value);
    }
  }
  for (const auto& [key, value] : overrides) {
    environment.set(option_variable(key), value);
  }
  ours_.reset(OSSL_PROVIDER_load(context_.get(), path_.c_str()));
  if (!ours_) {
    throw_openssl_error("can't load " + quote(path_.native()));
  }
}

Cipher Module::fetch(const std::string& name) const {
  return fetch_cipher(context(), name, GPUCRYPT_PROPERTY);
}

Cipher Module::fetch_stock(const std::string& name) const {
  return fetch_cipher(context(), name, "provider=default");
}

bool Module::offers(const std::string& cipher) const {
  const Cipher found(EVP_CIPHER_fetch(context(), cipher.c_str(), GPUCRYPT_PROPERTY));
  take_openssl_errors();
  return found != nullptr;
}

void Module::read(OSSL_PARAM& parameter) const {
  std::array request = {parameter, OSSL_PARAM_construct_end()};
  if (OSSL_PROVIDER_get_params(ours_.get(), request.data()) != 1 ||
      OSSL_PARAM_modified(request.data()) == 0) {
    throw_openssl_error(quote(path_.native()) + " doesn't give the parameter " + parameter.key);
  }
  parameter = request.front();
}

std::uint64_t Module::counter(const char* parameter) const {
  std::uint64_t value = 0;
  OSSL_PARAM request = OSSL_PARAM_construct_uint64(parameter, &value);
  read(request);
  return value;
}

std::string Module::text(const char* parameter) const {
  constexpr std::size_t kLongestText = 16384;
  std::string value(kLongestText, '\0');
  OSSL_PARAM request = OSSL_PARAM_construct_utf8_string(parameter, value.data(), value.size());
  read(request);
  value.resize(request.return_size);
  return value;
}

const gpucrypt_allocator& Module::allocator() const {
  void* pointer = nullptr;
  OSSL_PARAM request = OSSL_PARAM_construct_octet_ptr(GPUCRYPT_PARAM_ALLOCATOR, &pointer, 0);
  read(request);
  if (pointer == nullptr) {
    throw Error(quote(path_.native()) + " has no allocator");
  }
  return *static_cast<const gpucrypt_allocator*>(pointer);
}

std::string Module::option(const std::string& name) const {
  const std::string lines = "\n" + text(GPUCRYPT_PARAM_OPTIONS);
  const std::string label = "\n" + name + "=";
  const std::size_t found = lines.find(label);
  if (found == std::string::npos) {
    throw Error(quote(path_.native()) + " has no option " + name);
  }
  const std::size_t start = found + label.size();
  return lines.substr(start, lines.find('\n', start) - start);
}

std::string Module::version() const {
  char* value = nullptr;
  OSSL_PARAM request = OSSL_PARAM_construct_utf8_ptr(OSSL_PROV_PARAM_VERSION, &value, 0);
  read(request);
  return value != nullptr ? value : "";
}

std::string describe_work(const Module& module) {
  return format_size(module.counter(GPUCRYPT_PARAM_GPU_BYTES)) + " on the GPU, " +
         format_size(module.counter(GPUCRYPT_PARAM_CPU_BYTES)) + " on the CPU";
}

}  // namespace gpucrypt::cli
