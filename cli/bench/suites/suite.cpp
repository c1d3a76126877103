#include "cli/bench/suites/suite.h"

#include <algorithm>
#include <utility>

#include "cli/bench/measure/stage.h"

namespace gpucrypt::cli::bench {

void Suite::begin(Layout layout, std::string method) {
  section_.layout = layout;
  section_.method = std::move(method);
  table_.print_heading(section_);
}

bool Suite::has_gpu() {
  if (!settings_.wants_gpu()) {
    return false;
  }
  if (const std::string& reason = lab_.start_gpu(); !reason.empty()) {
    skip("all that needs a GPU (" + reason + ")");
    return false;
  }
  return true;
}

std::optional<Workload> Suite::admit(Workload work) {
  if (!allows(settings_.ciphers, work.cipher) || !allows(settings_.directions, work.direction) ||
      !allows(settings_.memories, work.memory) ||
      (work.memory != Memory::kOrdinary && !has_gpu())) {
    return std::nullopt;
  }
  work.size = std::min(work.size, settings_.max_size);
  if (work.call == Call::kMessageList) {
    work.messages = std::min(work.messages, settings_.max_size / work.size);
  }
  if (work.cipher->is_legacy() && !lab_.has_legacy()) {
    skip("single DES, which needs OpenSSL's legacy module");
  } else if (work.is_too_slow()) {
    skip("DES-CBC and 3DES-CBC encryption in updates over 1 MiB, which is serial and slow");
  } else if (work.bytes() * work.callers > kMiB * 64 &&
             Stage::extra_memory(lab_, work) > available_memory() / 2) {
    skip(size_text(work.bytes()) + " for " + count_of(work.callers, "caller") +
         ", which needs over half of the free memory");
  } else {
    return work;
  }
  return std::nullopt;
}

std::vector<Contender> Suite::contenders(const Workload& work,
                                         const std::vector<std::string>& names) {
  std::vector<Contender> result;
  for (const std::string& name : names) {
    const std::optional<Contender> contender = lab_.contender(name);
    if (!contender) {
      skip(name + ", which is not installed");
      continue;
    }
    const std::string backend = contender->role == Role::kOursOnGpu ? "gpu" : name;
    if (contender->is_ours() && !allows(settings_.backends, backend)) {
      continue;
    }
    if (backend == "auto") {
      has_gpu();  // Auto is measured with the GPU awake. The process suite has the cold start.
    }
    if (backend == "gpu" ? has_gpu() : (backend != "cpu" || !work.writes_device())) {
      result.push_back(*contender);
    }
  }
  return result;
}

const Row* Suite::run(const Workload& work, const std::vector<std::string>& names, Effort effort) {
  const std::optional<Workload> admitted = admit(work);
  if (!admitted) {
    return nullptr;
  }
  const std::vector<Contender> present = contenders(*admitted, names);
  // --max-size can make two rows the same.
  const bool repeated = std::ranges::any_of(section_.rows, [&](const Row& row) {
    return row.work == *admitted &&
           std::ranges::equal(row.figures, present, {}, &Figure::contender, &Contender::name);
  });
  if (repeated || std::ranges::none_of(present, &Contender::is_ours)) {
    return nullptr;
  }
  effort.seconds = seconds(effort.seconds);
  return &add(measure(lab_, *admitted, present, effort));
}

const Row& Suite::add(Row row) {
  table_.print_row(row, section_.layout);
  return section_.rows.emplace_back(std::move(row));
}

void Suite::replace(Row& old, Row row) {
  table_.print_row(row, section_.layout);
  old = std::move(row);
}

void Suite::add(Finding finding) {
  table_.print_finding(finding);
  section_.findings.push_back(std::move(finding));
}

void Suite::skip(const std::string& reason) {
  if (std::ranges::find(section_.skipped, reason) == section_.skipped.end()) {
    section_.skipped.push_back(reason);
  }
}

}  // namespace gpucrypt::cli::bench
