"""A repeated launch or a replay gives Triton's C function what Triton itself gives it. A recorder stands in for it."""

import contextlib
import ctypes
from types import SimpleNamespace

import pytest
import torch
import triton
import triton.language as tl
from triton.backends.nvidia import driver as nvidia

from ckbook.base.chips import architecture
from ckbook.kernels.planning import view_of
from ckbook.runtime import direct_launch, launching, torch_internals
from ckbook.runtime.arguments import unwrap_kernel
from ckbook.runtime.compiler.compiling import specialise
from ckbook.runtime.descriptors import descriptor_maker
from ckbook.runtime.replay import Replay

STREAM = 77


@triton.jit
def by_pointer(absent, x_ptr, y_ptr, factor, strides, BLOCK: tl.constexpr):
    offs = tl.arange(0, BLOCK)
    tl.store(y_ptr + offs * strides[0], factor * tl.load(x_ptr + offs * strides[1]))


@triton.jit
def by_descriptor(x_desc, absent, y_desc, row):
    y_desc.store([row, 0], x_desc.load([row, 0]))


def comparable(value):
    """The C function takes a tensor or its address, any sequence, and for a hook None or a chain of no calls."""
    if isinstance(value, list | tuple):
        return [comparable(item) for item in value]
    if isinstance(value, torch.Tensor):
        return value.data_ptr()
    return None if type(value).__name__ in ("HookChain", "LazyDict") else value


@pytest.fixture
def driver(monkeypatch):
    """NVIDIA's driver with no GPU behind it. Triton's own Python launcher runs on top."""
    fake = SimpleNamespace(arch="sm90", launches=[], maps=[], errors=[])

    def launch(*arguments):
        if fake.errors:
            raise fake.errors.pop()
        fake.launches.append(arguments)

    def fill_tma_descriptor(*arguments):
        fake.maps.append(arguments)
        return repr(arguments)

    def compile_and_launch(kernel, grid, args, kwargs):
        call = unwrap_kernel(kernel, args, launching._DEFAULT_OPTIONS | kwargs)
        source, target, options = specialise(architecture(fake.arch), call)
        compiled = triton.compile(source, target=target, options=vars(options))
        compiled.function, compiled._run = 1234, nvidia.CudaLauncher(compiled.src, compiled.metadata)
        compiled._init_handles = lambda: None
        compiled[grid](*call.arguments.values())
        return compiled

    fake.get_current_device = lambda: None  # the index of the CPU, where the tensors are
    fake.get_current_stream = lambda device: STREAM
    fake.utils = SimpleNamespace(
        launch=launch,
        fill_tma_descriptor=fill_tma_descriptor,
        fill_tma_descriptor_tiled=fill_tma_descriptor,
        build_signature_metadata=tuple,
    )
    monkeypatch.setattr(triton.runtime.driver, "_active", fake)
    monkeypatch.setattr(nvidia, "compile_module_from_src", lambda **_: fake.utils, raising=False)
    monkeypatch.setattr(nvidia, "library_dirs", list)
    monkeypatch.setattr(nvidia, "PyKernelArg", dict, raising=False)
    monkeypatch.setattr(torch_internals, "current_device", fake.get_current_device)
    monkeypatch.setattr(torch_internals, "current_stream", fake.get_current_stream)
    monkeypatch.setattr(launching, "_launch", compile_and_launch)
    monkeypatch.setattr(launching, "_thread", launching._Thread())
    launching._thread.has_context = True
    return fake


def has_tensors(arguments):
    return any(has_tensors(x) if isinstance(x, list | tuple) else isinstance(x, torch.Tensor) for x in arguments)


def pointer_launch(**options):
    launch = launching.RepeatedLaunch(by_pointer, 3, strides=(2, 3), BLOCK=16, **options)
    x, y = torch.empty(2, 64)
    return lambda: launch(None, x, y, 0.5)


