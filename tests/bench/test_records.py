import json
import sys

import pytest

from ckbook import bench, cli
from tests.support import ROOT

STORED = ROOT / "tests" / "data" / "record_v1.json"


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_a_version_1_record_opens_whole_however_an_editor_saved_it(tmp_path, encoding):
    (tmp_path / "r.json").write_text(STORED.read_text(), encoding=encoding, newline="\r\n")
    assert bench.load(tmp_path / "r.json") == json.loads(STORED.read_text())


def test_saving_never_overwrites(tmp_path):
    first, second = bench.load(STORED), bench.load(STORED) | {"device": "another"}
    paths = [bench.save(record, tmp_path / "new") for record in (first, second)]
    assert [bench.load(path) for path in paths] == [first, second]


@pytest.mark.parametrize(
    ("damage", "words"),
    [
        (lambda text: text[:200], "line"),
        (lambda text: "[]", '"format" is not'),
        (lambda text: "[" * 100_000, "not a benchmark record"),
        (lambda text: text.replace('"version": 1', '"version": 2'), "upgrade ckbook"),
        (lambda text: text.replace('"median_us"', '"median"'), r"cases\[0\].results\[0\].median_us must be"),
        (lambda text: text + " " * (16 << 20), "limit of 16 MiB"),
    ],
)
def test_a_damaged_record_is_refused_with_the_cause(tmp_path, damage, words):
    (tmp_path / "r.json").write_text(damage(STORED.read_text()))
    with pytest.raises(ValueError, match=words):
        bench.load(tmp_path / "r.json")


def test_the_table_works_out_rate_ratio_and_limit():
    def result(name, peer, time):
        return {"name": name, "peer": peer, "p20_us": time - 1, "median_us": time, "p80_us": time + 1}

    case = {"name": "c", "dtype": "float16", "flops": 8e9, "bytes": 1e6}
    record = bench.load(STORED) | {
        "cases": [case | {"results": [result("theirs", True, 20), result("ours", False, 16)]}]
    }
    record["limits"]["tflops"] = 1000
    assert bench.table(record).splitlines()[-1].split() == [
        "ours",
        "16.0",
        "15.0",
        "to",
        "17.0",
        "500.0",
        "1.250",
        "50%",
    ]


def test_the_command_shows_shipped_records_and_files(capsys):
    assert cli.main(["bench", "--show"]) == 0
    assert capsys.readouterr().out.count("measured on NVIDIA H100") == len(bench.SUITES)
    assert cli.main(["bench", "--show", str(STORED)]) == 0
    assert capsys.readouterr().out.startswith("gemm_tiles")


def test_the_gpu_of_a_shipped_record_can_be_chosen(capsys):
    devices = [record["device"] for record in bench.all_shipped("mhc_shapes")]
    assert [device.split()[1] for device in devices] == ["H100", "H200"]
    assert bench.shipped("mhc_shapes", gpu="H200")["device"] == devices[1]
    assert bench.all_shipped("softmax") == [bench.shipped("softmax")]

    assert cli.main(["bench", "--show", "--gpu", "h200"]) == 0
    printed = capsys.readouterr().out
    assert "mhc_deepseek: measured on NVIDIA H200" in printed
    assert "H100" not in printed


def test_the_table_names_the_cases_with_a_method_of_their_own():
    record = bench.load(STORED)
    record["cases"][0]["method"] = "wall time"
    lines = bench.table(record).splitlines()
    assert f"For {record['cases'][0]['name']}: wall time." in lines
    first, second = (next(line for line in lines if line.startswith(case["name"])) for case in record["cases"])
    assert second.endswith("%")
    assert not first.endswith("%")  # the roofline limits only the device's time


def test_a_suite_that_lacks_its_package_is_refused_if_named_and_else_left_out(capsys, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "transformers", None)
    with pytest.raises(RuntimeError, match=r"pip install 'ckbook\[transformers\]'"):
        bench.run("mhc_model")

    measured = []
    monkeypatch.setattr(bench, "run", lambda suite: measured.append(suite) or bench.load(STORED))
    assert cli.main(["bench", "gemm", "mhc_model", "--out", str(tmp_path)]) == 1
    assert "mhc_model needs transformers" in capsys.readouterr().err
    assert not measured

    assert cli.main(["bench", "--out", str(tmp_path)]) == 0
    assert "Left out: the suite mhc_model needs transformers" in capsys.readouterr().out
    assert set(bench.SUITES) - set(measured) == {"mhc_model"}


def test_the_command_prints_and_saves_what_it_measures(capsys, tmp_path, monkeypatch):
    monkeypatch.setattr(bench, "run", lambda suite: bench.load(STORED))
    assert cli.main(["bench", "gemm_tiles", "--out", str(tmp_path / "records")]) == 0
    assert "128 x 256" in capsys.readouterr().out
    assert bench.load(tmp_path / "records" / "gemm_tiles.json") == bench.load(STORED)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        (["gem"], "unknown suite 'gem'"),
        (["--show", "no.json"], "No such file"),
        (["gemm"], "need a CUDA or ROCm GPU"),
        (["--show", "softmax", "--gpu", "H200"], "softmax has no shipped record for the H200; these suites do"),
        (["--show", "--gpu", "A100"], "choose H100 or H200"),
        (["gemm", "--gpu", "H200"], "needs --show"),
    ],
)
def test_the_command_fails_with_one_message(capsys, tmp_path, monkeypatch, arguments, words):
    monkeypatch.setattr("torch.cuda.is_available", lambda: False)
    monkeypatch.chdir(tmp_path)
    assert cli.main(["bench", *arguments]) == 1
    assert words in capsys.readouterr().err
    assert not list(tmp_path.iterdir())


def test_the_table_counts_memory_bound_work_in_units():
    record = bench.shipped("mhc")
    record["limits"]["gb_per_s"] = 2000
    result = record["cases"][-1]["results"][-1]
    result |= {"median_us": 4 * 8192 * 4096 * 2 / 2e6, "peak_memory": 2.25}
    words = next(line for line in bench.table(record).splitlines() if "ckbook (peak 2.25 x)" in line).split()
    assert words[-3] == "4.0"
