// A context's functions as OpenSSL calls them: no exception gets past these.
#pragma once

#include "provider/evp/context.h"

namespace gpucrypt {

template <class Context>
struct ContextFunctions {
  template <class Call>
  static int call(void* handle, Call with_context) {
    Context& context = *static_cast<Context*>(handle);
    return context.loader().guard([&] { return with_context(context); }) ? 1 : 0;
  }

  // Our libcrypto's functions for parameters raise errors too, which the loader must see.
  template <class Call>
  static int call_for_params(void* handle, const OSSL_PARAM* params, Call with_context) {
    return params == nullptr ? 1 : call(handle, [&](Context& context) {
      return context.loader().relay([&] { return with_context(context); });
    });
  }

  static void* duplicate(void* handle) {
    const Context& context = *static_cast<Context*>(handle);
    return context.loader().guard([&] { return new Context(context); });
  }

  static void free(void* handle) { delete static_cast<Context*>(handle); }

  template <bool Encrypt>
  static int init(void* handle, const uint8_t* key, size_t key_size, const uint8_t* iv,
                  size_t iv_size, const OSSL_PARAM* params) {
    const int result = call(handle, [&](Context& context) {
      return context.init(Encrypt, {key, key != nullptr ? key_size : 0},
                          {iv, iv != nullptr ? iv_size : 0});
    });
    return result != 0 && params != nullptr ? set_params(handle, params) : result;
  }

  static int update(void* handle, uint8_t* out, size_t* written, size_t room, const uint8_t* in,
                    size_t size) {
    return call(handle, [&](Context& c) { return c.update({out, room, written}, {in, size}); });
  }

  static int one_shot(void* handle, uint8_t* out, size_t* written, size_t room, const uint8_t* in,
                      size_t size) {
    return call(handle, [&](Context& c) { return c.one_shot({out, room, written}, {in, size}); });
  }

  static int final(void* handle, uint8_t* out, size_t* written, size_t room) {
    return call(handle, [&](Context& context) { return context.final({out, room, written}); });
  }

  static int get_params(void* handle, OSSL_PARAM* params) {
    return call_for_params(handle, params, [&](Context& c) { return c.get_params(params); });
  }

  static int set_params(void* handle, const OSSL_PARAM* params) {
    return call_for_params(handle, params, [&](Context& c) { return c.set_params(params); });
  }
};

}  // namespace gpucrypt
