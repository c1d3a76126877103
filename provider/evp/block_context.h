// ECB, CBC and CTR. The stock context holds the running IV and sees only whole blocks, or CTR's
// stream of bytes. The partial block, the padding and the original IV are ours.
#pragma once

#include "provider/cpu/block.h"
#include "provider/evp/context.h"
#include "provider/evp/padding.h"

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
    shortcut_below_ = is_carefree() && !is_tls_ && key_.is_set() ? shortest_not_stock_ : 0;
    holds_back_last_block_ = !operation().encrypt && pads();
  }
  bool can_shortcut_update(Output out, Bytes in) const {
    return is_small_and_sound(out, in) && (passes_through(in) || can_buffer_in_order(out, in));
  }
  int shortcut_update(Output out, Bytes in) {
    if (!passes_through(in)) {
      return update_in_order(out.data, out.written, in);
    }
    counter_.add_at_hand(small_reason(), in.size());
    return try_crypt_in_stock(out.data, out.written, in);
  }
  bool can_shortcut_get(const OSSL_PARAM* params) const {
    return is_carefree() && !iv_moved_ && is_one_stock_param(params);
  }
  bool can_shortcut_restart(bool encrypt, bool has_iv) const {
    return shortcut_below_ != 0 && buffered_ == 0 && encrypt == operation().encrypt &&
           has_iv == (operation().mode != Mode::ecb);
  }
  void note_new_iv(Bytes iv) {
    if (operation().mode != Mode::ecb) {
      original_iv_ = operation().is_des() ? to_block(iv.first<8>()) : to_block(iv.first<16>());
      has_iv_ = true;
      iv_moved_ = false;
    }
  }
  bool can_shortcut_final(Output out) const {
    if (!pads()) {
      return shortcut_below_ != 0 && buffered_ == 0;
    }
    return unit_ < shortcut_below_ && (buffered_ == unit_) == holds_back_last_block_ &&
           out.data != nullptr && out.room >= unit_ && counter_.is_at_hand();
  }
  int shortcut_final(Output out) {
    if (pads()) {
      return finish_with_padding(out.data, out.written);
    }
    *out.written = 0;
    return 1;
  }
  static bool can_shortcut_set(const OSSL_PARAM* /*params*/) { return false; }

 private:
  // Whole blocks in give as many out.
  bool passes_through(Bytes in) const {
    return ((in.size() & (unit_ - 1)) | buffered_ | size_t{holds_back_last_block_}) == 0;
  }
  // Buffered bytes put the output ahead of the input, so then the two must lie apart.
  bool can_buffer_in_order(Output out, Bytes in) const {
    const size_t most = buffered_ + in.size();
    return in.size() >= unit_ && out.room >= most &&
           (buffered_ == 0 || !overlap(out.data, most, in.data(), in.size()));
  }
  int update_in_order(uint8_t* out, size_t* written, Bytes in);
  int finish_with_padding(uint8_t* out, size_t* written);
  // How many of the buffered and the new bytes together must wait for the next call.
  size_t kept_of(size_t total) const {
    const size_t partial = total & (unit_ - 1);
    return partial == 0 && total != 0 && holds_back_last_block_ ? unit_ : partial;
  }

  Counter small_reason() const {
    return operation().is_serial() ? Counter::serial : Counter::small;
  }
  bool pads() const { return padding_ && unit_ != 1 && !placement_.uses_device(); }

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

  // For the shortcuts, which must not throw.
  int try_crypt_in_stock(uint8_t* out, size_t* written, Bytes in) const {
    return stock_.cipher().cipher(stock_.handle(), out, written, in.size(), in.data(), in.size());
  }

  bool deliver_last_plaintext(Output out);
  void crypt_large(uint8_t* out, const uint8_t* in, size_t size);
  void crypt_bitsliced(uint8_t* out, const uint8_t* in, size_t size, Counter reason);
  void crypt_blocks(uint8_t* out, const uint8_t* in, size_t size);
  Block running_iv() const;
  Block iv_after(const Block& iv, const uint8_t* in, size_t size, int device) const;
  void move_iv(const Block& iv);

  const size_t unit_;  // what EVP calls the block size: 1 in CTR
  size_t buffered_ = 0;
  Wiped<BlockBuffer> buffer_{};
  Block original_iv_{};
  bool has_iv_ = false;
  bool iv_moved_ = false;  // and so stock has lost the original
  bool padding_ = true;
  // The last block may hold the padding. Cached by review_shortcuts(), as every update asks.
  bool holds_back_last_block_ = false;
  bool is_tls_ = false;  // records are small and have their own padding, so stock takes them whole
};

}  // namespace gpucrypt
