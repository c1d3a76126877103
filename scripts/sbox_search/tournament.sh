#!/usr/bin/env bash
# Prints the best circuit of a knock-out among ENTRANTS starting points. Each round keeps a third of
# the field and walks three times as far. The result does not depend on the number of cores.
set -euo pipefail

if (($# != 5)); then
  echo "usage: $0 PATH_TO_SBOX_SEARCH lut3|gate2 BOX SEED ENTRANTS" >&2
  exit 2
fi
search=$1 gate_set=$2 box=$3 seed=$4 entrants=$5

field=$("$search" start "$gate_set" "$box" "$seed" "$entrants")
for ((effort = 250, left = $(wc -l <<<"$field"); ; effort *= 3)); do
  left=$(((left + 2) / 3))
  field=$("$search" walk "$seed" "$effort" 1 "$(nproc)" <<<"$field" | "$search" keep "$left")
  if ((left == 1)); then
    break
  fi
done
echo "$field"
