"""The generated S-box circuits, and the search that finds them."""

import random
import re

import pytest

from support import paths, process

SEARCH = paths.BUILD / "sbox_search"
SOURCE = paths.ROOT / "scripts" / "sbox_search"
BEST = (SOURCE / "best.txt").read_text()
BOXES = range(1, 9)

each_gate_set = pytest.mark.parametrize("gate_set", ["lut3", "gate2"])


def search(*args, stdin=""):
    return process.run([SEARCH, *args], stdin=stdin.encode()).stdout.decode()


def refusal(*args, stdin=""):
    result = process.run([SEARCH, *args], stdin=stdin.encode(), check=False)
    assert (result.returncode, result.stdout) == (1, b"")
    return result.stderr.decode()


def best_record(gate_set, box):
    return re.search(rf"^{gate_set} {box} .*\n", BEST, re.MULTILINE)[0]


def gates(record):
    return int(record.split()[2])


def recipe(record):
    return record.split()[4]


def computed_table(record):
    """The record's 64 outputs, each XORed with the first, which hides any complemented bit."""
    fields = record.split()
    table = []
    for row in range(64):
        signals = [row >> shift & 1 for shift in reversed(range(6))]
        for gate in fields[6:]:
            entries, inputs = gate.split(":")
            signals.append(int(entries) >> read_bits(signals, inputs) & 1)
        table.append(read_bits(signals, fields[5]))
    return [entry ^ table[0] for entry in table]


def read_bits(signals, names):
    return int("".join(str(signals[int(name)]) for name in names.split(",")), 2)


@pytest.fixture(scope="module")
def report():
    lines = process.run([paths.BUILD / "check_circuits"]).stdout.decode().splitlines()
    return {(name, key): [*map(int, numbers)] for name, key, *numbers in map(str.split, lines)}


@each_gate_set
@pytest.mark.parametrize("box", BOXES)
def test_circuit_matches_the_standard_with_the_gates_recorded(report, gate_set, box):
    wrong_outputs, evaluated, live = report[gate_set, str(box)]
    assert wrong_outputs == 0
    assert evaluated == live == gates(best_record(gate_set, box))


@each_gate_set
def test_declared_and_documented_gate_counts_are_true(report, gate_set):
    counts = [report[gate_set, str(box)][1] for box in BOXES]
    assert report[gate_set, "kGates"] == [sum(counts)]
    row = f"| {' '.join(map(str, counts))} | **{sum(counts)}** |"
    assert row in (paths.ROOT / "docs" / "circuits.md").read_text()


@each_gate_set
def test_header_is_what_the_generator_prints(gate_set):
    header = paths.ROOT / "ciphers" / f"des_sboxes_{gate_set}.h"
    assert search("header", gate_set, stdin=BEST) == header.read_text()


@each_gate_set
@pytest.mark.parametrize("box", BOXES)
def test_walk_shrinks_a_circuit_and_keeps_its_function(gate_set, box):
    start = search("start", gate_set, box, box, 1)
    result = search("walk", 7, 5, 1, 1, stdin=start)
    assert gates(result) < gates(start)
    assert computed_table(result) == computed_table(best_record(gate_set, box))


@each_gate_set
def test_walks_depend_on_their_seeds_alone(gate_set):
    starts = search("start", gate_set, 3, 1, 2)
    results = search("walk", 5, 3, 2, 1, stdin=starts)
    assert search("walk", 5, 3, 2, 3, stdin=starts) == results
    assert len({line.split(maxsplit=5)[5] for line in results.splitlines()}) == 4

    winner = search("walk", 9, 3, 1, 1, stdin=search("keep", 1, stdin=results))
    assert gates(winner) <= min(map(gates, results.splitlines()))
    assert search("replay", gate_set, 3, recipe(winner)) == winner


@pytest.mark.full
@each_gate_set
def test_cheapest_shipped_circuit_is_found_again(gate_set):
    def effort(box):
        return sum(map(int, re.findall(r":(\d+)", recipe(best_record(gate_set, box)))))

    box = min(BOXES, key=effort)
    record = best_record(gate_set, box)
    assert search("replay", gate_set, box, recipe(record)) == record


@pytest.mark.full
def test_tournament_prints_one_winner():
    winner = process.run([SOURCE / "tournament.sh", SEARCH, "lut3", 4, 1, 2]).stdout.decode()
    assert winner == search("replay", "lut3", 4, recipe(winner))


@pytest.mark.parametrize(
    ("args", "stdin", "message"),
    [
        (("start", "lut4", 1, 0, 1), "", "must be lut3 or gate2, not 'lut4'"),
        (("start", "lut3", 9, 0, 1), "", "the box must be from 1 to 8, not '9'"),
        (("replay", "lut3", 1, "1,2"), "", "'2' must have 2 parts"),
        (("walk", 1, 0, 1, 1), "", "an effort must be from 1"),
        (("header", "lut3"), best_record("lut3", 1), "each of the 8 boxes"),
        (("keep", 1), "\nlut3 1 1 0 0 6,6,6,6 1:0,1,6", "line 2: a signal must be from 0 to 5"),
        (("keep", 1), "lut3 1 1 0 0 6,6,6,6 1:0,1,2", "does not compute S1"),
    ],
    ids=["gate set", "box", "recipe", "effort", "missing box", "loop", "wrong function"],
)
def test_bad_input_is_refused(args, stdin, message):
    assert message in refusal(*args, stdin=stdin)


@each_gate_set
def test_damaged_record_is_refused_or_still_right(gate_set):
    rng = random.Random(1)
    record = best_record(gate_set, 4)
    for _ in range(60):
        at = rng.randrange(len(record))
        damaged = record[:at] + rng.choice([*"0159:, -\n", "", "999"]) + record[at + 1 :]
        result = process.run([SEARCH, "keep", 1], stdin=damaged.encode(), check=False)
        if result.returncode == 0:
            assert computed_table(result.stdout.decode()) == computed_table(record)
        else:
            assert result.returncode == 1
            assert result.stderr.startswith(b"sbox_search: line ")
