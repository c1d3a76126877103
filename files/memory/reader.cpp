#include "files/memory/reader.h"

#include <algorithm>
#include <set>

#include "files/format/key_search.h"

namespace gpucrypt::files {
namespace {

// A short call with many ranges on a GPU is as a rule one of a series, whose caller is allocating
// the next ranges meanwhile. That takes longer than the reading, and needs the driver's lock.
std::size_t most_threads_for(std::size_t ranges, std::size_t runs) {
  constexpr std::size_t kManyRanges = 512;
  constexpr std::size_t kRunsForAThread = 12;
  constexpr std::size_t kFewestThreads = 4;
  return ranges < kManyRanges ? SIZE_MAX : std::max(runs / kRunsForAThread, kFewestThreads);
}

}  // namespace

Reader::Reader(const FileSettings& settings, File file, Options options)
    : file_(std::move(file)),
      options_(std::move(options)),
      identity_(file_.status()),
      format_(open(settings)) {
  if (!options_.reopen.empty()) {
    options_.reopen = std::filesystem::absolute(options_.reopen);
    file_ = File(-1, file_.label());
  }
}

RunFormat Reader::open(const FileSettings& settings) {
  Place opened = {};
  const auto opens = [&](const FileKey& key, Segment segment) {
    const bool on_device = options_.device != kHost;
    std::optional<BufferPool::Lease> scratch;
    if (on_device) {
      scratch.emplace(settings.context->buffers,
                      RunFormat{settings, key}.scratch_on(options_.device));
      scratch->note_plaintext(segment.size());
      segment.plaintext = scratch->data();
    }
    opened = segment.place;
    return SegmentCipher(key, SegmentCipher::Use::kOpen, on_device).open(segment);
  };
  Input input(file_, /*base64=*/false, nullptr, options_.start);
  if (as_text(input.peek(options_.header.size())) != options_.header) {
    throw Damaged(file_.label() + " was replaced while it was being opened");
  }
  FileKey key = find_key(*settings.keyring, input, UINT64_MAX, opens);

  const Layout layout = key.layout();
  const std::optional<Input::Extent> extent = input.extent();
  if (!extent) {
    throw Error(file_.label() + " changed while it was being opened");
  }
  const std::uint64_t last = layout.ciphertext().count_in(extent->size) - 1;
  if (opened.index != last || !opened.last) {
    const auto kind = opened.index == last ? Damage::Kind::kCut : Damage::Kind::kChangedOrCut;
    throw Damaged(file_.label() + " " +
                  Damage::locate(layout, kind, last, last, extent->size).describe());
  }
  return {settings, std::move(key), layout.plaintext_size(extent->size), last};
}

File Reader::reopen() const {
  File file = File::open_for_reading(options_.reopen);
  if (!same_file(file.status(), identity_)) {
    throw Damaged(file_.label() + " was replaced after it was opened");
  }
  return file;
}

void Reader::check(const Part& part) const {
  if (part.offset > size() || part.size > size() - part.offset) {
    throw UsageError("a range of " + count_of(part.size, "byte") + " at " +
                     std::to_string(part.offset) + " is past the end of " + file_.label() +
                     ", which holds " + std::to_string(size()));
  }
}

// Returns false, having read nothing, where keeping a segment would gain nothing.
bool Reader::read_by_kept_segment(const Part& part, void* stream) {
  const Cut segments = format_.segments();
  Kept& kept = kept_.get();
  const std::unique_lock lock(kept.mutex, std::try_to_lock);
  if (!lock || !options_.reopen.empty() || part.size > layout().segment_size) {
    return false;
  }
  const int device = part.device != kHost ? part.device : options_.device;
  BufferPool& buffers = format_.settings.context->buffers;
  for (std::uint64_t offset = part.offset; offset < part.end(); offset = kept.plaintext->end()) {
    const std::uint64_t index = segments.index_at(offset);
    const std::uint64_t start = segments.start_of(index);
    if (!kept.plaintext || kept.plaintext->offset != start || kept.plaintext->device != device) {
      kept.plaintext.reset();
      if (!kept.buffer || kept.buffer->kind().device != device) {
        kept.buffer.emplace(buffers, format_.scratch_on(device));
      }
      const Part whole = {start, std::min(segments.start_of(index + 1), size()) - start,
                          kept.buffer->data(), device};
      kept.buffer->note_plaintext(whole.size);
      RunCipher(format_, SegmentCipher::Use::kOpen, device, stream)
          .read(file_, options_.start, {&whole, 1});
      kept.plaintext = whole;
    }
    const Part source = kept.plaintext->within(part.offset, part.end());
    const gpucrypt_copy copy = {part.memory + (source.offset - part.offset), source.memory,
                                source.size};
    buffers.copy({&copy, 1}, device, stream);
  }
  return true;
}

void Reader::add_to(Plan& plan, const Part& part) const {
  const auto add = [&](const Part& rest, int device) {
    const Cut runs = format_.runs();
    for (std::uint64_t start = rest.offset; start < rest.end();) {
      const std::uint64_t run = runs.index_at(start);
      start = plan[{device, run}].emplace_back(rest.within(start, runs.start_of(run + 1))).end();
    }
  };
  if (part.device != kHost || options_.device == kHost) {
    add(part, part.device);
    return;
  }
  // The host decrypts only the segments that it has asked for whole.
  const Cut segments = format_.segments();
  const Part whole =
      part.within(part.offset == 0 ? 0 : segments.start_of(segments.count_in(part.offset)),
                  part.end() == size() ? size() : segments.start_of(segments.index_at(part.end())));
  add(part.within(0, whole.offset), options_.device);
  add(whole, kHost);
  add(part.within(whole.end(), size()), options_.device);
}

Job Reader::job_for(const Plan& plan, void* stream) const {
  std::vector<const Plan::value_type*> runs;
  for (const auto& run : plan) {
    runs.push_back(&run);
  }
  const auto work = [this, runs, stream](const Job::NextRun& next) {
    const File reopened = options_.reopen.empty() ? File() : reopen();
    std::optional<RunCipher> cipher;
    while (const std::optional<std::size_t> index = next()) {
      const auto& [place, parts] = *runs[*index];
      if (!cipher || cipher->device() != place.first) {
        cipher.emplace(format_, SegmentCipher::Use::kOpen, place.first, stream);
      }
      cipher->read(options_.reopen.empty() ? file_ : reopened, options_.start, parts);
    }
  };
  return {runs.size(), runs.size() * format_.stored_run_size(), file_.has_callbacks(), work};
}

void Reader::read(std::span<const Request> requests, const Call& call) {
  for (const auto& [reader, part] : requests) {
    reader->check(part);
  }
  if (requests.size() == 1 &&
      requests.front().reader->read_by_kept_segment(requests.front().part, call.stream)) {
    return;
  }
  std::map<const Reader*, Plan> plans;
  std::set<int> devices = {kHost};
  for (const auto& [reader, part] : requests) {
    reader->add_to(plans[reader], part);
    if (part.size != 0 && devices.insert(part.device).second) {
      // On this thread, since a thread's default stream means nothing to another.
      reader->format_.settings.context->buffers.copy({}, part.device, call.stream);
    }
  }
  std::vector<Job> jobs;
  jobs.reserve(plans.size());
  std::size_t runs = 0;
  for (const auto& [reader, plan] : plans) {
    jobs.push_back(reader->job_for(plan, call.stream));
    runs += plan.size();
  }
  Call limited = call;
  if (devices.size() > 1) {
    limited.threads = std::min(call.threads, most_threads_for(requests.size(), runs));
  }
  run_jobs(jobs, limited);
}

PipeReader::PipeReader(FileSettings settings, File file)
    : settings_(std::move(settings)),
      file_(std::move(file)),
      input_(file_, /*base64=*/false),
      decryption_(*settings_.keyring, input_) {
  decrypt_next();
}

void PipeReader::decrypt_next() {
  const Cut stored = decryption_.cut();
  const std::uint64_t offset = stored.start_of(next_index_);
  const std::size_t full_size = stored.start_of(next_index_ + 1) - offset;
  const ConstBytes ahead = input_.peek(full_size + 1);  // Only a further byte shows it isn't last.
  const bool is_last = ahead.size() <= full_size;
  segment_.assign(ahead.begin(), is_last ? ahead.end() : ahead.end() - 1);
  Piece piece = {next_index_, offset, segment_.data(), segment_.size(), is_last, is_last};
  decryption_.process(piece, 0);
  input_.skip(segment_.size());
  unread_ = piece.bytes();
  is_at_end_ = is_last;
  ++next_index_;
}

std::size_t PipeReader::read(Bytes buffer) {
  const std::lock_guard lock(mutex_.get());
  if (was_forked_in_use()) {
    throw UsageError("another thread was reading " + file_.label() + " when the process forked");
  }
  in_use_by_ = getpid();
  const auto release = [](PipeReader* reader) { reader->in_use_by_ = 0; };
  const std::unique_ptr<PipeReader, decltype(release)> use(this, release);
  while (unread_.empty() && !is_at_end_) {
    decrypt_next();
  }
  const std::size_t count = std::min(buffer.size(), unread_.size());
  std::copy_n(unread_.begin(), count, buffer.begin());
  unread_ = unread_.subspan(count);
  return count;
}

}  // namespace gpucrypt::files
