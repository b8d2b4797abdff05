"""GPUs that no test machine has: described by mocks of what torch reports, and compiled for."""

import contextlib
from types import SimpleNamespace

import pytest
import torch
import triton
import triton.language as tl

from ckbook import hardware, kernels, layout, runtime
from ckbook.base import drivers
from ckbook.kernels.matmul import tuning
from ckbook.kernels.matmul.problem import Problem
from ckbook.kernels.planning import view_of
from ckbook.runtime import devices, launching

T4 = hardware.Architecture("sm75", "NVIDIA T4", 32, 40, 64 << 10, 1, 4 << 20)
RX_6800_XT = hardware.Architecture("gfx1030", "AMD Radeon RX 6800 XT", 32, 72, 64 << 10, 1, 4 << 20)
GPU = torch.device("cuda", 0)


def t(*shape, dtype=torch.float16):
    return torch.empty(shape, dtype=dtype)


@pytest.fixture
def pretend(monkeypatch):
    """Makes torch report a GPU with these properties."""

    def report(**properties):
        monkeypatch.setattr(torch.version, "hip", "7.0" if "gcnArchName" in properties else None)
        monkeypatch.setattr(torch.cuda, "get_device_properties", lambda device: SimpleNamespace(**properties))
        monkeypatch.setattr(torch.cuda, "device", lambda device: contextlib.nullcontext())
        monkeypatch.setattr(torch.cuda, "set_device", lambda device: None)
        monkeypatch.setattr(launching, "_thread", launching._Thread())
        devices._gpu.cache_clear()

    yield report
    devices._gpu.cache_clear()


@pytest.mark.parametrize(
    ("gpu", "reported", "units"),
    [
        ("gfx1100", "gfx1100", 48),
        ("gfx1201", "gfx1201", 32),
        ("gfx90a", "gfx90a:sramecc+:xnack-", 104),
        ("MI300X", "gfx942:sramecc+:xnack-", 304),
        ("MI300A", "gfx942:sramecc+:xnack+", 228),
    ],
)
def test_a_real_gpu_is_planned_for_as_compile_only_plans(pretend, gpu, reported, units):
    pretend(gcnArchName=reported, multi_processor_count=units, shared_memory_per_block=64 << 10)
    real = devices.processor(GPU)
    with runtime.compile_only(gpu):
        assert devices.processor(GPU) == real


@pytest.mark.parametrize(("units", "chiplets"), [(304, {8}), (228, {6}), (38, set()), (80, set())])
def test_the_tile_map_is_rated_for_the_gpus_own_chiplets(monkeypatch, units, chiplets):
    """An MI300X, an MI300A, one partition of either, and a cut-down chip."""
    operand = view_of(t(4096, 64))
    problem = Problem.of(operand, operand, None, view_of(t(4096, 4096)), tf32=False)
    seen, model = set(), hardware.cache_reuse

    def watched(order, gpu, **tile):
        reuse = model(order, gpu, **tile)
        seen.add(len(set(reuse.chiplets)))
        return reuse

    monkeypatch.setattr(hardware, "cache_reuse", watched)
    tuning.choose_tile_map(problem, kernels.GemmConfig(), devices.Processor("gfx942", units, 64 << 10), "auto")
    assert seen == chiplets


def test_the_mi300a_deals_blocks_to_six_chiplets():
    reuse = hardware.cache_reuse(layout.tile_order("row_major", 16, 16), "MI300A")
    assert reuse.chiplets[:7].tolist() == [0, 1, 2, 3, 4, 5, 0] and reuse.rounds.tolist().index(1) == 6 * 38


def test_which_gpus_are_supported():
    assert all(map(drivers.is_supported, [*hardware.ARCHITECTURES, "sm87", "sm103", "gfx1151"]))
    assert not any(map(drivers.is_supported, ["sm70", "sm75", "gfx906", "gfx908", "gfx90c", "gfx1030"]))


def test_a_t4_keeps_what_compiles_there_and_refuses_int8_quietly(capfd):
    with runtime.compile_only(T4) as found:
        kernels.gemm(t(16, 16), t(16, 16), epilogue="gelu")
        with pytest.raises(RuntimeError, match=r"int8 GEMM.*sm75.*compute capability 8\.0.*CPU tensors"):
            kernels.gemm(t(32, 32, dtype=torch.int8), t(32, 32, dtype=torch.int8))
    assert "sm_75" in found[0].assembly and "error" not in capfd.readouterr().err


@triton.jit
def square_of_int8(x_ptr, out_ptr):
    offsets = tl.arange(0, 32)[:, None] * 32 + tl.arange(0, 32)[None, :]
    x = tl.load(x_ptr + offsets)
    tl.store(out_ptr + offsets, tl.dot(x, x))


def test_your_own_kernel_that_fails_on_an_old_gpu_says_why():
    with runtime.compile_only(T4), pytest.raises(RuntimeError, match=r"\(sm75\), which is older than ckbook supports"):
        runtime.launch(square_of_int8, 1, t(32, 32, dtype=torch.int8), t(32, 32, dtype=torch.int32))


def test_gfx1030_works_for_as_long_as_triton_has_it(capfd):
    refused = pytest.raises(RuntimeError, match=r"Triton 3\.9.*gfx1030.*RX 7000")
    with runtime.compile_only(RX_6800_XT), refused if devices.TRITON_VERSION >= (3, 9) else contextlib.nullcontext():
        kernels.permute(t(4, 4), (1, 0))
    assert "error" not in capfd.readouterr().err


class Failing:
    """A kernel whose launch raises."""

    def __init__(self, message):
        self.message = message

    def __getitem__(self, grid):
        raise RuntimeError(self.message)


@pytest.mark.parametrize(
    ("capability", "message", "expected"),
    [
        ((9, 0), "Triton Error [CUDA]: device kernel image is invalid", "driver is too old: CUDA 13 needs version 580"),
        ((7, 5), "PassManager::run failed", "sm75.*older than ckbook supports"),
        ((9, 0), "PassManager::run failed", "^PassManager::run failed$"),
        ((7, 5), "Failed to find C compiler", "^Failed to find C compiler$"),
    ],
)
def test_a_launch_blames_the_gpu_or_the_driver_only_when_they_are_to_blame(pretend, capability, message, expected):
    major, minor = capability
    sizes = {"multi_processor_count": 40, "shared_memory_per_block_optin": 64 << 10, "L2_cache_size": 4 << 20}
    pretend(major=major, minor=minor, **sizes)
    with pytest.raises(RuntimeError, match=expected):
        launching._launch_on_gpu(Failing(message), 1, (), {}, GPU)
