#include "cli/rekey/mover.h"

#include <fcntl.h>

#include <algorithm>
#include <cmath>

#include "cli/common/access.h"
#include "cli/common/output_file.h"
#include "cli/enc/cipher_stage.h"
#include "cli/rekey/folders.h"
#include "cli/rekey/plaintext_stages.h"
#include "cli/stream/pipeline.h"
#include "cli/stream/writer.h"

namespace gpucrypt::cli {
namespace {

namespace fs = std::filesystem;

void check_unchanged(const std::string& path, const struct stat& as_read) {
  struct stat now = {};
  if (stat(path.c_str(), &now) != 0 || !same_file(now, as_read) || now.st_size != as_read.st_size ||
      now.st_mtim.tv_sec != as_read.st_mtim.tv_sec ||
      now.st_mtim.tv_nsec != as_read.st_mtim.tv_nsec) {
    throw Error("it changed while it was being moved, and has been left as it is");
  }
}

void rewind(const File& file) {
  if (lseek(file.descriptor(), 0, SEEK_SET) != 0) {
    throw_system_error("can't read " + file.label());
  }
}

// Makes the next reading come from the disk, not from the cache of what we wrote.
void flush_and_forget(const OutputFile& output) {
  output.synchronize();
  posix_fadvise(output.file().descriptor(), 0, 0, POSIX_FADV_DONTNEED);
  rewind(output.file());
}

}  // namespace

struct Mover::Job {
  const Task& task;
  fs::path destination;
  const Checksum* checksum;
  std::size_t threads;
  struct stat original = {};
};

Mover::Mover(const Setting& setting)
    : setting_(setting),
      threads_(thread_limit(setting.module)),
      buffers_(setting.module),
      gcm_(setting.module.fetch_stock("AES-128-GCM")),
      fingerprint_key_(random_bytes(FingerprintStage::kKeySize)) {}

Mover::Result Mover::move(const Task& task) {
  if (!task.problem.empty()) {
    throw Error(task.problem);
  }
  const RekeyRequest& request = setting_.request;
  const double share =
      static_cast<double>(task.size) / static_cast<double>(setting_.plan.total_size + 1);
  Job job = {.task = task,
             .destination = request.replace ? fs::path(task.source) : request.output / task.name,
             .checksum = setting_.checksums ? &setting_.checksums->find(task) : nullptr,
             .threads = static_cast<std::size_t>(std::ceil(share * static_cast<double>(threads_)))};

  if (request.remove_originals && !fs::exists(task.source) &&
      fs::is_regular_file(job.destination) &&
      holds(job, File::open_for_reading(job.destination), std::nullopt)) {
    return {.was_done_before = true, .original = std::nullopt};
  }
  const File source = File::open_for_reading(task.source);
  job.original = source.status();
  const bool moved = request.replace ? move_in_place(job, source) : move_beside(job, source);
  return {.was_done_before = !moved, .original = job.original};
}

// Returns false if the file was done already.
bool Mover::move_in_place(const Job& job, const File& source) {
  try {
    convert(job, source, /*replacing=*/true);
    return true;
  } catch (const Error&) {
    rewind(source);
    if (holds(job, source, std::nullopt)) {
      return false;
    }
    throw;
  }
}

// Returns false if the file was done already.
bool Mover::move_beside(const Job& job, const File& source) {
  const std::string label = quote(job.destination.native());
  struct stat earlier = {};
  if (lstat(job.destination.c_str(), &earlier) != 0) {
    create_subfolder(setting_.request, fs::path(job.task.name).parent_path(),
                     fs::absolute(job.task.source).parent_path());
    convert(job, source, /*replacing=*/false);
    return true;
  }
  if (!S_ISREG(earlier.st_mode)) {
    throw Error(label + " is in the way, and is not a regular file");
  }
  if (setting_.plan.originals.contains({earlier.st_dev, earlier.st_ino})) {
    throw Error("its output would be " + label + ", which is one of the originals");
  }

  Input input(source, setting_.from.options().base64, &setting_.progress);
  const Keys keys = setting_.from.keys_for(setting_.from.read_header(input));
  const Block fingerprint = decrypt(job, input, setting_.from, keys, job.checksum);
  if (holds(job, File::open_for_reading(job.destination), fingerprint)) {
    return false;
  }
  if (!setting_.request.overwrite) {
    throw Error(label + " exists, but holds something else or has another password; " +
                "--overwrite replaces it");
  }
  rewind(source);
  convert(job, source, /*replacing=*/true);
  return true;
}

// Whether `file` is in the new scheme, with the given fingerprint or else the listed checksum.
bool Mover::holds(const Job& job, const File& file, const std::optional<Block>& fingerprint) {
  const Scheme& scheme = setting_.to;
  try {
    Input input(file, scheme.options().base64);
    const Keys keys = scheme.keys_for(scheme.read_header(input));
    const Block found = decrypt(job, input, scheme, keys, fingerprint ? nullptr : job.checksum);
    return !fingerprint || found == *fingerprint;
  } catch (const BadData&) {
    return false;
  }
}

void Mover::convert(const Job& job, const File& source, bool replacing) {
  const Scheme& from = setting_.from;
  const Scheme& to = setting_.to;
  Input input(source, from.options().base64, &setting_.progress);
  const Keys old_keys = from.keys_for(from.read_header(input));
  const Keys new_keys = to.new_keys();
  const std::string header = to.header_for(new_keys);

  OutputFile output(job.destination, S_IRUSR | S_IWUSR, OutputFile::ReadOnly::kReplace);
  if (!output.is_staged()) {
    throw Error(output.file().label() + " is not a regular file");
  }
  CipherStage encryption(to, new_keys, Direction::kEncrypt, input);
  const std::unique_ptr<Writer> writer =
      make_writer(output, to.options().encoding(), header, input);
  const Block fingerprint =
      decrypt(job, input, from, old_keys, job.checksum, {&encryption, writer.get()});
  writer->finish();
  copy_access(job.task.source, output.file());
  const std::array times = {job.original.st_atim, job.original.st_mtim};
  futimens(output.file().descriptor(), times.data());

  flush_and_forget(output);
  Input written(output.file(), to.options().base64);
  const bool header_is_whole = as_text(written.peek(header.size())) == header;
  written.skip(header_is_whole ? header.size() : 0);
  if (!header_is_whole || decrypt(job, written, to, new_keys, nullptr) != fingerprint) {
    throw Error(output.file().label() + " doesn't read back as it was written; check the disk");
  }
  check_unchanged(job.task.source, job.original);
  if (replacing) {
    output.commit();
  } else {
    output.commit_as_new();
  }
}

// Returns the plaintext's fingerprint.
Block Mover::decrypt(const Job& job, Input& input, const Scheme& scheme, const Keys& keys,
                     const Checksum* checksum, const std::vector<Stage*>& later_stages) {
  CipherStage decryption(scheme, keys, Direction::kDecrypt, input);
  FingerprintStage fingerprint(gcm_.get(), fingerprint_key_);
  std::vector<Stage*> stages = {&decryption, &fingerprint};
  std::optional<ChecksumStage> check;
  if (checksum != nullptr) {
    stages.push_back(&check.emplace(setting_.module.context(), *checksum));
  }
  stages.insert(stages.end(), later_stages.begin(), later_stages.end());
  run_pipeline(input, stages, buffers_, job.threads);
  return fingerprint.fingerprint();
}

void Mover::remove_original(const Task& task, const struct stat& as_read) const {
  // The output's name must survive a power cut that the removal survives.
  for (fs::path name = task.name; !name.empty();) {
    name = name.parent_path();
    synchronize_folder(setting_.request.output / name);
  }
  check_unchanged(task.source, as_read);
  if (unlink(task.source.c_str()) != 0) {
    throw_system_error("it has been moved, but can't be removed");
  }
}

}  // namespace gpucrypt::cli
