// A keyset, as Tink writes it:
//
//   {"primaryKeyId": 7,
//    "key": [{"keyData": {"typeUrl": "...", "value": "base64", "keyMaterialType": "SYMMETRIC"},
//             "status": "ENABLED", "keyId": 7, "outputPrefixType": "RAW"}]}
#include "cli/tink/keyset.h"

#include <algorithm>
#include <cctype>
#include <cstring>
#include <set>

#include "cli/common/file_formats.h"
#include "cli/common/json.h"
#include "cli/common/text.h"
#include "cli/stream/base64.h"

namespace gpucrypt::cli::tink {
namespace {

constexpr std::size_t kLongestKeyFile = kMiB;
constexpr int kDeepestNesting = 8;
constexpr std::string_view kKeyType =
    "type.googleapis.com/google.crypto.tink.AesGcmHkdfStreamingKey";

bool is_all(std::string_view text, std::string_view characters) {
  return text.find_first_not_of(characters) == std::string_view::npos;
}

// What a file that is neither kind of key seems to be, and what to do about it.
std::string describe_stranger(std::string_view text) {
  const std::string_view word = trim(text);
  if (word.empty()) {
    return "it is empty";
  }
  if (looks_like_utf16(text)) {
    return "it is UTF-16; save it as UTF-8";
  }
  if (const std::optional<FileFormat> format = recognize_format(word);
      format && format->is_certain) {
    return "it " + format->describe() + "; have a command print the key, as with " +
           "--key-command 'age -d FILE'";
  }
  if (text.find("type.googleapis.com/") != std::string_view::npos && text.front() == '\x08') {
    return "it is a binary keyset; 'tinkey convert-keyset' turns it into JSON";
  }
  if (word.size() == 2 * kRawKeySize && is_all(lower_case(word), "0123456789abcdef")) {
    return "it is hexadecimal; use --key-command 'xxd -r -p FILE'";
  }
  if (word.size() == 44 && word.ends_with('=')) {
    return "it is base64; use --key-command 'base64 -d FILE'";
  }
  const bool has_line_end = text.size() > kRawKeySize && is_all(text.substr(kRawKeySize), "\r\n");
  return has_line_end ? "a line ending follows its 32 bytes; a raw key has none"
                      : "it has " + count_of(text.size(), "byte") +
                            ", and isn't JSON; 'gpucrypt keygen' makes a key";
}

// The library's own messages would quote the text, which is secret.
Json parse_json(std::string_view text) {
  const std::size_t start = text.starts_with(kByteOrderMark) ? kByteOrderMark.size() : 0;
  if (!trim(text.substr(start)).starts_with('{')) {
    throw BadData(describe_stranger(text));
  }
  // Of two members with one name the library keeps the last, and so rotation would lose keys.
  std::vector<std::set<std::string>> names;
  const auto check = [&](int depth, Json::parse_event_t event, const Json& parsed) {
    if (depth > kDeepestNesting) {
      throw BadData("its JSON is nested too deeply");
    }
    if (event == Json::parse_event_t::object_start) {
      names.emplace_back();
    } else if (event == Json::parse_event_t::object_end) {
      names.pop_back();
    } else if (event == Json::parse_event_t::key && !names.back().insert(parsed).second) {
      throw BadData("an object in it has two members with the same name");
    }
    return true;
  };
  try {
    return Json::parse(text, check);
  } catch (const Json::parse_error& error) {
    const auto line = 1 + std::ranges::count(text.substr(0, error.byte - 1), '\n');
    throw BadData("its JSON is malformed or cut short, in line " + std::to_string(line));
  } catch (const Json::out_of_range&) {
    throw BadData("a number in it is too large");
  }
}

// Protocol Buffers' JSON may spell "keyId" as "key_id".
std::string spelling_in(const Json& object, const std::string& name) {
  std::string other;
  for (const unsigned char c : name) {
    other.append(std::isupper(c) != 0 ? "_" : "").push_back(static_cast<char>(std::tolower(c)));
  }
  return object.contains(other) ? other : name;
}

const Json& member(const Json& object, const char* name, Json::value_t type) {
  const auto found = object.find(spelling_in(object, name));
  if (found == object.end()) {
    throw BadData("\"" + std::string(name) + "\" is missing");
  }
  if (found->type() != type) {
    throw BadData("\"" + std::string(name) + "\" should be a JSON " + Json(type).type_name());
  }
  return *found;
}

const std::string& text_member(const Json& object, const char* name) {
  return member(object, name, Json::value_t::string).get_ref<const std::string&>();
}

// Tink for Java has written large IDs as negative numbers.
std::uint32_t id_member(const Json& object, const std::string& name) {
  const auto found = object.find(spelling_in(object, name));
  if (found == object.end()) {
    throw BadData("\"" + name + "\" is missing");
  }
  if (!found->is_number_integer() || found->get<double>() < INT32_MIN ||
      found->get<double>() > UINT32_MAX) {
    throw BadData("\"" + name + "\" should be a whole number of 32 bits");
  }
  return static_cast<std::uint32_t>(found->get<std::int64_t>());
}

// Either alphabet, with or without padding.
Secret decode_base64(std::string_view text) {
  Secret digits = make_secret(text);
  std::ranges::replace(digits, '-', '+');
  std::ranges::replace(digits, '_', '/');
  digits.resize((digits.size() + 3) / 4 * 4, '=');
  Secret bytes;
  try {
    Base64Decoder decoder("");
    decoder.decode(digits, bytes);
    decoder.finish();
  } catch (const BadData&) {
    throw BadData("is damaged: its value isn't base64");
  }
  return bytes;
}

bool is_enabled(const Json& entry) {
  const std::string& status = text_member(entry, "status");
  if (status != "ENABLED" && status != "DISABLED" && status != "DESTROYED") {
    throw BadData("\"status\" should be ENABLED, DISABLED or DESTROYED");
  }
  return status == "ENABLED";
}

std::vector<Key> enabled_keys(const Json& keyset, const std::string& label) {
  if (keyset.contains(spelling_in(keyset, "encryptedKeyset"))) {
    throw BadData("it is an encrypted keyset; have --key-command print it decrypted");
  }
  const std::uint32_t primary = id_member(keyset, "primaryKeyId");
  std::vector<Key> keys;
  for (const Json& entry : member(keyset, "key", Json::value_t::array)) {
    if (!is_enabled(entry)) {
      continue;
    }
    const std::uint32_t id = id_member(entry, "keyId");
    const std::string name = "key " + std::to_string(id) + " ";
    const Json& data = member(entry, "keyData", Json::value_t::object);
    if (const std::string& type = text_member(data, "typeUrl"); type != kKeyType) {
      const std::string problem = name + "is of the type " +
                                  quote(type.substr(type.rfind('.') + 1, 64)) +
                                  ", not AesGcmHkdfStreamingKey";
      if (id == primary) {
        throw BadData(problem);
      }
      warn(std::string(label).append(": ").append(problem).append(", and is left out"));
      continue;
    }
    const std::string& value = text_member(data, "value");
    try {
      keys.push_back(decode_key(decode_base64(value)));
    } catch (const BadData& error) {
      throw BadData(name + error.what());
    }
    keys.back().id = id;
  }
  if (const auto count = std::ranges::count(keys, primary, &Key::id); count != 1) {
    throw BadData("the primary key, " + std::to_string(primary) +
                  (count == 0 ? ", is absent or not enabled" : ", is there more than once"));
  }
  std::stable_partition(keys.begin(), keys.end(),
                        [&](const Key& key) { return key.id == primary; });
  return keys;
}

// Not zero, and not so large that Tink for Java would take it as negative.
std::uint32_t unused_id(const Json& entries) {
  while (true) {
    std::uint32_t id = 0;
    std::memcpy(&id, random_bytes(sizeof id).data(), sizeof id);
    id = id % INT32_MAX + 1;
    const auto has_id = [&](const Json& entry) {
      return entry.value(spelling_in(entry, "keyId"), Json()) == id;
    };
    if (std::ranges::none_of(entries, has_id)) {
      return id;
    }
  }
}

void add_primary_key(Json& keyset, const Layout& layout, const Secret& material) {
  const std::uint32_t id = unused_id(keyset["key"]);
  Base64Encoder encoder(/*one_line=*/true);
  const Json data = {{"typeUrl", kKeyType},
                     {"value", as_text(encoder.encode(encode_key(layout, material), true))},
                     {"keyMaterialType", "SYMMETRIC"}};
  keyset["key"].push_back(
      {{"keyData", data}, {"status", "ENABLED"}, {"keyId", id}, {"outputPrefixType", "RAW"}});
  keyset[spelling_in(keyset, "primaryKeyId")] = id;
}

}  // namespace

KeyFile KeyFile::read(const File& file) {
  Secret bytes;
  Secret more(4 * kKiB);
  while (const std::size_t count = file.read_some(more)) {
    bytes.insert(bytes.end(), more.data(), more.data() + count);
    if (bytes.size() > kLongestKeyFile) {
      throw Error(file.label() + " is no key: it is longer than " + format_size(kLongestKeyFile));
    }
  }
  return {std::move(bytes), file.label()};
}

Keyset::Keyset(const KeyFile& file) {
  if (file.is_raw()) {
    // Random bytes are all printable once in 10^13 tries.
    if (std::ranges::all_of(file.bytes,
                            [](unsigned char c) { return std::isprint(c) || std::isspace(c); })) {
      warn(file.label + " is text, and is used as a raw key; a password is easy to guess that " +
           "way, and 'gpucrypt keygen' makes a real key");
    }
    // Nothing says which segments its files have, so both sizes are tried.
    for (const Template& candidate : kTemplates) {
      if (candidate.layout.aes_key_size == kRawKeySize) {
        keys_.push_back({std::nullopt, candidate.layout, "SHA256", file.bytes});
      }
    }
    return;
  }
  try {
    keys_ = enabled_keys(parse_json(as_text(file.bytes)), file.label);
  } catch (const BadData& error) {
    throw Error("can't use " + file.label + " as a key: " + error.what());
  }
}

std::string with_new_primary_key(const KeyFile* earlier, std::optional<Layout> layout) {
  Json keyset = {{"primaryKeyId", 0}, {"key", Json::array()}};
  if (earlier != nullptr) {
    const Key primary = Keyset(*earlier).primary();
    if (earlier->is_raw()) {
      add_primary_key(keyset, primary.layout, primary.material);
    } else {
      keyset = parse_json(as_text(earlier->bytes));
    }
    layout = layout.value_or(primary.layout);
  }
  const Layout chosen = layout.value_or(kTemplates.front().layout);
  add_primary_key(keyset, chosen, random_bytes(chosen.aes_key_size));
  std::string text = json_text(keyset);
  if (text.size() > kLongestKeyFile) {
    throw Error("with another key the keyset would be longer than " + format_size(kLongestKeyFile));
  }
  return text;
}

}  // namespace gpucrypt::cli::tink
