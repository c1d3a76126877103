// Generated: the Davio expansion of the S-boxes, unoptimised.
#pragma once

#include "ciphers/bitslice.h"

namespace gpucrypt::des::lut3_circuits {

struct Circuits {
  static constexpr int kGates = 363;
  static constexpr unsigned kInverted = 0xB234E5F7;

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s1(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0x96>(x4, x5, x1);
    const Word t1 = lut3<0xC0>(x4, x5, x1);
    const Word t2 = lut3<0x78>(t0, t1, x3);
    const Word t3 = lut3<0xD2>(x1, t0, x3);
    const Word t4 = lut3<0xD2>(t2, t3, x2);
    const Word t5 = lut3<0x70>(x4, x5, x1);
    const Word t6 = lut3<0x4E>(x4, x5, x1);
    const Word t7 = lut3<0xD2>(t5, t6, x3);
    const Word t8 = lut3<0xDA>(x4, x5, x1);
    const Word t9 = lut3<0x1E>(x4, x5, x1);
    const Word t10 = lut3<0xD2>(t8, t9, x3);
    const Word t11 = lut3<0x78>(t7, t10, x2);
    const Word t12 = lut3<0xD2>(t4, t11, x0);
    const Word t13 = lut3<0x2E>(x4, x5, x1);
    const Word t14 = lut3<0xBE>(x4, x5, x1);
    const Word t15 = lut3<0x78>(t13, t14, x3);
    const Word t16 = lut3<0xB8>(x4, x5, x1);
    const Word t17 = lut3<0x0C>(x4, x5, x1);
    const Word t18 = lut3<0x78>(t16, t17, x3);
    const Word t19 = lut3<0xD2>(t15, t18, x2);
    const Word t20 = lut3<0x78>(t14, t5, x3);
    const Word t21 = lut3<0xC2>(x4, x5, x1);
    const Word t22 = lut3<0xE2>(x4, x5, x1);
    const Word t23 = lut3<0xD2>(t21, t22, x3);
    const Word t24 = lut3<0xD2>(t20, t23, x2);
    const Word t25 = lut3<0x78>(t19, t24, x0);
    const Word t26 = lut3<0x14>(x4, x5, x1);
    const Word t27 = lut3<0x92>(x4, x5, x1);
    const Word t28 = lut3<0xD2>(t26, t27, x3);
    const Word t29 = lut3<0xD2>(x1, x1, x5);
    const Word t30 = lut3<0xD2>(t14, t29, x3);
    const Word t31 = lut3<0x78>(t28, t30, x2);
    const Word t32 = lut3<0x02>(x4, x5, x1);
    const Word t33 = lut3<0x78>(t27, t32, x3);
    const Word t34 = lut3<0xD2>(t32, t22, x3);
    const Word t35 = lut3<0x78>(t33, t34, x2);
    const Word t36 = lut3<0xD2>(t31, t35, x0);
    const Word t37 = lut3<0x42>(x4, x5, x1);
    const Word t38 = lut3<0x28>(x4, x5, x1);
    const Word t39 = lut3<0xD2>(t37, t38, x3);
    const Word t40 = lut3<0xF8>(x4, x5, x1);
    const Word t41 = lut3<0x78>(t39, t40, x2);
    const Word t42 = lut3<0xDC>(x4, x5, x1);
    const Word t43 = lut3<0x9C>(x4, x5, x1);
    const Word t44 = lut3<0xD2>(t42, t43, x3);
    const Word t45 = lut3<0xDE>(x4, x5, x1);
    const Word t46 = lut3<0xD2>(t8, t45, x3);
    const Word t47 = lut3<0xD2>(t44, t46, x2);
    const Word t48 = lut3<0x78>(t41, t47, x0);
    return {{t12, t25, t36, t48}};
  }

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s2(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0x92>(x5, x1, x2);
    const Word t1 = lut3<0x78>(t0, x1, x3);
    const Word t2 = ~x1 & x3;
    const Word t3 = lut3<0xD2>(t1, t2, x4);
    const Word t4 = lut3<0xC8>(x5, x1, x2);
    const Word t5 = lut3<0x90>(x5, x1, x2);
    const Word t6 = lut3<0xFC>(x5, x1, x2);
    const Word t7 = lut3<0xD2>(t5, t6, x3);
    const Word t8 = lut3<0x78>(t4, t7, x4);
    const Word t9 = lut3<0xD2>(t3, t8, x0);
    const Word t10 = lut3<0x14>(x5, x1, x2);
    const Word t11 = lut3<0x0C>(x5, x1, x2);
    const Word t12 = lut3<0xD2>(t10, t11, x3);
    const Word t13 = lut3<0x50>(x5, x1, x2);
    const Word t14 = t13 & x3;
    const Word t15 = lut3<0xD2>(t12, t14, x4);
    const Word t16 = lut3<0x08>(x5, x1, x2);
    const Word t17 = lut3<0x78>(t16, t11, x3);
    const Word t18 = t17 & x4;
    const Word t19 = lut3<0xD2>(t15, t18, x0);
    const Word t20 = lut3<0x4C>(x5, x1, x2);
    const Word t21 = lut3<0xCA>(x5, x1, x2);
    const Word t22 = lut3<0xD2>(t20, t21, x3);
    const Word t23 = lut3<0x6A>(x5, x1, x2);
    const Word t24 = lut3<0x78>(t23, t23, x3);
    const Word t25 = lut3<0xD2>(t22, t24, x4);
    const Word t26 = lut3<0x2E>(x5, x1, x2);
    const Word t27 = lut3<0x8E>(x5, x1, x2);
    const Word t28 = lut3<0x78>(t26, t27, x3);
    const Word t29 = lut3<0x9E>(x5, x1, x2);
    const Word t30 = lut3<0xD2>(t29, t23, x3);
    const Word t31 = lut3<0x78>(t28, t30, x4);
    const Word t32 = lut3<0xD2>(t25, t31, x0);
    const Word t33 = t21 ^ x3;
    const Word t34 = lut3<0xA2>(x5, x1, x2);
    const Word t35 = lut3<0x78>(t34, t6, x3);
    const Word t36 = lut3<0x78>(t33, t35, x4);
    const Word t37 = lut3<0xB6>(x5, x1, x2);
    const Word t38 = lut3<0xC0>(x5, x1, x2);
    const Word t39 = lut3<0x78>(t37, t38, x3);
    const Word t40 = lut3<0x76>(x5, x1, x2);
    const Word t41 = lut3<0x78>(t40, x5, x3);
    const Word t42 = lut3<0x78>(t39, t41, x4);
    const Word t43 = lut3<0xD2>(t36, t42, x0);
    return {{t9, t19, t32, t43}};
  }

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s3(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0x5A>(x4, x5, x1);
    const Word t1 = lut3<0x76>(x4, x5, x1);
    const Word t2 = lut3<0x78>(t0, t1, x3);
    const Word t3 = lut3<0xD0>(x4, x5, x1);
    const Word t4 = lut3<0x6A>(x4, x5, x1);
    const Word t5 = lut3<0xD2>(t3, t4, x3);
    const Word t6 = lut3<0xD2>(t2, t5, x2);
    const Word t7 = x1 ^ x5;
    const Word t8 = lut3<0xD2>(t7, t1, x3);
    const Word t9 = lut3<0xD2>(t4, t4, x3);
    const Word t10 = lut3<0xD2>(t8, t9, x2);
    const Word t11 = lut3<0x78>(t6, t10, x0);
    const Word t12 = lut3<0x64>(x4, x5, x1);
    const Word t13 = lut3<0xDE>(x4, x5, x1);
    const Word t14 = lut3<0x78>(t12, t13, x3);
    const Word t15 = lut3<0xF2>(x4, x5, x1);
    const Word t16 = lut3<0x78>(t15, x1, x3);
    const Word t17 = lut3<0xD2>(t14, t16, x2);
    const Word t18 = lut3<0x02>(x4, x5, x1);
    const Word t19 = lut3<0x78>(t18, t4, x3);
    const Word t20 = lut3<0x78>(t19, t19, x2);
    const Word t21 = lut3<0xD2>(t17, t20, x0);
    const Word t22 = lut3<0xB6>(x4, x5, x1);
    const Word t23 = lut3<0x06>(x4, x5, x1);
    const Word t24 = lut3<0xD2>(t22, t23, x3);
    const Word t25 = lut3<0xD2>(t13, t13, x3);
    const Word t26 = lut3<0x78>(t24, t25, x2);
    const Word t27 = lut3<0x5E>(x4, x5, x1);
    const Word t28 = lut3<0xD2>(t12, t27, x3);
    const Word t29 = lut3<0x30>(x4, x5, x1);
    const Word t30 = lut3<0x2E>(x4, x5, x1);
    const Word t31 = lut3<0x78>(t29, t30, x3);
    const Word t32 = lut3<0x78>(t28, t31, x2);
    const Word t33 = lut3<0xD2>(t26, t32, x0);
    const Word t34 = lut3<0xD2>(t7, x4, x3);
    const Word t35 = lut3<0x78>(t34, x4, x2);
    const Word t36 = lut3<0x3E>(x4, x5, x1);
    const Word t37 = lut3<0x3C>(x4, x5, x1);
    const Word t38 = lut3<0x78>(t36, t37, x3);
    const Word t39 = lut3<0x72>(x4, x5, x1);
    const Word t40 = x1 & x5;
    const Word t41 = lut3<0x78>(t39, t40, x3);
    const Word t42 = lut3<0xD2>(t38, t41, x2);
    const Word t43 = lut3<0xD2>(t35, t42, x0);
    return {{t11, t21, t33, t43}};
  }

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s4(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0xC6>(x2, x0, x4);
    const Word t1 = lut3<0x8C>(x2, x0, x4);
    const Word t2 = lut3<0xD2>(t0, t1, x3);
    const Word t3 = lut3<0xF2>(x2, x0, x4);
    const Word t4 = lut3<0x2E>(x2, x0, x4);
    const Word t5 = lut3<0x78>(t3, t4, x3);
    const Word t6 = lut3<0x78>(t2, t5, x1);
    const Word t7 = lut3<0x52>(x2, x0, x4);
    const Word t8 = lut3<0x26>(x2, x0, x4);
    const Word t9 = lut3<0xD2>(t7, t8, x3);
    const Word t10 = lut3<0x02>(x2, x0, x4);
    const Word t11 = lut3<0x5A>(x2, x0, x4);
    const Word t12 = lut3<0x78>(t10, t11, x3);
    const Word t13 = lut3<0xD2>(t9, t12, x1);
    const Word t14 = lut3<0xD2>(t6, t13, x5);
    const Word t15 = lut3<0x94>(x2, x0, x4);
    const Word t16 = lut3<0x78>(t15, x4, x3);
    const Word t17 = lut3<0x74>(x2, x0, x4);
    const Word t18 = lut3<0x78>(x2, t17, x3);
    const Word t19 = lut3<0xD2>(t16, t18, x1);
    const Word t20 = lut3<0x78>(t19, t13, x5);
    const Word t21 = lut3<0xCE>(x2, x0, x4);
    const Word t22 = lut3<0x78>(t7, t21, x3);
    const Word t23 = lut3<0xC4>(x2, x0, x4);
    const Word t24 = lut3<0x78>(t23, t17, x3);
    const Word t25 = lut3<0xD2>(t22, t24, x1);
    const Word t26 = lut3<0x64>(x2, x0, x4);
    const Word t27 = lut3<0xD2>(t4, t26, x3);
    const Word t28 = lut3<0x1A>(x2, x0, x4);
    const Word t29 = lut3<0x78>(t28, t11, x3);
    const Word t30 = lut3<0xD2>(t27, t29, x1);
    const Word t31 = lut3<0xD2>(t25, t30, x5);
    const Word t32 = lut3<0x7C>(x2, x0, x4);
    const Word t33 = lut3<0xD2>(t32, x4, x3);
    const Word t34 = lut3<0xDE>(x2, x0, x4);
    const Word t35 = lut3<0x78>(t34, t4, x3);
    const Word t36 = lut3<0x78>(t33, t35, x1);
    const Word t37 = lut3<0x78>(t36, t30, x5);
    return {{t14, t20, t31, t37}};
  }

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s5(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0x98>(x5, x3, x2);
    const Word t1 = lut3<0xAC>(x5, x3, x2);
    const Word t2 = lut3<0xD2>(t0, t1, x1);
    const Word t3 = lut3<0x34>(x5, x3, x2);
    const Word t4 = lut3<0x6C>(x5, x3, x2);
    const Word t5 = lut3<0x78>(t3, t4, x1);
    const Word t6 = lut3<0xD2>(t2, t5, x4);
    const Word t7 = lut3<0xCA>(x5, x3, x2);
    const Word t8 = lut3<0x24>(x5, x3, x2);
    const Word t9 = lut3<0x78>(t7, t8, x1);
    const Word t10 = lut3<0xD8>(x5, x3, x2);
    const Word t11 = lut3<0xFC>(x5, x3, x2);
    const Word t12 = lut3<0x78>(t10, t11, x1);
    const Word t13 = lut3<0xD2>(t9, t12, x4);
    const Word t14 = lut3<0x78>(t6, t13, x0);
    const Word t15 = lut3<0xB6>(x5, x3, x2);
    const Word t16 = lut3<0xEC>(x5, x3, x2);
    const Word t17 = lut3<0x78>(t15, t16, x1);
    const Word t18 = lut3<0x20>(x5, x3, x2);
    const Word t19 = lut3<0xD2>(t17, t18, x4);
    const Word t20 = lut3<0x32>(x5, x3, x2);
    const Word t21 = t20 & x1;
    const Word t22 = lut3<0x74>(x5, x3, x2);
    const Word t23 = lut3<0x78>(t21, t22, x4);
    const Word t24 = lut3<0xD2>(t19, t23, x0);
    const Word t25 = lut3<0xA4>(x5, x3, x2);
    const Word t26 = lut3<0xC8>(x5, x3, x2);
    const Word t27 = lut3<0xD2>(t25, t26, x1);
    const Word t28 = lut3<0x9E>(x5, x3, x2);
    const Word t29 = lut3<0x36>(x5, x3, x2);
    const Word t30 = lut3<0xD2>(t28, t29, x1);
    const Word t31 = lut3<0xD2>(t27, t30, x4);
    const Word t32 = lut3<0x3E>(x5, x3, x2);
    const Word t33 = lut3<0x78>(t32, t28, x1);
    const Word t34 = lut3<0x60>(x5, x3, x2);
    const Word t35 = lut3<0xD2>(t28, t34, x1);
    const Word t36 = lut3<0x78>(t33, t35, x4);
    const Word t37 = lut3<0xD2>(t31, t36, x0);
    const Word t38 = lut3<0x8A>(x5, x3, x2);
    const Word t39 = lut3<0x78>(t38, t11, x1);
    const Word t40 = lut3<0x9A>(x5, x3, x2);
    const Word t41 = lut3<0xD2>(t32, t40, x1);
    const Word t42 = lut3<0x78>(t39, t41, x4);
    const Word t43 = lut3<0xBE>(x5, x3, x2);
    const Word t44 = lut3<0xD2>(t15, t43, x1);
    const Word t45 = lut3<0xC4>(x5, x3, x2);
    const Word t46 = lut3<0xD2>(t45, t29, x1);
    const Word t47 = lut3<0x78>(t44, t46, x4);
    const Word t48 = lut3<0x78>(t42, t47, x0);
    return {{t14, t24, t37, t48}};
  }

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s6(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0x28>(x0, x3, x2);
    const Word t1 = lut3<0xD2>(t0, x2, x1);
    const Word t2 = lut3<0x7E>(x0, x3, x2);
    const Word t3 = lut3<0x68>(x0, x3, x2);
    const Word t4 = lut3<0x78>(t2, t3, x1);
    const Word t5 = lut3<0x78>(t1, t4, x5);
    const Word t6 = lut3<0x14>(x0, x3, x2);
    const Word t7 = lut3<0x60>(x0, x3, x2);
    const Word t8 = lut3<0x78>(t2, t7, x1);
    const Word t9 = lut3<0xD2>(t6, t8, x5);
    const Word t10 = lut3<0xD2>(t5, t9, x4);
    const Word t11 = lut3<0x36>(x0, x3, x2);
    const Word t12 = lut3<0x6C>(x0, x3, x2);
    const Word t13 = lut3<0xD2>(t11, t12, x1);
    const Word t14 = lut3<0xA0>(x0, x3, x2);
    const Word t15 = lut3<0x20>(x0, x3, x2);
    const Word t16 = lut3<0x78>(t14, t15, x1);
    const Word t17 = lut3<0xD2>(t13, t16, x5);
    const Word t18 = lut3<0x62>(x0, x3, x2);
    const Word t19 = lut3<0x78>(t18, t7, x1);
    const Word t20 = lut3<0x78>(t7, t12, x1);
    const Word t21 = lut3<0x78>(t19, t20, x5);
    const Word t22 = lut3<0xD2>(t17, t21, x4);
    const Word t23 = lut3<0xFA>(x0, x3, x2);
    const Word t24 = lut3<0x78>(t12, t23, x1);
    const Word t25 = lut3<0x50>(x0, x3, x2);
    const Word t26 = lut3<0xD2>(t24, t25, x5);
    const Word t27 = lut3<0xA6>(x0, x3, x2);
    const Word t28 = lut3<0x78>(t23, t27, x1);
    const Word t29 = lut3<0xAC>(x0, x3, x2);
    const Word t30 = lut3<0xD2>(t29, t7, x1);
    const Word t31 = lut3<0x78>(t28, t30, x5);
    const Word t32 = lut3<0x78>(t26, t31, x4);
    const Word t33 = lut3<0x52>(x0, x3, x2);
    const Word t34 = lut3<0xD2>(x2, x2, x3);
    const Word t35 = lut3<0x78>(t33, t34, x1);
    const Word t36 = lut3<0xF8>(x0, x3, x2);
    const Word t37 = lut3<0x18>(x0, x3, x2);
    const Word t38 = lut3<0x78>(t36, t37, x1);
    const Word t39 = lut3<0x78>(t35, t38, x5);
    const Word t40 = lut3<0x04>(x0, x3, x2);
    const Word t41 = lut3<0x0C>(x0, x3, x2);
    const Word t42 = lut3<0x78>(t40, t41, x1);
    const Word t43 = lut3<0x78>(t3, t42, x5);
    const Word t44 = lut3<0xD2>(t39, t43, x4);
    return {{t10, t22, t32, t44}};
  }

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s7(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0x6A>(x3, x1, x4);
    const Word t1 = t0 ^ x5;
    const Word t2 = lut3<0xAC>(x3, x1, x4);
    const Word t3 = lut3<0x78>(t2, t2, x5);
    const Word t4 = lut3<0xD2>(t1, t3, x2);
    const Word t5 = lut3<0xD6>(x3, x1, x4);
    const Word t6 = lut3<0x0A>(x3, x1, x4);
    const Word t7 = lut3<0xD2>(t5, t6, x5);
    const Word t8 = lut3<0x8E>(x3, x1, x4);
    const Word t9 = lut3<0xD2>(t8, t2, x5);
    const Word t10 = lut3<0x78>(t7, t9, x2);
    const Word t11 = lut3<0x78>(t4, t10, x0);
    const Word t12 = lut3<0x56>(x3, x1, x4);
    const Word t13 = lut3<0x4C>(x3, x1, x4);
    const Word t14 = lut3<0x78>(t12, t13, x5);
    const Word t15 = lut3<0xA0>(x3, x1, x4);
    const Word t16 = lut3<0x78>(x1, t15, x5);
    const Word t17 = lut3<0x78>(t14, t16, x2);
    const Word t18 = lut3<0x3C>(x3, x1, x4);
    const Word t19 = lut3<0x40>(x3, x1, x4);
    const Word t20 = lut3<0xD2>(t18, t19, x5);
    const Word t21 = lut3<0x60>(x3, x1, x4);
    const Word t22 = lut3<0x78>(t21, x1, x5);
    const Word t23 = lut3<0xD2>(t20, t22, x2);
    const Word t24 = lut3<0xD2>(t17, t23, x0);
    const Word t25 = lut3<0xB6>(x3, x1, x4);
    const Word t26 = lut3<0x8A>(x3, x1, x4);
    const Word t27 = lut3<0x78>(t25, t26, x5);
    const Word t28 = lut3<0x90>(x3, x1, x4);
    const Word t29 = ~t28 & x5;
    const Word t30 = lut3<0xD2>(t27, t29, x2);
    const Word t31 = lut3<0xEA>(x3, x1, x4);
    const Word t32 = lut3<0xD2>(t31, x4, x5);
    const Word t33 = lut3<0xD2>(x4, x4, x1);
    const Word t34 = lut3<0x7E>(x3, x1, x4);
    const Word t35 = lut3<0x78>(t33, t34, x5);
    const Word t36 = lut3<0xD2>(t32, t35, x2);
    const Word t37 = lut3<0x78>(t30, t36, x0);
    const Word t38 = lut3<0xC6>(x3, x1, x4);
    const Word t39 = lut3<0xD2>(t38, t19, x5);
    const Word t40 = lut3<0x9C>(x3, x1, x4);
    const Word t41 = lut3<0xD2>(t39, t40, x2);
    const Word t42 = lut3<0x18>(x3, x1, x4);
    const Word t43 = t42 & x5;
    const Word t44 = t40 & x5;
    const Word t45 = lut3<0x78>(t43, t44, x2);
    const Word t46 = lut3<0xD2>(t41, t45, x0);
    return {{t11, t24, t37, t46}};
  }

