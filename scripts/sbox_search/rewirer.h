// The search's one move: compute a gate's value in another way, on the rows where it matters, from
// signals that don't depend on it. Gates that then feed nothing are dropped.
#pragma once

#include <limits>

#include "scripts/sbox_search/circuit.h"
#include "scripts/sbox_search/separator.h"

namespace sbox_search {

template <int Arity>
class Rewirer {  // NOLINT(clang-analyzer-optin.performance.Padding): a thread has only one.
 public:
  Rewirer(Circuit<Arity>& circuit, Random& random) : circuit_(circuit), random_(random) {}

  // Rewires a random gate. The circuit gains at most one gate, and only if `may_grow`.
  void step(bool may_grow) {
    target_ = kInputs + random_.below(circuit_.gate_count());
    survey();
    if (replace_with_wire()) {
      return;
    }
    limit_ = circuit_.gate_count() + int(may_grow && circuit_.gate_count() < max_gates(Arity));
    best_rank_ = kNone;
    splitting_ = Net::count(kept_) < limit_ && random_.per_mille(kSplitChance);
    if (splitting_) {
      for (int attempt = 0; attempt < kSplitAttempts; ++attempt) {
        find_two_gates();
      }
    } else {
      find_one_gate();
    }
    if (best_rank_ != kNone) {
      apply_best();
    }
  }

  // The separator's visitor. A set's rank is the size that it leads to, with ties broken at random.
  bool choose(int slot, int signal) {
    live_[slot] = live_[slot + 1] | circuit_.cones[signal];
    const int gates = Net::count(live_[slot]) + int(splitting_);
    if (gates > limit_) {
      return false;
    }
    chosen_.in[slot] = uint8_t(signal);
    if (slot == 0) {
      const bool unchanged = !splitting_ && has_targets_inputs(chosen_);
      const int rank = gates * kTies + (unchanged ? kTies - 1 : random_.below(kTies));
      if (rank < best_rank_ && (splitting_ ? fit_two_gates() : fit(chosen_))) {
        best_rank_ = rank;
      }
    }
    return true;
  }

 private:
  using Net = Circuit<Arity>;
  using Signals = typename Net::Signals;

  // Chances are per mille, and were found by trial.
  static constexpr int kSplitChance = 700;
  static constexpr int kSplitAttempts = 4;
  static constexpr int kKeepInputChance = Arity == 3 ? 930 : 250;
  static constexpr int kNearbyChance = Arity == 3 ? 0 : 800;

  static constexpr int kNone = std::numeric_limits<int>::max();
  static constexpr int kTies = 1 << 16;
  static constexpr unsigned kTableBits = (1 << (1 << Arity)) - 1;
  static constexpr int kCases = 1 << (Arity - 1);

  // Flips the target to learn on which rows an output notices, and sorts the other signals into
  // those that depend on it and those that it may use.
  void survey() {
    const Signals target = Net::only(target_);
    std::copy_n(circuit_.values.begin(), circuit_.size, flipped_.begin());
    flipped_[target_] = ~flipped_[target_];
    dependents_ = 0;
    pool_.clear();
    for (int signal = 0; signal < circuit_.size; ++signal) {
      if ((circuit_.cones[signal] & target) == 0) {
        pool_.add(signal, circuit_.values[signal]);
      } else {
        dependents_ |= Net::only(signal);
      }
    }
    kept_ = dependents_;
    const auto keep = [&](int signal) {
      kept_ |= Net::has(dependents_, signal) ? 0 : circuit_.cones[signal];
    };
    Net::for_each(dependents_ ^ target, [&](int signal) {
      const Gate& gate = circuit_.gates[signal];
      flipped_[signal] = evaluate<Arity>(gate, flipped_.data());
      std::for_each_n(gate.in.begin(), Arity, keep);
    });
    Rows care = 0;
    for (const int output : circuit_.outputs) {
      care |= flipped_[output] ^ circuit_.values[output];
      keep(output);
    }
    ones_ = circuit_.values[target_] & care;
    zeros_ = care ^ ones_;
  }

  bool replace_with_wire() {
    const auto same = pool_.matching(ones_, ones_ | zeros_);
    const auto matches = same != 0 ? same : pool_.matching(zeros_, ones_ | zeros_);
    if (matches == 0) {
      return false;
    }
    const auto source = uint8_t(pool_.signal(std::countr_zero(matches)));
    set_target_value(same != 0 ? circuit_.values[source] : ~circuit_.values[source]);
    const Signals users = dependents_ ^ Net::only(target_);
    Net::for_each(users, [&](int signal) {
      Gate& gate = circuit_.gates[signal];
      for (int k = 0; k < Arity; ++k) {
        if (gate.in[k] == target_) {
          gate.in[k] = source;
          if (same == 0) {
            absorb_inversion(gate, Arity, k);
          }
        }
      }
    });
    std::ranges::replace(circuit_.outputs, uint8_t(target_), source);
    circuit_.reorder((kept_ ^ dependents_) | circuit_.cones[source], users);
    return true;
  }

  void find_one_gate() {
    live_[Arity] = kept_;
    pool_.sample(ones_, zeros_, {}, random_);
    pool_.template enumerate<Arity>(pool_.everyone(), *this);
  }

