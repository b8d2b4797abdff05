import dataclasses

import pytest
import torch

from ckbook import bench
from ckbook.bench import measuring, suites, timing
from ckbook.bench.suites import mhc_deepseek, mhc_model
from ckbook.kernels import mhc

# The kernels of the profiling lesson take only the sizes that their exercises allow.
LESSON_SHAPES = {
    "layer_norm": (3, 24),
    "row_sums": (32, 70),
    "pad_segments": (3, 64),
    "scale_rows": (2, 8192),
    "half_gemm": (128, 128, 64),
}


SUITE_SHAPES = {"mhc_stages": (5, 4, 24), "attention_stages": (1, 2, 40, 16), "mhc_model": (2, 4, 64)}
TINY_MODEL = {
    "num_hidden_layers": 1, "mlp_layer_types": ["hash_moe"], "n_routed_experts": 8, "vocab_size": 32,
    "moe_intermediate_size": 32, "num_attention_heads": 2, "head_dim": 32, "q_lora_rank": 16, "o_groups": 2,
    "o_lora_rank": 16,
}  # fmt: skip


@pytest.fixture(autouse=True)
def tiny_model(monkeypatch):
    monkeypatch.setattr(mhc_model, "CONFIG", TINY_MODEL)


def small_contenders(case, suite=None):
    """A case's contenders on the CPU, with a small shape of the same rank."""
    if suite in SUITE_SHAPES:
        return case.contenders(SUITE_SHAPES[suite], "cpu")
    if case.name.partition(",")[0] in LESSON_SHAPES:
        return case.contenders(LESSON_SHAPES[case.name.partition(",")[0]], "cpu")
    return case.contenders((17, 8, 40, 6, 3, 2)[: len(case.shape)], "cpu")


def cases_with_different_contenders(suite):
    """Cases that differ only in their shape are the same once they are made small."""
    cases = suites.cases(suite)
    if suite in ("gemm_types", "host", "profiling", *SUITE_SHAPES):
        return cases
    if suite == "tenfold":  # each job comes at two sizes
        return cases[::2]
    if suite in ("mhc", "mhc_shapes"):  # the four jobs; those of mhc_wide are those of mhc
        return cases[:4]
    return cases[:1]


@pytest.mark.parametrize("suite", bench.SUITES)
def test_every_contender_computes_what_it_is_checked_against(suite):
    torch.manual_seed(0)
    for case in cases_with_different_contenders(suite):
        contenders = small_contenders(case, suite)
        assert contenders[0].peer
        assert len({contender.name for contender in contenders}) == len(contenders) > 1
        for contender in contenders:
            assert measuring.checked_error(case.name, contender) <= contender.tolerance


@pytest.mark.parametrize("value", [0.0, torch.nan])
def test_one_wrong_row_gets_no_time(value):
    right = small_contenders(suites.cases("gemm")[0])[1]
    wrong = dataclasses.replace(right, call=lambda: right.call().index_fill(0, torch.tensor([16]), value))
    with pytest.raises(RuntimeError, match="ckbook is wrong on the case"):
        measuring.checked_error("the case", wrong)


@pytest.mark.parametrize("suite", bench.SUITES)
def test_the_shipped_records_have_the_suites_cases(suite):
    expected = [(case.name, case.dtype, case.work.flops, case.work.bytes) for case in suites.cases(suite)]
    assert bench.shipped(suite) in bench.all_shipped(suite)
    for record in bench.all_shipped(suite):
        assert [(case["name"], case["dtype"], case["flops"], case["bytes"]) for case in record["cases"]] == expected


def test_a_patch_that_takes_the_wrong_gate_gets_no_time(monkeypatch):
    def around(sublayer, x, *parameters, batch_invariant, **options):
        u, _, res = mhc.reference.pre(x, *parameters, **options)
        return mhc.reference.post(x, sublayer(u), res[..., 0], res)

    monkeypatch.setattr(mhc, "around", around)
    torch.manual_seed(0)
    _, patched = small_contenders(suites.cases("mhc_model")[0], "mhc_model")
    with pytest.raises(RuntimeError, match="patched is wrong on the training step"):
        measuring.checked_error("the training step", patched)


@pytest.mark.parametrize(
    ("tokens", "counts"),
    [(1, [1, 2, 4, 8, 16, 32, 64, 128]), (700, [1, 2, 4, 8, 12, 16, 32]), (8192, [1, 2, 4]), (10**6, [1])],
)
def test_deepseek_is_tried_with_powers_of_two_and_with_the_count_that_fills_the_gpu(tokens, counts):
    assert mhc_deepseek.split_counts(tokens, 4096, compute_units=132) == counts


def test_spread():
    assert timing.spread([float(x) for x in range(101)]) == (20, 50, 80)


@pytest.mark.gpu
def test_a_run_gives_a_record_that_can_be_stored(tmp_path):
    record = bench.run("gemm_tiles", progress=False)
    assert record["device"] == torch.cuda.get_device_name()
    assert bench.load(bench.save(record, tmp_path)) == record


@pytest.mark.gpu
def test_a_case_that_is_timed_in_another_way_than_the_first_says_so():
    case = suites.cases("gemm_host")[0]
    record = measuring.measure("gemm_host", [case, dataclasses.replace(case, timing="wall")], progress=False)
    assert record["method"].startswith("host time")
    assert [entry.get("method", "")[:9] for entry in record["cases"]] == ["", "wall time"]
