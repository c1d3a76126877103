#include "cli/common/access.h"

#include <linux/limits.h>
#include <sys/xattr.h>
#include <unistd.h>

#include <vector>

#include "cli/common/error.h"

namespace gpucrypt::cli {
namespace {

// Without its access control list, a file's group bits could open it to the whole group.
bool copy_access_list(const std::filesystem::path& from, int to) {
  constexpr const char* kName = "system.posix_acl_access";
  if (getxattr(from.c_str(), kName, nullptr, 0) <= 0) {
    fremovexattr(to, kName);
    return true;
  }
  std::vector<char> list(XATTR_SIZE_MAX);
  const ssize_t size = getxattr(from.c_str(), kName, list.data(), list.size());
  return size > 0 && fsetxattr(to, kName, list.data(), static_cast<std::size_t>(size), 0) == 0;
}

}  // namespace

void copy_access(const std::filesystem::path& model, const File& file) {
  struct stat wanted = {};
  if (stat(model.c_str(), &wanted) != 0) {
    throw_system_error("can't examine " + quote(model.native()));
  }
  const int descriptor = file.descriptor();
  const bool same_group = fchown(descriptor, wanted.st_uid, wanted.st_gid) == 0 ||
                          fchown(descriptor, static_cast<uid_t>(-1), wanted.st_gid) == 0;
  const bool same_audience = same_group && copy_access_list(model, descriptor);
  mode_t mode = wanted.st_mode & (same_audience ? ACCESSPERMS : S_IRWXU | S_IRWXO);
  if (S_ISDIR(wanted.st_mode)) {
    mode |= S_IRWXU | (wanted.st_mode & (S_ISGID | S_ISVTX));
  }
  fchmod(descriptor, mode);  // This fails only on file systems that have no permissions to keep.
}

}  // namespace gpucrypt::cli
