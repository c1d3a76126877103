#include "cli/common/output_file.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/vfs.h>
#include <unistd.h>

#include <cstdio>

#include "cli/common/access.h"
#include "cli/common/error.h"

namespace gpucrypt::cli {
namespace {

namespace fs = std::filesystem;

fs::path folder_of(const fs::path& path) {
  return path.has_parent_path() ? path.parent_path() : ".";
}

// Where a chain of symbolic links ends, existing or not. A name such as /dev/stdout stands for a
// descriptor that someone holds open, not for a place in a folder, and gives nothing.
std::optional<fs::path> follow_links(fs::path path) {
  constexpr int kMostLinks = 40;
  std::error_code ignored;
  for (int links = 0; fs::is_symlink(path, ignored); ++links) {
    struct statfs system = {};
    if (statfs(folder_of(path).c_str(), &system) == 0 && system.f_type == PROC_SUPER_MAGIC) {
      return std::nullopt;
    }
    if (links == kMostLinks) {
      throw_system_error("can't write " + quote(path.native()), ELOOP);
    }
    path = folder_of(path) / fs::read_symlink(path);
  }
  return path;
}

std::string descriptor_path(int descriptor) {
  return "/proc/self/fd/" + std::to_string(descriptor);
}

// Returns -1 where the file system has no nameless files, or there is no /proc to name them by.
int open_nameless(const fs::path& folder, mode_t mode) {
  const int descriptor = open(folder.c_str(), O_TMPFILE | O_RDWR | O_CLOEXEC, mode);
  if (descriptor >= 0 && access(descriptor_path(descriptor).c_str(), F_OK) != 0) {
    close(descriptor);
    return -1;
  }
  return descriptor;
}

bool rename_without_replacing(const fs::path& from, const fs::path& to) {
  if (renameat2(AT_FDCWD, from.c_str(), AT_FDCWD, to.c_str(), RENAME_NOREPLACE) == 0) {
    return true;
  }
  if (errno == EEXIST) {
    return false;
  }
  if (link(from.c_str(), to.c_str()) == 0) {  // NFS
    return true;
  }
  // File systems with neither call leave only a look beforehand.
  return errno != EEXIST && access(to.c_str(), F_OK) != 0 &&
         std::rename(from.c_str(), to.c_str()) == 0;
}

}  // namespace

OutputFile::OutputFile(const fs::path& path, mode_t mode, ReadOnly read_only) {
  if (path == "-") {
    file_ = File::duplicate(STDOUT_FILENO, "standard output");
    return;
  }
  const std::string label = quote(path.native());
  struct stat earlier = {};
  const bool exists = stat(path.c_str(), &earlier) == 0;
  if (exists ? read_only == ReadOnly::kRespect && access(path.c_str(), W_OK) != 0
             : errno != ENOENT || !path.has_filename()) {
    throw_system_error("can't write " + label);
  }

  const std::optional<fs::path> target = follow_links(path);
  if (!target || (exists && !S_ISREG(earlier.st_mode))) {
    const int append = S_ISREG(earlier.st_mode) ? O_APPEND : 0;
    const int descriptor = open(path.c_str(), O_WRONLY | O_CLOEXEC | O_NOCTTY | append);
    if (descriptor < 0) {
      throw_system_error("can't write " + label);
    }
    file_ = File(descriptor, label);
    return;
  }
  target_ = *target;
  stage(exists ? S_IRUSR | S_IWUSR : mode);
  if (exists) {
    copy_access(target_, file_);
  }
}

void OutputFile::stage(mode_t mode) {
  const fs::path folder = folder_of(target_);
  int descriptor = open_nameless(folder, mode);
  if (descriptor < 0) {
    const fs::path& name = hidden_name_.emplace(folder).path();
    descriptor = open(name.c_str(), O_CREAT | O_EXCL | O_RDWR | O_CLOEXEC, mode);
  }
  if (descriptor < 0) {
    throw_system_error("can't create a file in " + quote(folder.native()));
  }
  file_ = File(descriptor, quote(target_.native()));
}

void OutputFile::synchronize() const {
  if (fsync(file_.descriptor()) != 0 && errno != EINVAL) {
    throw_system_error("can't write " + file_.label());
  }
}

bool OutputFile::link_to(const fs::path& name) const {
  const std::string source = descriptor_path(file_.descriptor());
  if (linkat(AT_FDCWD, source.c_str(), AT_FDCWD, name.c_str(), AT_SYMLINK_FOLLOW) == 0) {
    return true;
  }
  if (errno != EEXIST) {
    throw_system_error("can't create " + file_.label());
  }
  return false;
}

void OutputFile::commit() {
  if (!is_staged()) {
    file_.close();
    return;
  }
  if (access(target_.c_str(), F_OK) == 0) {
    synchronize();
  }
  if (!hidden_name_) {
    // link() can't replace a file, so an earlier one takes a detour through a hidden name.
    if (link_to(target_)) {
      file_.close();
      return;
    }
    if (!link_to(hidden_name_.emplace(folder_of(target_)).path())) {
      throw_system_error("can't replace " + file_.label(), EEXIST);
    }
  }
  file_.close();
  if (std::rename(hidden_name_->path().c_str(), target_.c_str()) != 0) {
    throw_system_error("can't create " + file_.label());
  }
  hidden_name_.reset();
}

void OutputFile::commit_as_new() {
  if (!(hidden_name_ ? rename_without_replacing(hidden_name_->path(), target_)
                     : link_to(target_))) {
    throw_system_error("can't create " + file_.label());
  }
  file_.close();
  hidden_name_.reset();
}

void check_output_is_not_input(const OutputFile& output, const File& input) {
  const struct stat status = input.status();
  if ((S_ISREG(status.st_mode) || S_ISBLK(status.st_mode)) &&
      same_file(status, output.file().status())) {
    throw Error(output.file().label() + " is also the input, which is safe only when the output " +
                "is given as the name of a regular file");
  }
}

void create_folders(const fs::path& folder) {
  std::error_code error;
  fs::create_directories(folder, error);
  if (error) {
    throw_system_error("can't create the folder " + quote(folder.native()), error.value());
  }
}

void synchronize_folder(const fs::path& folder) {
  const File file = File::open_for_reading(folder.empty() ? "." : folder);
  if (fsync(file.descriptor()) != 0 && errno != EINVAL) {
    throw_system_error("can't write " + file.label());
  }
}

}  // namespace gpucrypt::cli
