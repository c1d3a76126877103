#include "cli/rekey/request.h"

#include "cli/common/text.h"

namespace gpucrypt::cli {
namespace {

constexpr std::size_t kMostJobs = 256;

constexpr std::string_view kHelp =
    R"(Usage: gpucrypt rekey --from CIPHER [FLAG...] --to CIPHER [FLAG...] --output FOLDER PATH...

Moves files made by openssl enc to another cipher and key, many at once, with no plaintext on disk.
A folder's contents land in FOLDER under their own paths, and a file under its name. Every output is
read back before it gets its name. To resume, run the same command again. The names of files that
failed go to standard output.

  --from CIPHER FLAG...  how the files are encrypted now
  --to CIPHER FLAG...    how they are to be: with a fresh salt each, and -pbkdf2 unless -nopbkdf2
  -o, --output FOLDER    where the new files go
  --checksums FILE       check each plaintext against a list from sha256sum or the like
  --files-from FILE      take only the files that FILE (- for standard input) lists, one a line;
                         they lie within the one PATH, which is . by default
  -0, --null             names in that list, and on standard output, end with a zero byte
  --overwrite            replace an existing output that holds something else
  --remove-originals     remove each original whose checksum matched; without --checksums, remove
                         them all at the end if no file failed, which takes several padded files
  --replace              put each new file in its original's place; needs --checksums
  -j, --jobs N           how many files to move at once; one for each core by default
  -v, --verbose          print the summary even if standard error is no terminal

Each FLAG is one of openssl enc's, and belongs to the --from or --to before it:
)";

constexpr std::string_view kHelpEnd = R"(
Example: gpucrypt rekey --from des3 -md md5 -pass file:old.txt \
                        --to aes-256-cbc -pass file:new.txt --output new old
)";

bool take_own_flag(Arguments& words, RekeyRequest& request) {
  if (words.is("output") || words.is("o")) {
    request.output = words.value();
  } else if (words.is("files-from")) {
    request.file_list = words.value();
  } else if (words.is("checksums")) {
    request.checksum_list = words.value();
  } else if (words.is("null") || words.is("0")) {
    request.name_separator = '\0';
  } else if (words.is("replace")) {
    request.replace = true;
  } else if (words.is("remove-originals")) {
    request.remove_originals = true;
  } else if (words.is("overwrite")) {
    request.overwrite = true;
  } else if (words.is("jobs") || words.is("j")) {
    request.jobs = words.number(1, kMostJobs);
  } else if (words.is("verbose") || words.is("v")) {
    request.verbose = true;
  } else {
    return false;
  }
  return true;
}

CipherOptions& start_side(Arguments& words, RekeyRequest& request) {
  CipherOptions& side = words.is("from") ? request.from : request.to;
  const std::string_view cipher = words.value();
  if (cipher.find(' ') != std::string_view::npos) {  // Not quoted, since it may hold a password.
    throw UsageError(quote(words.word()) + " takes a cipher's name, and then flags as words of " +
                     "their own, without quotation marks around them all");
  }
  side.take_cipher(cipher);
  return side;
}

void check_places(const RekeyRequest& request) {
  if (request.sources.empty()) {
    throw UsageError("name a file or folder, or give --files-from");
  }
  if (request.file_list && request.sources.size() != 1) {
    throw UsageError("--files-from goes with one folder, within which the listed files lie");
  }
  if (request.replace != request.output.empty()) {
    throw UsageError("give either --output FOLDER or --replace");
  }
  if (request.replace && (request.remove_originals || request.overwrite)) {
    throw UsageError("--remove-originals and --overwrite go with --output, not with --replace");
  }
  if (request.replace && !request.checksum_list) {
    throw UsageError(
        "--replace needs --checksums: padding proves neither a password nor which "
        "files are done. Without a list, use --output with --remove-originals");
  }
  if (request.file_list == "-" && request.checksum_list == "-") {
    throw UsageError("--files-from and --checksums can't both read standard input");
  }
}

// The flag, if any, that would give every output the same key and IV.
std::string find_fixing_flag(const CipherOptions& to) {
  if (to.iv_hex) {
    return "-iv";
  }
  if (to.key_hex && !to.names_password()) {
    return "";  // ECB, which has no IV, or a mistake that Scheme reports.
  }
  if (!to.salted) {
    return "-nosalt";
  }
  return to.salt_hex ? "-S" : "";
}

// A folder or list counts as several even if it holds one file: it may be one share of many.
void check_fresh_ivs(const RekeyRequest& request) {
  const bool several = request.file_list || request.sources.size() > 1 ||
                       std::filesystem::is_directory(request.sources.front());
  const std::string flag = find_fixing_flag(request.to);
  if (several && !flag.empty()) {
    throw UsageError(flag + " after --to would give several files the same salt or IV, which " +
                     "reveals their contents; use a password and leave it out");
  }
}

}  // namespace

std::optional<RekeyRequest> parse_rekey_request(std::span<char* const> args) {
  RekeyRequest request;
  request.to.pbkdf2 = true;
  CipherOptions* side = nullptr;
  for (Arguments words(args); words.next();) {
    if (words.is_help()) {
      print(std::string(kHelp).append(kCipherOptionsHelp).append(kHelpEnd));
      return std::nullopt;
    }
    if (words.is_operand()) {
      request.sources.emplace_back(words.word());
    } else if (words.is("from") || words.is("to")) {
      side = &start_side(words, request);
    } else if (take_own_flag(words, request)) {
      continue;
    } else if (side == nullptr) {
      throw UsageError(quote(words.word()) + " is no option of rekey, and follows neither --from " +
                       "nor --to");
    } else if (words.is("nopbkdf2")) {
      side->pbkdf2 = false;
    } else {
      side->take(words);
    }
  }
  if (request.from.cipher.empty() || request.to.cipher.empty()) {
    throw UsageError("give both --from CIPHER and --to CIPHER");
  }
  if (request.file_list && request.sources.empty()) {
    request.sources.emplace_back(".");
  }
  check_places(request);
  check_fresh_ivs(request);
  return request;
}

}  // namespace gpucrypt::cli