  // Draws all inputs of an outer gate but the first, and looks for an inner gate to feed that one.
  void find_two_gates() {
    std::array<Rows, Arity - 1> given;
    const int first = random_.below(Arity);
    live_[Arity] = kept_;
    for (int k = 1; k < Arity; ++k) {
      outer_.in[k] = draw_outer_input((first + k) % Arity);
      given[k - 1] = circuit_.values[outer_.in[k]];
      live_[Arity] |= circuit_.cones[outer_.in[k]];
    }
    if (Net::count(live_[Arity]) >= limit_) {
      return;
    }
    for (int i = 0; i < kCases; ++i) {
      Rows rows = ones_ | zeros_;
      for (int k = 0; k < Arity - 1; ++k) {
        rows &= given[k] ^ -Rows(i >> k & 1);
      }
      cases_[i] = (rows & ones_) != 0 && (rows & zeros_) != 0 ? rows : 0;
    }
    pool_.sample(ones_, zeros_, given, random_);
    pool_.template enumerate<Arity>(pool_.everyone() & ~pool_.sufficient_alone(), *this);
  }

  uint8_t draw_outer_input(int k) {
    const Gate& gate = circuit_.gates[target_];
    if (random_.per_mille(kKeepInputChance)) {
      return gate.in[k];
    }
    if (gate.in[k] >= kInputs && random_.per_mille(kNearbyChance)) {
      return circuit_.gates[gate.in[k]].in[random_.below(Arity)];
    }
    return uint8_t(pool_.signal(random_.below(pool_.size())));
  }

  // Entries that no row of interest reads are drawn at random: this is what keeps offering other
  // gates new signals.
  uint8_t fill_table(unsigned ones, unsigned zeros) {
    return uint8_t((ones | (random_.bits() & ~zeros)) & kTableBits);
  }

  // Takes `gate` as the best, if some table makes it compute the target.
  bool fit(const Gate& gate) {
    const Entries<Arity> entries(gate, circuit_.values.data());
    const unsigned ones = entries.read_by(ones_);
    const unsigned zeros = entries.read_by(zeros_);
    if ((ones & zeros) != 0) {
      return false;
    }
    best_ = {gate.in, fill_table(ones, zeros)};
    return true;
  }

  // In each case that the outer gate's other inputs leave open, the inner gate must give either
  // the target or its complement.
  bool fit_two_gates() {
    const Entries<Arity> entries(chosen_, circuit_.values.data());
    std::array<std::array<unsigned, 2>, kCases> read;
    unsigned clashes = 0;
    for (int i = 0; i < kCases; ++i) {
      read[i] = {entries.read_by(cases_[i] & ones_), entries.read_by(cases_[i] & zeros_)};
      clashes |= read[i][0] & read[i][1];
    }
    if (clashes != 0) {
      return false;
    }
    const uint64_t shuffle = random_.bits();
    for (unsigned polarities = 0; polarities < 1 << (kCases - 1); ++polarities) {
      unsigned ones = 0;
      unsigned zeros = 0;
      for (int i = 0; i < kCases; ++i) {
        const unsigned complemented = (polarities ^ shuffle) >> i & 1;
        ones |= read[i][complemented];
        zeros |= read[i][complemented ^ 1];
      }
      if ((ones & zeros) == 0) {
        best_inner_ = {chosen_.in, fill_table(ones, zeros)};
        outer_.in[0] = uint8_t(circuit_.size);
        circuit_.values[circuit_.size] = evaluate<Arity>(best_inner_, circuit_.values.data());
        return fit(outer_);
      }
    }
    return false;
  }

  bool has_targets_inputs(const Gate& gate) const {
    Signals difference = 0;
    for (int k = 0; k < Arity; ++k) {
      difference ^= Net::only(gate.in[k]) ^ Net::only(circuit_.gates[target_].in[k]);
    }
    return difference == 0;
  }

  // Where the target changes, its dependents take the values that survey() saw.
  void set_target_value(Rows value) {
    const Rows changed = value ^ circuit_.values[target_];
    for (int signal = target_; signal < circuit_.size; ++signal) {
      circuit_.values[signal] ^= (circuit_.values[signal] ^ flipped_[signal]) & changed;
    }
  }

  void apply_best() {
    if (splitting_) {
      circuit_.append(best_inner_);
      flipped_[circuit_.size - 1] = circuit_.values[circuit_.size - 1];
    }
    set_target_value(evaluate<Arity>(best_, circuit_.values.data()));
    const bool rewired = !has_targets_inputs(best_);
    circuit_.gates[target_] = best_;
    if (rewired) {
      circuit_.reorder((kept_ ^ dependents_) | circuit_.feeding(best_), dependents_);
    }
  }

  Separator pool_;
  Net& circuit_;
  Random& random_;

  int target_ = 0;
  Rows ones_ = 0;  // where the target must be 1
  Rows zeros_ = 0;
  std::array<Rows, Net::kRoom> flipped_{};
  Signals dependents_ = 0;  // the target among them
  Signals kept_ = 0;        // the gates that stay whatever feeds the target
  int limit_ = 0;
  bool splitting_ = false;

  Gate chosen_{};
  Gate outer_{};
  std::array<Rows, kCases> cases_{};
  std::array<Signals, Arity + 1> live_{};  // the gates that stay once a slot has been chosen

  int best_rank_ = kNone;
  Gate best_{};
  Gate best_inner_{};
};

}  // namespace sbox_search
