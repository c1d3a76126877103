#include "provider/cpu/runner.h"

#include <openssl/core_names.h>

#include "provider/cpu/block.h"

namespace gpucrypt::cpu {

void run_bitsliced(Key& key, const Block& iv, const uint8_t* in, uint8_t* out, size_t size) {
  const Operation operation = key.operation();
  key.cipher().des_width->crypt(key.des_schedule(), operation.des_passes(),
                                operation.mode == Mode::cbc ? bytes_of(iv).data() : nullptr, in,
                                out, size);
}

void Runner::prepare(Key& key) {
  if (can_bitslice(key.operation())) {
    key.des_schedule();
  } else if (key.operation().mode == Mode::gcm) {
    key.gcm();
  }
}

Runner::Runner(Key& key) : key_(key), stock_(key.cipher().stock) {
  stock_.init(key.operation().encrypt, key.bytes(), {});
}

void Runner::run(gpu::Piece& piece) const {
  const Operation operation = key_.operation();
  if (should_bitslice(operation, piece.size)) {
    run_bitsliced(key_, piece.iv, piece.in, piece.out, piece.size);
    return;
  }
  if (operation.mode == Mode::gcm) {
    const GcmKey& gcm = key_.gcm();
    gcm.start_at(stock_, operation.encrypt, piece.iv);
    stock_.crypt(piece.out, piece.in, piece.size);
    piece.result = gcm.join(gcm.take_hash(stock_, piece.iv, {0, piece.size}),
                            uint64_t{piece.blocks_after} * sizeof(Block), {});
    return;
  }
  const size_t block_size = operation.block_size();
  if (operation.mode != Mode::ecb) {
    stock_.init(operation.encrypt, {}, bytes_of(piece.iv).first(block_size));
  }
  stock_.crypt(piece.out, piece.in, piece.size);
  if (operation.is_serial()) {
    piece.result = to_block({piece.out + piece.size - block_size, block_size});
  }
}

void Runner::run(gpucrypt_message& message, const gpucrypt_message_list& list) const {
  const bool encrypt = key_.operation().encrypt;
  stock_.init(encrypt, {}, {message.iv, list.iv_length});
  if (message.aad_length != 0) {
    stock_.crypt(nullptr, message.aad, message.aad_length);
  }
  if (message.length != 0) {
    stock_.crypt(static_cast<uint8_t*>(message.out), static_cast<const uint8_t*>(message.in),
                 message.length);
  }
  if (encrypt) {
    StockContext::require(stock_.try_final());
    stock_.get_bytes(OSSL_CIPHER_PARAM_AEAD_TAG, {message.tag, list.tag_length});
    message.status = GPUCRYPT_MESSAGE_OK;
  } else {
    stock_.set_bytes(OSSL_CIPHER_PARAM_AEAD_TAG, {message.tag, list.tag_length});
    message.status = stock_.try_final() ? GPUCRYPT_MESSAGE_OK : GPUCRYPT_MESSAGE_BAD_TAG;
  }
}

gf128::Element Runner::hash_aad(Bytes aad) const {
  const Block any_counter{};
  key_.gcm().start_at(stock_, true, any_counter);
  stock_.crypt(nullptr, aad.data(), aad.size());
  return key_.gcm().take_hash(stock_, any_counter, {aad.size(), 0});
}

}  // namespace gpucrypt::cpu
