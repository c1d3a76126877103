// Usage: check_backends [CHECK WIDTH aes|des]
//
// Runs a check on every cipher and direction of one implementation, and prints a line for each.
// With no arguments it lists the widths that this CPU runs, and their implementations.
#include <map>
#include <string_view>

#include "test/cpu/subject.h"

int main(int argc, char** argv) {
  using namespace gpucrypt;
  using namespace gpucrypt::cpu;
  if (argc != 4) {
    for (const Width& width : supported_widths()) {
      std::printf("%s %s %s\n", width.name, width.des->name,
                  width.aes != nullptr ? width.aes->name : "stock");
    }
    return 0;
  }
  const std::map<std::string_view, void (*)(const Subject&)> checks = {
      {"bytes", check_bytes},
      {"leftovers", check_leftovers},
      {"no-memory", check_without_memory},
      {"track", [](const Subject& subject) { track_secrets(subject, false); }},
      {"track-tables", [](const Subject& subject) { track_secrets(subject, true); }}};
  const bool is_des = std::string_view(argv[3]) == "des";
  for (const Width& width : supported_widths()) {
    const Implementation* implementation = is_des ? width.des : width.aes;
    if (std::string_view(argv[2]) != width.name || implementation == nullptr) {
      continue;
    }
    for (const CipherSpec& cipher : kCiphers) {
      for (const Operation operation : {cipher.operation(false), cipher.operation(true)}) {
        if (operation.is_des() == is_des) {
          checks.at(argv[1])({cipher, operation, implementation->backend_for(operation)});
          std::printf("%s %s\n", implementation->name, cipher.name);
        }
      }
    }
  }
}