def descriptor_launch():
    """A function of two tensors of 64 columns."""
    launch = launching.RepeatedLaunch(by_descriptor, 1, row=8)
    return lambda x, y: launch(describe(x), None, describe(y))


def describe(x):
    return descriptor_maker(list(x.shape), list(x.stride()), [8, 64])(x)


@pytest.mark.parametrize("option", ["launch_pdl", "launch_cooperative_grid"])
def test_tensors_go_as_addresses_and_all_else_as_triton_passes_it(driver, option):
    launch = pointer_launch(**{option: True})
    launch()
    launch()
    by_triton, direct = driver.launches
    assert has_tensors(by_triton) and not has_tensors(direct)
    assert comparable(direct) == comparable(by_triton)


def test_a_tma_map_is_encoded_once_for_each_address_and_layout(driver):
    x, y, z = torch.empty(3, 32, 64)
    pairs = [(x, y), (z, y), (x[:16], y), (x[::2], y)]
    for pair in pairs:
        descriptor_launch()(*pair)
    by_triton = comparable(driver.launches)
    launch = descriptor_launch()
    launch(x, y)
    driver.launches.clear()
    driver.maps.clear()
    for pair in pairs * 2:
        launch(*pair)
    assert comparable(driver.launches) == by_triton * 2
    assert len(driver.maps) == len(pairs) + 1


def test_the_number_of_tma_maps_is_bounded(driver, monkeypatch):
    monkeypatch.setattr(direct_launch, "_MOST_TMA_MAPS", 5)
    launch = descriptor_launch()
    for x in torch.empty(9, 16, 64):
        launch(x, x)
    assert 0 < len(direct_launch._tma_maps) <= 5


def test_without_tma_descriptors_are_left_to_triton(driver):
    driver.arch = "sm80"
    launch, (x, y) = descriptor_launch(), torch.empty(2, 32, 64)
    launch(x, y)
    launch(x, y)
    assert has_tensors(driver.launches[1])


def test_an_unknown_version_is_left_to_triton(driver, monkeypatch):
    monkeypatch.setattr(direct_launch, "TRITON_VERSION", (3, 10))
    launch = pointer_launch()
    launch()
    launch()
    assert has_tensors(driver.launches[1])


@pytest.mark.parametrize("name", ["launch_enter_hook", "launch_exit_hook"])
@pytest.mark.parametrize("is_chain", [True, False])
def test_a_hook_that_is_set_later_is_passed_on(driver, monkeypatch, name, is_chain):
    launch = pointer_launch()
    launch()
    if is_chain:
        monkeypatch.setattr(getattr(triton.knobs.runtime, name), "calls", [print])
    else:
        monkeypatch.setattr(triton.knobs.runtime, name, print)
    launch()
    assert getattr(triton.knobs.runtime, name) in driver.launches[1]


# Replays


class TwoSteps:
    """A function that goes through a temporary, and counts its runs. ``change`` is applied to the temporary."""

    def __init__(self, change=lambda temporary: temporary):
        self.change = change
        self.runs = 0
        self.describe = descriptor_maker([32, 64], [64, 1], [8, 64])
        self.first = launching.RepeatedLaunch(by_descriptor, 1, row=8)
        self.second = launching.RepeatedLaunch(by_pointer, 3, factor=0.5, strides=(2, 3), BLOCK=16)

    def __call__(self, absent, x):
        self.runs += 1
        other, temporary = x.new_empty(3), self.change(x.new_empty(x.shape))
        y = x.new_empty(size=(5, 7))
        self.first(self.describe(x.contiguous()), absent, self.describe(temporary))
        self.second(None, temporary, y)
        self.second(None, other, y)
        return y, x


