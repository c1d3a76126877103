#include "cli/rekey/plan.h"

#include <algorithm>
#include <system_error>
#include <unordered_map>

#include "cli/common/temporary_name.h"
#include "cli/common/text.h"

namespace gpucrypt::cli {
namespace {

namespace fs = std::filesystem;

constexpr std::size_t kLongestList = kGiB;

// The path of `file` within the canonical folder `root`, however either was spelled, or nothing.
std::optional<fs::path> path_within(const fs::path& root, const fs::path& file) {
  std::error_code error;
  const fs::path full = fs::current_path() / file;
  const fs::path folder = fs::weakly_canonical(full.parent_path(), error);
  const fs::path relative = (folder / full.filename()).lexically_normal().lexically_relative(root);
  if (error || relative.empty() || *relative.begin() == "..") {
    return std::nullopt;
  }
  return relative;
}

class Planner {
 public:
  explicit Planner(const RekeyRequest& request) : request_(request) {
    has_output_ = stat(request.output.c_str(), &output_) == 0;
    if (has_output_ && !S_ISDIR(output_.st_mode)) {
      throw UsageError("--output takes a folder, and " + quote(request.output.native()) +
                       " is not one");
    }
  }

  Plan make() && {
    for (const fs::path& source : request_.sources) {
      struct stat status = {};
      if (stat(source.c_str(), &status) == 0 && is_output_folder(status)) {
        throw UsageError("--output is the folder of the originals; name another, or use --replace");
      }
      if (request_.file_list) {
        add_listed(source);
      } else if (S_ISDIR(status.st_mode)) {
        add_folder(source, "");
      } else {
        add(source, source.filename(), /*follow_link=*/true);
      }
    }
    std::ranges::stable_sort(plan_.tasks, std::ranges::greater(), &Task::size);
    return std::move(plan_);
  }

 private:
  [[nodiscard]] bool is_output_folder(const struct stat& status) const {
    return has_output_ && same_file(status, output_);
  }

  void add_listed(const fs::path& folder) {
    if (!fs::is_directory(folder)) {
      throw UsageError("--files-from goes with a folder, and " + quote(folder.native()) +
                       " is not one");
    }
    const fs::path root = fs::canonical(folder);
    if (!request_.replace) {
      const fs::path output = fs::weakly_canonical(fs::absolute(request_.output));
      inner_output_ = path_within(root, output) ? std::optional(output) : std::nullopt;
    }
    const File file = File::open_input(*request_.file_list);
    const std::string list = file.read_all(kLongestList);
    const bool lines = request_.name_separator == '\n';
    if (lines && list.find('\0') != std::string::npos) {
      throw Error(file.label() + " holds zero bytes: add --null, or save it as UTF-8");
    }
    for (const std::string_view entry : lines ? split_lines(list) : split(list, '\0')) {
      // White space around a typed name is a slip, unless there is such a file.
      std::error_code ignored;
      const bool exact = !lines || trim(entry) == entry || fs::exists(entry, ignored);
      add_listed_path(folder, root, exact ? entry : trim(entry));
    }
  }

  void add_listed_path(const fs::path& folder, const fs::path& root, const fs::path& path) {
    if (path.empty()) {
      return;
    }
    const std::optional<fs::path> name = path_within(root, path);
    if (!name) {
      add_failure(path, "it lies outside " + quote(folder.native()) +
                            "; list files by their paths from the current folder");
    } else if (!inner_output_ || !path_within(*inner_output_, path)) {
      add(path, *name, /*follow_link=*/*name == ".");
    }
  }

  void add_folder(const fs::path& folder, const fs::path& name) {
    std::error_code error;
    std::vector<fs::path> entries;
    for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
         entry.increment(error)) {
      entries.push_back(entry->path());
    }
    if (error) {
      add_failure(folder, "can't read the folder: " + error.message());
    } else if (entries.empty()) {
      plan_.empty_folders.push_back({folder, name.lexically_normal(), 0, ""});
    }
    std::ranges::sort(entries);
    for (const fs::path& entry : entries) {
      add(entry, name / entry.filename(), /*follow_link=*/false);
    }
  }

  void add(const fs::path& source, const fs::path& name, bool follow_link) {
    struct stat status = {};
    const bool found = (follow_link ? stat : lstat)(source.c_str(), &status) == 0;
    if (!found || (S_ISREG(status.st_mode) && !TemporaryName::matches(source))) {
      add_file(source, name.lexically_normal(), status);  // Opening it will say what is wrong.
    } else if (!S_ISDIR(status.st_mode)) {
      plan_.skipped.push_back(source);
    } else if (!is_output_folder(status)) {
      add_folder(source, name);
    }
  }

  void add_file(const fs::path& source, const fs::path& name, const struct stat& status) {
    std::error_code ignored;
    const std::string destination = request_.replace ? fs::weakly_canonical(source, ignored) : name;
    const auto [earlier, is_new] = source_of_.emplace(destination, source);
    if (is_new) {
      const auto size = static_cast<std::uint64_t>(status.st_size);
      plan_.tasks.push_back({source, name, size, ""});
      plan_.originals.emplace(status.st_dev, status.st_ino);
      plan_.total_size += size;
    } else if (!fs::equivalent(source, earlier->second, ignored)) {
      add_failure(source,
                  "its output would have the same name as that of " + quote(earlier->second));
    }
  }

  void add_failure(const fs::path& source, const std::string& problem) {
    plan_.tasks.push_back({source, "", 0, problem});
  }

  const RekeyRequest& request_;
  struct stat output_ = {};
  bool has_output_;
  std::optional<fs::path> inner_output_;  // The output folder, if a list could name its files.
  std::unordered_map<std::string, std::string> source_of_;
  Plan plan_;
};

}  // namespace

Plan make_plan(const RekeyRequest& request) { return Planner(request).make(); }

}  // namespace gpucrypt::cli
