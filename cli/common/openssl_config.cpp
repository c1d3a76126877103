#include "cli/common/openssl_config.h"

#include "cli/common/error.h"

namespace gpucrypt::cli {

OpensslConfig::OpensslConfig(std::string application) : application_(std::move(application)) {
  char* name = CONF_get1_default_config_file();
  path_ = name != nullptr ? name : "";
  OPENSSL_free(name);

  std::error_code ignored;
  exists_ = std::filesystem::exists(path_, ignored);
  if (!exists_) {
    problem_ = "there is no such file";
    return;
  }
  parsed_.reset(NCONF_new(nullptr));
  long line = 0;
  if (!parsed_ || NCONF_load(parsed_.get(), path_.c_str(), &line) <= 0) {
    parsed_.reset();
    problem_ = "OpenSSL can't read it: " + take_openssl_errors();
  }
  take_openssl_errors();  // An absent .include leaves an error behind, though loading succeeds.
}

OpensslConfig::Entries OpensslConfig::entries(const std::string& section) const {
  Entries result;
  if (!parsed_ || section.empty()) {
    return result;
  }
  const auto* values = NCONF_get_section(parsed_.get(), section.c_str());
  for (int i = 0; i < sk_CONF_VALUE_num(values); ++i) {
    const CONF_VALUE* entry = sk_CONF_VALUE_value(values, i);
    result.emplace_back(entry->name, entry->value);
  }
  return result;
}

std::optional<std::string> OpensslConfig::value(const std::string& section,
                                                const std::string& key) const {
  for (const auto& [name, text] : entries(section)) {
    if (name == key) {
      return text;
    }
  }
  return std::nullopt;
}

std::string OpensslConfig::init_section() const {
  return value("default", application_).value_or("");
}

std::string OpensslConfig::providers_section() const {
  return value(init_section(), "providers").value_or("");
}

std::string OpensslConfig::algorithms_section() const {
  return value(init_section(), "alg_section").value_or("");
}

std::string OpensslConfig::provider_section(const std::string& provider) const {
  for (const auto& [name, section] : entries(providers_section())) {
    if (value(section, "identity").value_or(name) == provider) {
      return section;
    }
  }
  return "";
}

}  // namespace gpucrypt::cli