  template <class Word>
  static GPUCRYPT_INLINE SboxOutput<Word> s8(Word x0, Word x1, Word x2, Word x3, Word x4, Word x5) {
    const Word t0 = lut3<0x72>(x0, x3, x5);
    const Word t1 = lut3<0xA4>(x0, x3, x5);
    const Word t2 = lut3<0xD2>(t0, t1, x2);
    const Word t3 = lut3<0x68>(x0, x3, x5);
    const Word t4 = lut3<0x78>(t3, x0, x2);
    const Word t5 = lut3<0xD2>(t2, t4, x4);
    const Word t6 = lut3<0x6E>(x0, x3, x5);
    const Word t7 = lut3<0x78>(t6, t1, x2);
    const Word t8 = lut3<0xE6>(x0, x3, x5);
    const Word t9 = lut3<0xA0>(x0, x3, x5);
    const Word t10 = lut3<0x78>(t8, t9, x2);
    const Word t11 = lut3<0xD2>(t7, t10, x4);
    const Word t12 = lut3<0x78>(t5, t11, x1);
    const Word t13 = lut3<0x26>(x0, x3, x5);
    const Word t14 = lut3<0xB0>(x0, x3, x5);
    const Word t15 = lut3<0x78>(t13, t14, x2);
    const Word t16 = lut3<0x50>(x0, x3, x5);
    const Word t17 = lut3<0xD2>(t9, t16, x2);
    const Word t18 = lut3<0xD2>(t15, t17, x4);
    const Word t19 = lut3<0x0C>(x0, x3, x5);
    const Word t20 = lut3<0xD2>(t19, t14, x2);
    const Word t21 = lut3<0xFC>(x0, x3, x5);
    const Word t22 = lut3<0xD2>(t20, t21, x4);
    const Word t23 = lut3<0xD2>(t18, t22, x1);
    const Word t24 = t14 ^ x2;
    const Word t25 = lut3<0xDC>(x0, x3, x5);
    const Word t26 = lut3<0xD2>(t25, x0, x2);
    const Word t27 = lut3<0xD2>(t24, t26, x4);
    const Word t28 = lut3<0x78>(x5, x5, x3);
    const Word t29 = lut3<0x78>(t28, t28, x2);
    const Word t30 = lut3<0x52>(x0, x3, x5);
    const Word t31 = lut3<0x78>(t30, t16, x2);
    const Word t32 = lut3<0x78>(t29, t31, x4);
    const Word t33 = lut3<0xD2>(t27, t32, x1);
    const Word t34 = lut3<0xE4>(x0, x3, x5);
    const Word t35 = lut3<0xF8>(x0, x3, x5);
    const Word t36 = lut3<0xD2>(t34, t35, x2);
    const Word t37 = lut3<0x16>(x0, x3, x5);
    const Word t38 = lut3<0x78>(t37, t0, x2);
    const Word t39 = lut3<0xD2>(t36, t38, x4);
    const Word t40 = lut3<0x40>(x0, x3, x5);
    const Word t41 = lut3<0xDA>(x0, x3, x5);
    const Word t42 = lut3<0x78>(t40, t41, x2);
    const Word t43 = lut3<0x06>(x0, x3, x5);
    const Word t44 = lut3<0x78>(t43, t16, x2);
    const Word t45 = lut3<0x78>(t42, t44, x4);
    const Word t46 = lut3<0xD2>(t39, t45, x1);
    return {{t12, t23, t33, t46}};
  }
};

}  // namespace gpucrypt::des::lut3_circuits
