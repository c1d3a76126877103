#include "cli/rekey/command.h"

#include <algorithm>
#include <atomic>
#include <mutex>

#include "cli/common/threads.h"
#include "cli/enc/ending.h"
#include "cli/rekey/folders.h"
#include "cli/rekey/mover.h"
#include "cli/stream/pipeline.h"

namespace gpucrypt::cli {
namespace {

// Shares the tasks out among threads, and keeps count.
class Run {
 public:
  explicit Run(const Mover::Setting& setting)
      : setting_(setting),
        mover_(setting),
        listing_(File::duplicate(STDOUT_FILENO, "standard output")) {}

  // Returns whether every file succeeded.
  bool run() {
    const RekeyRequest& request = setting_.request;
    const std::size_t jobs =
        std::min(request.jobs.value_or(thread_limit(setting_.module)), setting_.plan.tasks.size());
    {
      const Threads helpers = start_helpers(jobs, [this](std::size_t /*worker*/) { work(); });
      work();
    }
    const bool removing = failed_ == 0;
    if (removing) {
      for (const auto& [task, original] : to_remove_) {
        attempt(*task, [&, &task = task, &original = original] {
          mover_.remove_original(*task, original);
        });
      }
    }
    summarize(removing ? 0 : to_remove_.size());
    return failed_ == 0;
  }

 private:
  void work() {
    const std::vector<Task>& tasks = setting_.plan.tasks;
    for (std::size_t i = next_++; i < tasks.size(); i = next_++) {
      attempt(tasks[i], [&] { move(tasks[i]); });
      setting_.progress.set_label(std::to_string(++finished_) + " of " +
                                  count_of(tasks.size(), "file"));
    }
  }

  void move(const Task& task) {
    const Mover::Result result = mover_.move(task);
    if (setting_.request.remove_originals && result.original) {
      if (setting_.checksums) {
        mover_.remove_original(task, *result.original);
      } else {
        // A wrong password shows only in the failures of other files.
        const std::lock_guard lock(mutex_);
        to_remove_.emplace_back(&task, *result.original);
      }
    }
    ++(result.was_done_before ? done_before_ : moved_);
  }

  template <typename Action>
  void attempt(const Task& task, const Action& action) {
    try {
      action();
    } catch (const BadEnding& error) {
      saw_bad_ending_ = true;
      report_failure(task, error.what());
    } catch (const std::exception& error) {
      report_failure(task, error.what());
    }
  }

  void report_failure(const Task& task, const std::string& problem) {
    const std::string label = quote(task.source);
    const bool names_file = problem.find(label) != std::string::npos;
    const std::lock_guard lock(mutex_);
    ++failed_;
    setting_.progress.print("gpucrypt: " + (names_file ? problem : label + ": " + problem));
    try {
      if (isatty(STDOUT_FILENO) == 0) {  // A terminal has just seen the name.
        listing_.write(as_bytes(task.source + setting_.request.name_separator));
      }
    } catch (const Error& error) {
      setting_.progress.print(std::string("gpucrypt: ") + error.what());
    }
  }

  void summarize(std::size_t originals_kept) {
    Progress& progress = setting_.progress;
    if (failed_ != 0 || setting_.request.verbose || isatty(STDERR_FILENO) == 1) {
      progress.print("gpucrypt: " + count_of(moved_, "file") + " moved, " +
                     std::to_string(done_before_) + " done before, " + std::to_string(failed_) +
                     " failed; " + describe_work(setting_.module));
    }
    if (saw_bad_ending_ && moved_ != 0 && !setting_.checksums) {
      progress.print(
          "gpucrypt: warning: a wrong password passes about one file in 256, so the "
          "files that were moved may hold nonsense; --checksums would prove them");
    }
    if (originals_kept != 0) {
      progress.print("gpucrypt: no original was removed, because not every file succeeded");
    }
  }

  Mover::Setting setting_;
  Mover mover_;
  File listing_;
  std::atomic<std::size_t> next_ = 0;
  std::atomic<std::size_t> finished_ = 0;
  std::atomic<std::size_t> moved_ = 0;
  std::atomic<std::size_t> done_before_ = 0;
  std::atomic<bool> saw_bad_ending_ = false;
  std::mutex mutex_;
  std::size_t failed_ = 0;
  std::vector<std::pair<const Task*, struct stat>> to_remove_;
};

// With no checksums, only bad padding in some file can show that the password is wrong.
void check_removal_is_guarded(const RekeyRequest& request, const Scheme& from, const Plan& plan) {
  if (!request.remove_originals || request.checksum_list) {
    return;
  }
  if (from.block_size() == 1 || !request.from.padded) {
    throw UsageError(
        "--remove-originals needs --checksums for files without padding, which every wrong "
        "password passes");
  }
  if (plan.tasks.size() == 1) {
    throw UsageError(
        "--remove-originals needs --checksums for a single file, whose padding one wrong password "
        "in 256 passes");
  }
}

void prepare_output(const RekeyRequest& request, const Plan& plan) {
  for (const std::string& path : plan.skipped) {
    warn("skipping " + quote(path) + ", which is not an ordinary file");
  }
  if (plan.tasks.empty()) {
    warn("there are no files to move");
  }
  if (!request.replace) {
    create_output_folder(request);
    for (const Task& folder : plan.empty_folders) {
      create_subfolder(request, folder.name, folder.source);
    }
  }
}

}  // namespace

int rekey_command(std::span<char* const> args) {
  const std::optional<RekeyRequest> request = parse_rekey_request(args);
  if (!request) {
    return 0;
  }
  const Module module(module_options(request->from.legacy || request->to.legacy));
  const Scheme from(module, request->from, Direction::kDecrypt, "old");
  const Scheme to(module, request->to, Direction::kEncrypt, "new");
  std::optional<ChecksumList> checksums;
  if (request->checksum_list) {
    checksums.emplace(File::open_input(*request->checksum_list));
  }
  const Plan plan = make_plan(*request);
  check_removal_is_guarded(*request, from, plan);
  prepare_output(*request, plan);

  Progress progress("0 of " + count_of(plan.tasks.size(), "file"), plan.total_size);
  return Run({*request, plan, module, from, to, checksums, progress}).run() ? 0 : 1;
}

}  // namespace gpucrypt::cli
