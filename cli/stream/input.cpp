#include "cli/stream/input.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <algorithm>

#include "cli/stream/piece.h"

namespace gpucrypt::cli {
namespace {

constexpr std::size_t kBase64ReadSize = 64 * kKiB;

[[noreturn]] void throw_changed(const File& file) {
  throw Error(file.label() + " changed its size while it was being read");
}

}  // namespace

Input::Input(const File& file, bool base64, Progress* progress)
    : file_(file), progress_(progress), regular_(S_ISREG(file.status().st_mode)) {
  if (base64) {
    decoder_.emplace(file.label());
  }
}

std::size_t Input::read_file(Bytes buffer) {
  const std::size_t count = ended_ ? 0 : file_.read_some(buffer);
  ended_ = count == 0;
  if (progress_ != nullptr) {
    progress_->advance(count);
  }
  return count;
}

void Input::read_ahead(std::size_t wanted) {
  ahead_.erase(ahead_.begin(), ahead_.begin() + static_cast<std::ptrdiff_t>(ahead_start_));
  ahead_start_ = 0;
  raw_.resize(decoder_ ? kBase64ReadSize : wanted);
  const ConstBytes fresh = ConstBytes(raw_).first(read_file(raw_));
  if (!decoder_) {
    ahead_.insert(ahead_.end(), fresh.begin(), fresh.end());
  } else if (ended_) {
    decoder_->finish();
  } else {
    decoder_->decode(fresh, ahead_);
  }
}

ConstBytes Input::peek(std::size_t count) {
  while (ahead().size() < count && !ended_) {
    read_ahead(count - ahead().size());
  }
  return ahead().first(std::min(count, ahead().size()));
}

void Input::discard(std::uint64_t count) {
  const std::optional<Extent> rest = extent();
  if (rest && count > ahead().size()) {
    const auto position = static_cast<off_t>(rest->start + std::min(count, rest->size));
    if (lseek(file_.descriptor(), position, SEEK_SET) != position) {
      throw_system_error("can't read " + file_.label());
    }
    skip(ahead().size());
    return;
  }
  while (count != 0 && !peek(std::min<std::uint64_t>(count, kPieceSize)).empty()) {
    const std::size_t taken = std::min<std::uint64_t>(count, ahead().size());
    skip(taken);
    count -= taken;
  }
}

bool Input::wait(std::chrono::milliseconds patience) const {
  pollfd request = {.fd = file_.descriptor(), .events = POLLIN, .revents = 0};
  return regular_ || ended_ || !ahead().empty() ||
         poll(&request, 1, static_cast<int>(patience.count())) != 0;
}

std::size_t Input::read_some(Bytes buffer) {
  if (!decoder_ && ahead().empty()) {
    return read_file(buffer);
  }
  peek(1);
  const std::size_t count = std::min(buffer.size(), ahead().size());
  std::copy_n(ahead().begin(), count, buffer.begin());
  skip(count);
  return count;
}

std::optional<Input::Extent> Input::extent() const {
  if (!regular_ || decoder_) {
    return std::nullopt;
  }
  const off_t position = lseek(file_.descriptor(), 0, SEEK_CUR);
  const off_t end = file_.status().st_size;
  if (position < 0 || position > end) {  // Files in /proc claim to be empty.
    return std::nullopt;
  }
  const std::uint64_t start = static_cast<std::uint64_t>(position) - ahead().size();
  return Extent{start, static_cast<std::uint64_t>(end) - start};
}

void Input::read_at(Bytes buffer, std::uint64_t offset) const {
  if (file_.read_at(buffer, offset) != buffer.size()) {
    throw_changed(file_);
  }
  if (progress_ != nullptr) {
    progress_->advance(buffer.size());
  }
}

void Input::finish(const Extent& extent) const {
  if (lseek(file_.descriptor(), 0, SEEK_END) != static_cast<off_t>(extent.start + extent.size)) {
    throw_changed(file_);
  }
}

std::optional<std::uint64_t> known_size(const File& file) {
  const struct stat status = file.status();
  return S_ISREG(status.st_mode) && status.st_size > 0
             ? std::optional<std::uint64_t>(status.st_size)
             : std::nullopt;
}

void widen_pipe(const File& file) {
  const int size = fcntl(file.descriptor(), F_GETPIPE_SZ);
  if (size > 0 && static_cast<std::size_t>(size) < kPieceSize) {
    fcntl(file.descriptor(), F_SETPIPE_SZ, static_cast<int>(kPieceSize));
  }
}

}  // namespace gpucrypt::cli
