#include "provider/engine/cpu_runner.h"

namespace gpucrypt {

CpuRunner::CpuRunner(const Job& job, bool is_caller) : job_(job) {
  if (!is_caller || job.state == nullptr) {
    key_.emplace(job.keys);
  }
}

void CpuRunner::run(gpu::Piece& piece) {
  const Operation operation = job_.operation();
  const Message message = job_.messages[piece.message];
  cpu::Key& key = key_ ? key_->select(message.key) : job_.keys.own();
  if (job_.has_tags) {
    cpu::RunningGcm running;
    running.start(key, message.iv);
    if (!message.aad.empty()) {
      running.add_aad(key, message.aad);
    }
    if (message.size != 0) {
      running.crypt(key, message.in, message.out, message.size);
    }
    finish_with_tag(message, running, key);
    return;
  }

  cpu::RunningMessage running;
  running.start({piece.iv, {}});
  running.crypt(key, piece.in, piece.out, piece.size);
  cpu::State& state = running.state(key);
  if (operation.is_serial()) {
    piece.result = state.iv;
  } else if (operation.is_authenticated()) {
    if (running.used() != 0) {
      key.hash(state.hash, running.unhashed());
    }
    // What the piece adds to the hash at the message's end.
    piece.result =
        gf128::advance(gf128::convert(state.hash), piece.key->powers, piece.blocks_after);
  }
}

void finish_with_tag(const Message& message, cpu::RunningGcm& running, cpu::Key& key) {
  Wiped<Block> tag;
  running.make_tag(key, tag);
  if (key.operation().encrypt) {
    copy_short(bytes_of(tag).first(message.tag.size()), message.tag.data());
  }
  const bool authentic = key.operation().encrypt || cpu::tag_matches(tag, message.tag);
  *message.status = authentic ? GPUCRYPT_MESSAGE_OK : GPUCRYPT_MESSAGE_BAD_TAG;
}

}  // namespace gpucrypt
