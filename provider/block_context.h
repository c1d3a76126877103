// ECB, CBC and CTR. The stock context holds the running IV and sees only whole blocks, or CTR's
// stream of bytes. The partial block, the padding and the original IV are ours.
#pragma once

#include "provider/context.h"
#include "provider/cpu/block.h"

namespace gpucrypt {

class BlockContext : public Context {
 public:
  explicit BlockContext(const OfferedCipher& offered);

  bool init(bool encrypt, Bytes key, Bytes iv);
  bool final(Output out);
  bool one_shot(Output out, Bytes in);
  bool get_params(OSSL_PARAM* params) const;
  bool set_params(const OSSL_PARAM* params);

  bool update(Output out, Bytes in);

  // For context_functions.h.
  void review_shortcuts() {
    shortcut_below_ = is_carefree() && passes_blocks_through() ? shortest_not_stock_ : 0;
  }
  bool can_shortcut_update(Output out, Bytes in) const {
    return is_small_and_sound(out, in) && (in.size() & (unit_ - 1)) == 0;
  }
  int shortcut_update(Output out, Bytes in) const {
    counter_.add_at_hand(small_reason(), in.size());
    return stock_.cipher().cipher(stock_.handle(), out.data, out.written, out.room, in.data(),
                                  in.size());
  }
  bool can_shortcut_get(const OSSL_PARAM* params) const {
    return is_carefree() && !iv_moved_ && is_one_stock_param(params);
  }
  bool can_shortcut_new_iv(bool encrypt) const {
    return is_carefree() && buffered_ == 0 && encrypt == operation().encrypt &&
           operation().mode != Mode::ecb;
  }
  void note_new_iv(Bytes iv) {
    original_iv_ = to_block(iv.first(operation().block_size()));
    has_iv_ = true;
    iv_moved_ = false;
  }
  // Stock knows whether to pad, and if not there is nothing to do.
  bool can_shortcut_final() const { return shortcut_below_ != 0 && !pads(); }
  static bool can_shortcut_set(const OSSL_PARAM* /*params*/) { return false; }

 private:
  // Whole blocks in give as many out.
  bool passes_blocks_through() const {
    return buffered_ == 0 && !holds_back_last_block() && !is_tls_ && key_.is_set();
  }

  Counter small_reason() const {
    return operation().is_serial() ? Counter::serial : Counter::small;
  }
  bool pads() const { return padding_ && unit_ != 1 && !placement_.uses_device(); }
  // It may be the one with the padding.
  bool holds_back_last_block() const { return !operation().encrypt && pads(); }

  void crypt(uint8_t* out, const uint8_t* in, size_t size) {
    if (size < shortest_not_stock_) [[likely]] {
      crypt_in_stock(out, in, size, small_reason());
    } else {
      crypt_large(out, in, size);
    }
  }

  void crypt_in_stock(uint8_t* out, const uint8_t* in, size_t size, Counter reason) {
    stock_.crypt(out, in, size);
    counter_.add(reason, size);
  }

  bool final_decrypt(Output out);
  void crypt_large(uint8_t* out, const uint8_t* in, size_t size);
  void crypt_bitsliced(uint8_t* out, const uint8_t* in, size_t size, Counter reason);
  void crypt_blocks(uint8_t* out, const uint8_t* in, size_t size);
  Block running_iv() const;
  Block iv_after(const Block& iv, const uint8_t* in, size_t size, int device) const;
  void move_iv(const Block& iv);

  const size_t unit_;  // what EVP calls the block size: 1 in CTR
  size_t buffered_ = 0;
  Wiped<std::array<uint8_t, 16>> buffer_{};
  Block original_iv_{};
  bool has_iv_ = false;
  bool iv_moved_ = false;  // and so stock has lost the original
  bool padding_ = true;
  bool is_tls_ = false;  // records are small and have their own padding, so stock takes them whole
};

}  // namespace gpucrypt
