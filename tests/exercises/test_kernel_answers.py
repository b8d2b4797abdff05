import os

import pytest
import torch
import triton
import triton.language as tl

from ckbook import exercises, kernels

ONE = 1


def check(answer):
    return exercises.get("masked_copy").check(answer)


@triton.jit
def one_at_a_time(a, b, count, SIZE: tl.constexpr):
    for i in range(tl.program_id(0) * SIZE, tl.minimum((tl.program_id(0) + 1) * SIZE, count)):
        tl.store(b + i, tl.load(a + i))


@triton.jit
def interleaved(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK) * tl.num_programs(0) + tl.program_id(0)
    tl.store(dst_ptr + offs, tl.load(src_ptr + offs, offs < n, 0.0), offs < n)


@triton.jit
def my_offsets(n, BLOCK: tl.constexpr):
    return tl.minimum(tl.program_id(0) * BLOCK + tl.arange(0, BLOCK), n - 1)


@triton.jit
def clamped(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    tl.store(dst_ptr + my_offsets(n, BLOCK), tl.load(src_ptr + my_offsets(n, BLOCK)))


@pytest.mark.parametrize("answer", [one_at_a_time, interleaved, clamped], ids=lambda answer: answer.__name__)
def test_a_right_answer_passes_however_it_is_written(answer):
    assert repr(check(answer)) == "Passed."
    assert exercises.progress().passed == ["masked_copy"]


@triton.jit
def typo(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    print("<b>hello</b>")
    tl.store(dst_ptr, tl.lod(src_ptr))


@triton.jit
def endless(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    while n > 0:
        n = n + 0


@triton.jit
def wild(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    tl.store(dst_ptr + 2**40, 1.0)


@triton.jit
def crashing(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    os.kill(os.getpid(), 9)


@triton.jit
def backwards(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    interleaved(dst_ptr, src_ptr, n, BLOCK)


@triton.jit
def first_everywhere(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    tl.store(dst_ptr + my_offsets(n, BLOCK), tl.load(src_ptr))


@triton.jit
def plain_global(src_ptr, dst_ptr, n, BLOCK: tl.constexpr):
    interleaved(src_ptr, dst_ptr, n * ONE, BLOCK)


@pytest.mark.parametrize(
    ("answer", "reason", "words"),
    [
        (typo, "error", "no attribute 'lod'\n  line"),
        (endless, "timeout", "Stopped after 3 seconds"),
        (wild, "out_of_bounds", "offset 1,099,511,627,776"),
        (crashing, "error", "crashed"),
        (backwards, "writes_input", "src_ptr, which is an input"),
        (first_everywhere, "wrong_values", "n = 4, BLOCK = 4"),
        (plain_global, "does_not_compile", "global variable ONE"),
        (interleaved.fn, "wrong_kind", "@triton.jit is missing"),
        (my_offsets, "wrong_kind", "must take (src_ptr, dst_ptr, n, BLOCK)"),
        ("import os", "wrong_kind", "is a Triton kernel"),
    ],
    ids=lambda value: getattr(value, "__name__", ""),
)
def test_a_bad_answer_gets_a_report_and_kernels_still_run(answer, reason, words):
    report = check(answer)
    assert (report.passed, report.reason) == (False, reason)
    assert words in repr(report)
    assert kernels.gemm(torch.ones(1, 3), torch.ones(1, 3)).item() == 3


def test_a_report_pictures_the_wrong_elements_and_keeps_prints_as_text():
    report = check(first_everywhere)
    assert list(report.difference.wrong) == [False, True, True, True]
    assert report.picture().startswith(b"\x89PNG") and "<img" in report._repr_html_()
    assert "&lt;b&gt;hello" in check(typo)._repr_html_()


@pytest.mark.gpu
def test_checking_works_beside_a_gpu_in_use():
    x = torch.ones(64, 64, device="cuda")
    before = kernels.gemm(x, x)
    assert check(interleaved).passed
    assert torch.equal(kernels.gemm(x, x), before)
