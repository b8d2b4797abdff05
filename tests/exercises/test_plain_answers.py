import subprocess
import sys
import time

import numpy as np
import pytest

from ckbook import cli, exercises, hardware, layout
from ckbook.exercises import history, isolation
from tests.support import ROOT


def check(name, answer):
    return exercises.get(name).check(answer)


def test_the_solutions_agree_with_the_library():
    mfma = layout.EXAMPLES["mfma_32x32x8_c"]
    threads, registers = mfma.owner_table()
    first_round = layout.tile_order("grouped", 40, 40)[:108]
    answers = {
        "find_lane": threads[22, 9, 0],
        "mfma_owner": lambda row, column: np.array([threads[row, column, 0], registers[row, column]]),
        "first_round_panels": sum(len(set(column)) for column in first_round.T),
        "chiplet_remap": lambda block, blocks, chiplets: sorted(range(blocks), key=lambda b: b % chiplets).index(block),
        "least_microseconds": hardware.Roofline(400, 2000).microseconds(hardware.gemm_work(64, 8192, 8192)),
        "break_even_rows": next(m for m in range(1, 999) if hardware.gemm_work(m, 2048, 2048).intensity >= 300),
        "count_rounds": lambda m, n, bm, bn, units: np.ceil(len(range(0, m, bm)) * len(range(0, n, bn)) / units),
    }
    assert [name for name, answer in answers.items() if not check(name, answer)] == []


def test_the_encodings_are_what_their_statements_say():
    pairs, board = (
        exercises.get(name).build(exercises.get(name).answer)() for name in ("column_pairs", "wave_checkerboard")
    )
    assert pairs.table()[5].tolist() == [[2, 1], [3, 1], [6, 1], [7, 1]]
    assert board.table()[1 * 8 + 6].tolist() == [[1, 12], [1, 13], [5, 12], [5, 13]]


def test_an_encoding_passes_however_its_factors_are_cut_or_spelled():
    other = layout.Encoding([1], [[2, 2, 2], [2, 1, 2]], [[2], [1, 2, 2]], [[1], [1, 0, 2]], [1, 1], [0, 2])
    assert check("column_pairs", other) and check("column_pairs", lambda: other.to_cpp())


@pytest.mark.parametrize(
    ("name", "answer", "reason", "words"),
    [
        ("find_lane", float("nan"), "wrong_values", "not nan"),
        ("find_lane", "40 + 1", "wrong_kind", "one number"),
        ("find_lane", 10**400, "wrong_kind", "one number"),
        ("snake_map", (0, 0), "wrong_kind", "a function"),
        ("snake_map", lambda block: 0, "error", "snake_map(0, 2, 2) raises TypeError"),
        ("snake_map", lambda *_: sys.exit(3), "error", "SystemExit"),
        (
            "snake_map",
            lambda b, m, n: (b % m, b // m),
            "wrong_values",
            "snake_map(2, 2, 2) gives (0, 1), and should give (1, 1)",
        ),
        ("column_pairs", lambda: layout.Encoding([], [[8], [4]], [[1]], [[0]], [], []), "error", "never owned"),
        ("column_pairs", layout.EXAMPLES["tiny"], "wrong_values", "(4, 8), and should be (8, 4)"),
    ],
)
def test_a_bad_answer_gets_a_report(name, answer, reason, words):
    report = check(name, answer)
    assert report.reason == reason and words in repr(report)


def spin(*_):
    while True:
        pass


def stubborn(*_):
    while True:
        try:  # noqa: SIM105
            spin()
        except BaseException:
            pass


@pytest.mark.parametrize("answer", [spin, stubborn, lambda *_: time.sleep(999), lambda *_: sum(range(10**15))])
def test_whatever_never_returns_is_stopped(answer, monkeypatch):
    if sys.platform != "linux" and answer is not spin:
        pytest.skip("only a loop in Python can be stopped without fork")
    monkeypatch.setattr(isolation, "SECONDS", 0.3)
    assert check("snake_map", answer).reason == "timeout"


def test_without_fork_a_loop_is_stopped_too(monkeypatch):
    monkeypatch.setattr(isolation, "SECONDS", 0.3)
    monkeypatch.setattr(isolation, "_in_child", isolation._in_process)
    assert check("snake_map", spin).reason == "timeout"
    assert check("find_lane", 41).passed


def test_hints_come_one_at_a_time():
    exercise = exercises.get("wave_checkerboard")
    assert [exercise.hint()[:11] for _ in range(4)] == [f"Hint {i} of 3" for i in (1, 2, 3, 3)]
    assert exercise.hint(1).endswith(exercise.hints[0])
    with pytest.raises(ValueError, match="did you mean 'masked_copy'"):
        exercises.get("mask_copy")


def test_progress_is_kept_between_processes_and_survives_a_damaged_file(capsys):
    history.place().write_bytes(b'{"version": 1, "exercise": "snake_map", "result": "passed"}\r\n[1]\n\xff{"vers')
    code = (
        "import sys; from ckbook import exercises as e; e.get('find_lane').check(41); e.get('find_lane').check(7);"
        "e.get('reads_of_b').check(7); assert not {'torch', 'triton'} & set(sys.modules)"
    )
    subprocess.run([sys.executable, "-c", code], cwd=ROOT, check=True)
    progress = exercises.progress()
    assert (progress.passed, progress.results["reads_of_b"]) == (["find_lane", "snake_map"], "wrong_values")
    assert cli.main(["progress"]) == 0
    assert capsys.readouterr().out.startswith(f"2 of {len(exercises.names())} exercises passed")


def test_a_pass_that_cannot_be_saved_is_still_a_pass(monkeypatch, tmp_path):
    monkeypatch.setenv("CKBOOK_PROGRESS", str(tmp_path))
    report = check("find_lane", 41)
    assert report.passed and "could not be saved" in report.message
