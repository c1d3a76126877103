#include "cli/tink/folder.h"

#include <algorithm>
#include <atomic>
#include <cmath>

#include "cli/common/access.h"
#include "cli/common/error.h"
#include "cli/common/output_file.h"
#include "cli/common/threads.h"
#include "cli/stream/piece.h"

namespace gpucrypt::cli::tink {
namespace {

namespace fs = std::filesystem;

std::vector<fs::path> names_in(const fs::path& folder, std::error_code& error) {
  std::vector<fs::path> names;
  for (fs::directory_iterator entry(folder, error), end; !error && entry != end;
       entry.increment(error)) {
    names.push_back(entry->path().filename());
  }
  std::ranges::sort(names);
  return names;
}

void add(Listing& listing, const fs::path& path, const fs::path& name, const fs::path& left_out) {
  struct stat own = {};
  struct stat target = {};
  std::error_code ignored;
  if (lstat(path.c_str(), &own) != 0) {
    listing.files.push_back({name, 0, ""});  // Opening it will say what is wrong.
  } else if (S_ISDIR(own.st_mode)) {
    if (!fs::equivalent(path, left_out, ignored)) {
      listing.folders.push_back(name);
    }
  } else if (stat(path.c_str(), &target) != 0 || !S_ISREG(target.st_mode)) {
    warn("skipping " + quote(path.native()) + ", which is neither a file nor a link to one");
  } else if (TemporaryName::matches(path)) {
    warn("skipping " + quote(path.native()) + ", which is an unfinished output");
  } else {
    listing.files.push_back({name, static_cast<std::uint64_t>(target.st_size), ""});
    listing.total_size += listing.files.back().size;
    if (S_ISLNK(own.st_mode)) {
      listing.link_targets.insert(fs::canonical(path, ignored));
    }
  }
}

}  // namespace

Listing::Listing(const fs::path& root, const fs::path& left_out) : folders(1) {
  // NOLINTNEXTLINE(modernize-loop-convert): the list grows meanwhile.
  for (std::size_t i = 0; i < folders.size(); ++i) {
    const fs::path folder = folders[i];
    std::error_code error;
    for (const fs::path& name : names_in(root / folder, error)) {
      add(*this, root / folder / name, folder / name, left_out);
    }
    if (error) {
      files.push_back(
          {folder, 0,
           "can't read the folder " + quote((root / folder).native()) + ": " + error.message()});
    }
  }
  std::ranges::stable_sort(files, std::ranges::greater(), &Entry::size);
}

void for_each_file(const Listing& listing, std::size_t threads, Progress& progress,
                   const std::function<void(std::size_t, std::size_t)>& work) {
  const std::size_t count = listing.files.size();
  std::atomic<std::size_t> next = 0;
  std::atomic<std::size_t> finished = 0;
  const auto take_files = [&](std::size_t /*worker*/) {
    for (std::size_t i = next++; i < count; i = next++) {
      const double share = static_cast<double>(listing.files[i].size + 1) /
                           static_cast<double>(listing.total_size + 1);
      work(i, static_cast<std::size_t>(std::ceil(share * static_cast<double>(threads))));
      progress.set_label(std::to_string(++finished) + " of " + count_of(count, "file"));
    }
  };
  const Threads helpers = start_helpers(std::min({threads, count, kMostWorkers}), take_files);
  take_files(0);
}

void check_output_folder(const fs::path& input, const fs::path& output) {
  std::error_code ignored;
  const fs::path resolved = fs::weakly_canonical(fs::absolute(output), ignored);
  if (fs::exists(output, ignored) && !fs::is_directory(output, ignored)) {
    throw UsageError("the output of a folder is a folder, and " + quote(output.native()) +
                     " is not one");
  }
  for (fs::path folder = fs::canonical(input);; folder = folder.parent_path()) {
    if (fs::equivalent(folder, resolved, ignored)) {
      throw UsageError("the output, " + quote(output.native()) +
                       ", is or holds the input folder; name another");
    }
    if (!folder.has_relative_path()) {
      return;
    }
  }
}

void create_folders_like(const fs::path& input, const Listing& listing, const fs::path& output) {
  const fs::path root = fs::absolute(output);
  create_folders((root.has_filename() ? root : root.parent_path()).parent_path());
  for (const fs::path& name : listing.folders) {
    const fs::path folder = name.empty() ? output : output / name;
    if (mkdir(folder.c_str(), S_IRWXU) == 0) {
      copy_access(input / name, File::open_for_reading(folder));
    } else if (errno != EEXIST) {
      throw_system_error("can't create the folder " + quote(folder.native()));
    } else if (!name.empty() && !fs::is_directory(fs::symlink_status(folder))) {
      // Through a link, two files could get one output, or an output could replace an input.
      throw Error(quote(folder.native()) + " is in the way, and is not a folder");
    }
  }
}

}  // namespace gpucrypt::cli::tink
