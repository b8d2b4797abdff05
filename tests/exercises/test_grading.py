import nbformat
import pytest

from ckbook import cli, exercises


def notebook(path, *sources):
    cells = [nbformat.v4.new_code_cell(source) for source in sources]
    cells[0].outputs = [nbformat.v4.new_output("stream", text="Passed.")]
    path.write_text(nbformat.writes(nbformat.v4.new_notebook(cells=cells)), encoding="utf-8-sig", newline="\r\n")
    return path


def test_grades_by_running_and_gets_past_bad_cells(tmp_path):
    path = notebook(
        tmp_path / "learner.ipynb",
        "from ckbook import exercises\nexercises.get('first_round_panels').check(21)",
        "1 / 0",
        "import os; os._exit(1)",
        "while True: pass",
        exercises.get("snake_map").answer,  # with the check deleted
        "exercises.get('chiplet_remap').check(exercises.get('chiplet_remap').solution())",
    )
    before = path.read_bytes()
    results = exercises.grade(path, cell_seconds=8).results
    assert results == {"first_round_panels": "wrong_values", "snake_map": "passed", "chiplet_remap": "not_attempted"}
    assert path.read_bytes() == before and exercises.progress().passed == []


def test_the_command_grades_the_rest_when_one_file_is_bad(tmp_path, capsys):
    (tmp_path / "bad.ipynb").write_text("{")
    good = notebook(tmp_path / "good.ipynb", "find_lane = 41")
    assert cli.main(["grade", str(tmp_path / "bad.ipynb"), str(good)]) == 1
    printed = capsys.readouterr()
    assert "1 of 2 exercises passed" in printed.out and "bad.ipynb is not a Jupyter notebook" in printed.err


def test_a_notebook_of_no_lesson_is_not_run(tmp_path):
    with pytest.raises(ValueError, match="names no exercise"):
        exercises.grade(notebook(tmp_path / "other.ipynb", "print(1)"))
