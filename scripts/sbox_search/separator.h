// Finds the few sets of signals that might feed a gate, without trying them all.
//
// Signals can compute a function only if, for every row where it is 1 and every row where it is 0,
// one of them differs between the two. Each signal gets a word that says which of 64 such pairs it
// separates, and the sets wanted are those whose words OR to all ones. A second word of 64 more
// pairs weeds out most of the sets that pass by luck.
#pragma once

#include <bit>
#include <span>

#include "scripts/sbox_search/quad.h"
#include "scripts/sbox_search/random.h"

namespace sbox_search {

class Separator {
 public:
  static constexpr int kRoom = 64;
  using Members = uint64_t;  // a set of places in the pool
  using Pairs = uint64_t;    // bit r is a pair of row r and some later row

  void clear() { size_ = 0; }
  int size() const { return size_; }
  int signal(int place) const { return signals_[place]; }
  Members everyone() const { return ~Members{0} >> (kRoom - size_); }

  // The pool ignores signals past its room, which only the first, largest circuits have.
  void add(int signal, Rows value) {
    if (size_ < kRoom) {
      signals_[size_] = uint8_t(signal);
      values_[size_++] = value;
    }
  }

  // Those equal to `value` on `care`.
  Members matching(Rows value, Rows care) const {
    return select(values_, [&](const Quad& quad) { return empty_lanes((quad ^ value) & care); });
  }

  // Samples pairs of a row of `ones` and a row of `zeros` that no signal of `given` separates.
  void sample(Rows ones, Rows zeros, std::span<const Rows> given, Random& random) {
    std::array<Pairs, kDistances.size()> first;
    std::array<Pairs, kDistances.size()> second;
    first_pairs_ = second_pairs_ = 0;
    for (size_t i = 0; i < kDistances.size(); ++i) {
      const int distance = kDistances[i];
      Pairs pairs = (ones & std::rotr(zeros, distance)) | (zeros & std::rotr(ones, distance));
      for (const Rows value : given) {
        pairs &= ~(value ^ std::rotr(value, distance));
      }
      const bool neighbours = i < kInputs;
      first[i] = pairs & ~first_pairs_ & (neighbours ? ~kInputRows[kInputs - 1 - i] : pairs);
      second[i] = pairs & ~first[i] & ~second_pairs_ & (neighbours ? random.bits() : pairs);
      first_pairs_ |= first[i];
      second_pairs_ |= second[i];
    }
    for (int place = 0; place < size_; place += 4) {
      const Quad value = quad_at(values_, place);
      Quad in_first{};
      Quad in_second{};
      for (size_t i = 0; i < kDistances.size(); ++i) {
        const Quad differs = value ^ (value >> kDistances[i] | value << (64 - kDistances[i]));
        in_first |= differs & first[i];
        in_second |= differs & second[i];
      }
      *reinterpret_cast<Quad*>(&first_[place]) = in_first;
      *reinterpret_cast<Quad*>(&second_[place]) = in_second;
    }
    count_separators();
  }

  Members sufficient_alone() const { return separating(first_pairs_); }

  // Offers each set of `Count` allowed members that separates the whole sample, once. The visitor's
  // choose(slot, signal) hears of each member in turn, from slot Count - 1 down to 0, and returns
  // whether to go on from it.
  template <int Count, class Visitor>
  void enumerate(Members allowed, Visitor& visitor) const {
    extend<Count - 1>(visitor, allowed, first_pairs_, second_pairs_);
  }

 private:
  using Pool = std::array<uint64_t, kRoom>;

  // Rows that differ in one or two inputs make the best pairs, since few signals separate them.
  static constexpr std::array<int, 12> kDistances = {1, 2, 4, 8, 16, 32, 3, 6, 12, 24, 48, 5};

  static const Quad& quad_at(const Pool& pool, int place) {
    return *reinterpret_cast<const Quad*>(&pool[place]);
  }

  template <class Test>
  Members select(const Pool& pool, Test test) const {
    Members members = 0;
    for (int place = 0; place < size_; place += 8) {
      members |= Members{test(quad_at(pool, place)) | test(quad_at(pool, place + 4)) << 4} << place;
    }
    return members & everyone();
  }

  Members separating(Pairs pairs) const {
    return select(first_, [&](const Quad& quad) { return empty_lanes(~quad & pairs); });
  }

  // Counts, bitsliced and modulo 32, how many members separate each pair.
  void count_separators() {
    std::array<Pairs, 5> counts{};
    for (int place = 0; place < size_; ++place) {
      Pairs carry = first_[place];
      for (Pairs& digit : counts) {
        digit ^= carry;
        carry &= ~digit;
      }
    }
    counts_ = counts;
  }

  Pairs hardest_of(Pairs pairs) const {
    for (int digit = int(counts_.size()) - 1; digit >= 0; --digit) {
      const Pairs fewer = pairs & ~counts_[digit];
      pairs = fewer != 0 ? fewer : pairs;
    }
    return pairs & -pairs;
  }

  // Someone must separate the hardest pair left, so only those who do are tried.
  template <int Slot, class Visitor>
  void extend(Visitor& visitor, Members allowed, Pairs first_left, Pairs second_left) const {
    Members members = allowed & separating(Slot == 0 ? first_left : hardest_of(first_left));
    for (; members != 0; members &= members - 1) {
      const int place = std::countr_zero(members);
      if constexpr (Slot == 0) {
        if ((second_left & ~second_[place]) == 0) {
          visitor.choose(Slot, signals_[place]);
        }
      } else {
        allowed &= ~(Members{1} << place);
        if (visitor.choose(Slot, signals_[place])) {
          extend<Slot - 1>(visitor, allowed, first_left & ~first_[place],
                           second_left & ~second_[place]);
        }
      }
    }
  }

  alignas(sizeof(Quad)) Pool values_{};
  alignas(sizeof(Quad)) Pool first_{};
  alignas(sizeof(Quad)) Pool second_{};
  std::array<uint8_t, kRoom> signals_{};
  std::array<Pairs, 5> counts_{};
  Pairs first_pairs_ = 0;
  Pairs second_pairs_ = 0;
  int size_ = 0;
};

}  // namespace sbox_search
