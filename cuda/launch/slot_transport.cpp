#include "cuda/launch/slot_transport.h"

#include <algorithm>
#include <cstring>
#include <utility>

namespace gpucrypt::gpu {

SlotTransport::SlotTransport(const Context& context, size_t chunk_size, bool will_stage,
                             std::atomic<size_t>& pinned_bytes)
    : context_(context),
      chunk_size_(chunk_size),
      pinned_bytes_(pinned_bytes),
      stream_(context),
      device_(context, Memory::device, LaunchTable::device_size(chunk_size)) {
  if (will_stage) {
    whole_buffer();
  } else {
    pinned_bytes_ += short_.emplace(context, Memory::pinned, kShortTable).size();
  }
}

uint8_t* SlotTransport::whole_buffer() {
  if (!whole_) {
    const size_t size = LaunchTable::pinned_size(chunk_size_);
    pinned_bytes_ += whole_.emplace(context_, Memory::pinned, size).size();
  }
  return whole_->data();
}

void SlotTransport::submit(const Work& work, std::span<HostPiece> pieces) {
  wrote_directly_ = false;
  table_ = LaunchTable(work, pieces);
  const bool is_short =
      table_.input_path() != Path::staged && table_.staging().offset <= kShortTable;
  pinned_ = is_short && short_ ? short_->data() : whole_buffer();
  note_use(table_.staging().offset, table_.device_end());
  const KernelCalls calls = table_.write(pinned_, device_.data());

  const Context::Scope scope(context_);
  in_flight_ = true;
  send_input();
  wrote_directly_ = table_.output_path() == Path::direct;
  // On data that crosses the link, the constant-time kernels cost nothing.
  run_kernels(calls, context_.wants_constant_time() || work.input.memory != Memory::device ||
                         work.output.memory != Memory::device);
  fetch_output();
}

void SlotTransport::note_use(size_t pinned_end, size_t device_end) {
  pinned_used_ = std::max(pinned_used_, pinned_end);
  device_used_ = std::max(device_used_, device_end);
}

void SlotTransport::send_input() {
  const Extent input = table_.staging();
  const bool is_staged = table_.input_path() == Path::staged;
  if (is_staged) {
    note_use(input.end(), 0);
    table_.for_each_input([&](const uint8_t* in, size_t offset, size_t size) {
      std::memcpy(pinned_ + input.offset + offset, in, size);
    });
  }
  stream_.copy(device_.data(), pinned_, is_staged ? input.end() : input.offset);
  if (table_.input_path() == Path::copied) {
    table_.for_each_input([&](const uint8_t* in, size_t offset, size_t size) {
      stream_.copy(device_.data() + input.offset + offset, in, size);
    });
  }
}

void SlotTransport::run_kernels(const KernelCalls& calls, bool constant_time) {
  const KernelSet& kernels = context_.kernels();
  if (calls.keys) {
    kernels.expand_keys(*calls.keys, stream_.handle());
  }
  if (const auto* batch = std::get_if<kernels::Batch>(&calls.cipher)) {
    kernels.launch(*batch, constant_time, stream_.handle());
  } else {
    kernels.launch(std::get<kernels::Launch>(calls.cipher),
                   {table_.is_aligned(), constant_time, table_.has_one_key()}, stream_.handle());
  }
}

void SlotTransport::fetch_output() {
  const uint8_t* output = device_.data() + table_.output().offset;
  output_is_staged_ = table_.output_path() == Path::staged;
  if (table_.output_path() == Path::copied) {
    // Memory that was registered read-only looks like any other pinned memory until the driver
    // refuses a copy to it. The host can still write there.
    table_.for_each_output([&](uint8_t* out, size_t offset, size_t size) {
      if (!output_is_staged_) {
        wrote_directly_ = true;
        output_is_staged_ = !stream_.try_copy(out, output + offset, size);
      }
    });
  }
  if (output_is_staged_ && table_.data_bytes() != 0) {
    note_use(table_.staging().end(), 0);
    stream_.copy(whole_buffer() + table_.staging().offset, output, table_.output().size);
  }
  if (const Extent results = table_.wanted_results(); results.size != 0) {
    stream_.copy(pinned_ + results.offset, device_.data() + results.offset, results.size);
  }
}

bool SlotTransport::is_done() const {
  const Context::Scope scope(context_);
  return stream_.is_idle();
}

size_t SlotTransport::finish() {
  {
    const Context::Scope scope(context_);
    stream_.wait();
  }
  in_flight_ = false;
  if (output_is_staged_) {
    table_.for_each_output([&](uint8_t* out, size_t offset, size_t size) {
      std::memcpy(out, whole_buffer() + table_.staging().offset + offset, size);
    });
  }
  table_.read_results(pinned_);
  return output_is_staged_ || table_.input_path() == Path::staged ? table_.data_bytes() : 0;
}

void SlotTransport::start_wipe() noexcept {
  settle();
  if (holds_secrets()) {
    in_flight_ = true;
    // A lost device can't be wiped, but then nothing can read it either.
    context_.attempt([&] { stream_.zero(device_.data(), std::exchange(device_used_, 0)); });
    for (const std::optional<Buffer>* buffer : {&short_, &whole_}) {
      if (*buffer) {
        explicit_bzero((*buffer)->data(), std::min(pinned_used_, (*buffer)->size()));
      }
    }
    pinned_used_ = 0;
  }
}

void SlotTransport::settle() noexcept {
  if (std::exchange(in_flight_, false)) {
    context_.attempt([&] { stream_.wait(); });
  }
}

}  // namespace gpucrypt::gpu
