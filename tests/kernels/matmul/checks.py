"""An fp64 oracle for products, with a bound on each element's error."""

import torch
from torch.nn import functional

from ckbook.kernels import GemmConfig

# Both kernels, with tiles small enough that small problems have several, and with every special path.
CONFIGS = {
    "auto": None,
    "pointer": GemmConfig(32, 32, 32),
    "pointer split": GemmConfig(32, 64, 32, split_k=3),
    "descriptor": GemmConfig(64, 32, 32, kernel="descriptor"),
    "descriptor two blocks": GemmConfig(64, 48, 32, kernel="descriptor"),
    "descriptor swapped": GemmConfig(32, 64, 32, kernel="descriptor", swap=True),
    "descriptor swapped split": GemmConfig(48, 64, 32, split_k=2, kernel="descriptor", swap=True),
}
DTYPES = [torch.float32, torch.float16, torch.bfloat16, torch.int8]


def random(*shape, dtype=torch.bfloat16, device="cpu"):
    if dtype == torch.int8:
        return torch.randint(-128, 128, shape, dtype=dtype, device=device)
    return torch.randn(shape, device=device).to(dtype)


def assert_product(c, a, b, bias=None, epilogue=None):
    """One rounding of the result, plus the error of an fp32 sum; integer results are exact."""
    exact = a.double() @ b.double().T + (0 if bias is None else bias.double())
    if epilogue is not None:
        exact = getattr(functional, epilogue)(exact)
    assert c.shape == exact.shape
    if not c.is_floating_point():
        assert torch.equal(c.double(), exact)
        return
    summing = 2e-6 * (a.double().abs() @ b.double().abs().T + 1) + (2e-5 if epilogue and c.element_size() == 2 else 0)
    excess = (c.double() - exact).abs() - 0.51 * torch.finfo(c.dtype).eps * exact.abs() - summing
    assert (excess <= 0).all(), f"{(~(excess <= 0)).sum()} elements are wrong, by up to {excess.max()}"