def test_a_replay_makes_the_functions_launches_without_running_it(driver, monkeypatch):
    function = TwoSteps()
    replay = Replay(function)
    for x in torch.empty(4, 32, 64):
        direct_launch._tma_maps.clear()
        y, same = replay(None, x)
    assert function.runs == 2  # once for real, and once dry
    assert same is x and y.shape == (5, 7) and y.is_contiguous() and y.untyped_storage().nbytes() == y.nbytes
    replayed = comparable(driver.launches[-3:])

    # The function itself makes the same launches, if its allocations land at the same addresses.
    temporary = driver.maps[-1][0]
    addresses = iter([temporary - 512, temporary, y.data_ptr()])
    monkeypatch.setattr(x, "new_empty", lambda *_, **__: tensor_at(next(addresses)), raising=False)
    function(None, x)
    assert comparable(driver.launches[-3:]) == replayed


@pytest.mark.parametrize("is_private", [True, False])
def test_both_allocators_make_what_pytorch_makes(monkeypatch, device, is_private):
    monkeypatch.setattr(torch_internals, "_HAS_INDUCTORS_ALLOCATORS", is_private)
    like = torch.empty(0, device=device)
    allocate = torch_internals.allocator(like.device)
    for shape, strides in [((), ()), ((0, 3), (3, 1)), ((2, 3), (1, 2)), ((5, 7), (0, 0))]:
        for inference in (False, True):
            with torch.inference_mode(inference):
                pair = allocate(shape, strides, torch.int16), like.new_empty_strided(shape, strides, dtype=torch.int16)
            found, expected = [(view_of(x), x.untyped_storage().nbytes(), x.is_inference()) for x in pair]
            assert found == expected


def test_an_empty_result_may_follow_the_temporaries(driver):
    """It needs none of their memory. `reduce` has such a result for its indices."""
    function = TwoSteps()
    replay = Replay(lambda x: (*function(None, x), x.new_empty(0)))
    assert [replay(x)[2].shape for x in torch.empty(4, 32, 64)] == [(0,)] * 4
    assert function.runs == 2


def tensor_at(address):
    """It is never read."""
    return torch.frombuffer((ctypes.c_float * 1).from_address(address), dtype=torch.float32)


@pytest.mark.parametrize(
    "change",
    [
        pytest.param(lambda temporary: temporary.zero_(), id="a method of PyTorch's"),
        pytest.param(torch.empty_like, id="a function of PyTorch's"),
        pytest.param(lambda temporary: torch.empty(temporary.shape), id="a tensor from elsewhere"),
        pytest.param(lambda temporary: temporary.new_empty(temporary.shape), id="a temporary that is freed early"),
    ],
)
def test_a_function_that_does_more_than_allocate_and_launch_is_called_every_time(driver, change):
    replay = Replay(function := TwoSteps(change))
    for x in torch.empty(4, 32, 64):
        replay(None, x)
    assert function.runs == 4 + 1
    assert len(driver.launches) == 4 * 3


def test_a_function_that_copies_its_argument_is_called_every_time(driver):
    replay = Replay(function := TwoSteps())
    for x in torch.empty(4, 64, 32).mT:
        replay(None, x)
    assert function.runs == 4 + 1


@pytest.mark.parametrize("obstacle", ["hook", "another device", "new thread", "refusal"])
def test_a_replay_gives_way_to_its_function(driver, monkeypatch, obstacle):
    replay, x = Replay(function := TwoSteps()), torch.empty(32, 64)
    for _ in range(3):
        replay(None, x)
    if obstacle == "hook":
        monkeypatch.setattr(triton.knobs.runtime, "launch_enter_hook", print)
    elif obstacle == "another device":
        monkeypatch.setattr(torch_internals, "current_device", lambda: 1)
        monkeypatch.setattr(torch.cuda, "device", lambda device: contextlib.nullcontext())
    elif obstacle == "new thread":
        launching._thread.has_context = False
    else:
        driver.errors.append(RuntimeError("Triton Error [CUDA]: too many blocks in cooperative launch"))
    replay(None, x)
    assert function.runs == 3
