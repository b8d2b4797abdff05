"""The tables of figures in the README and in docs/performance.md agree with the shipped records.

Each function marked with `table` works one table out from the records. It yields the figures of each row in order, and
they must round to the printed ones. The names of the cases come from the rows' own labels wherever they can.
"""

import re
from statistics import geometric_mean

import pytest

from ckbook import bench
from tests.support import ROOT

TABLES = {}
WITHOUT_A_RECORD = ("| What | 256 x 256 |", "| Key | Holds |")
GPUS = ("H100", "H200")
DEEPSEEK = ("DeepGEMM + TileKernels", "DeepGEMM + TileKernels, with PDL")
NUMBER = re.compile(r"\d[\d,]*(?:\.\d+)?(?:e\d+)?")


def table(page, header, labels=1):
    """``header`` is the start of the table's first line. Figures stand in the columns from ``labels`` on."""

    def register(work_out):
        TABLES[work_out.__name__] = (page, header, slice(labels, None), work_out)
        return work_out

    return register


def tables_of(page):
    return re.findall(r"(?:^\|.*\n)+", (ROOT / page).read_text(encoding="utf-8"), re.MULTILINE)


def cases(suite, gpu="H100"):
    return {case["name"]: case for case in bench.shipped(suite, gpu)["cases"]}


def case_name(label):
    """The record's name for a row: "pre, 8192 x 4096" for "`pre`, 8,192 x 4,096"."""
    return re.sub(r"`|,(?=\d)", "", label)


def result(case, kernel):
    return next((entry for entry in case["results"] if entry["name"] == kernel), None)


def times(case, *kernels):
    """The microseconds of those of the kernels that ran."""
    return [result(case, kernel)["median_us"] for kernel in kernels if result(case, kernel)]


def speed(case, peer, kernel="ckbook"):
    return result(case, peer)["median_us"] / result(case, kernel)["median_us"]


def tflops(case, kernel):
    return case["flops"] / result(case, kernel)["median_us"] / 1e6


def span(values):
    return [min(values), max(values)]


def mean_and_worst(suite, kernel="ckbook", rows=lambda m: True, gpu="H100"):
    speeds = [speed(case, "cuBLAS", kernel) for case in cases(suite, gpu).values() if rows(case["shape"][0])]
    return [geometric_mean(speeds), min(speeds)]


def mhc_row(suite, shape, kernel, gpu="H100"):
    """The units of each job, and then the layer's peak memory."""
    gb_per_s = bench.shipped(suite, gpu)["limits"]["gb_per_s"]
    jobs = [cases(suite, gpu)[f"{job}, {shape}"] for job in ("pre", "post", "post_pre", "layer")]
    units = [time * gb_per_s * 1e3 / job["unit_bytes"] for job in jobs for time in times(job, kernel)]
    layer = result(jobs[-1], kernel)
    return [*units, layer["peak_memory"]] if layer else units


def mhc_kernel(label):
    """The record's name for a row: "Liger" for "Liger 0.8.7"."""
    return re.sub(r" \d.*", "", label)


def model_row(gpu, model):
    """The training step's time and memory, and the times of prefill and of a decoding step."""
    training, prefill, decoding = (result(case, model) for case in cases("mhc_model", gpu).values())
    step, *others = (job["median_us"] / 1e3 for job in (training, prefill, decoding))
    return [step, training["peak_memory"], *others]


def interleaved(first, second):
    return [figure for pair in zip(first, second, strict=True) for figure in pair]


README, PAGE = "README.md", "docs/performance.md"


@table(README, "| GEMMs |")
def gemm_headlines(rows):
    yield mean_and_worst("gemm")
    yield mean_and_worst("gemm", "ckbook, SiLU fused")
    yield mean_and_worst("gemm_random")


@table(README, "| mHC against DeepSeek |")
def mhc_headlines(rows):
    for pattern in ("pre, 8192 x 4096", r"pre, \d+ x 4096", "post_pre, 8192 x 4096"):
        figures = []
        for gpu in GPUS:
            chosen = [case for name, case in cases("mhc_deepseek", gpu).items() if re.fullmatch(pattern, name)]
            figures += [min(speed(case, peer) for case in chosen) for peer in DEEPSEEK]
        yield figures


@table(README, "| Stock → patched |")
def model_headlines(rows):
    for gpu, *_ in rows:
        yield interleaved(model_row(gpu, "stock"), model_row(gpu, "patched"))


@table(README, "| Kernel | Against |", labels=2)
def other_headlines(rows):
    yield [speed(cases("mhc")["layer, 8192 x 4096"], "TileKernels")]
    yield span([speed(case, "PyTorch eager") for case in cases("gemm_training").values()])
    yield [min(speed(case, "cuBLAS, no permute") for case in cases("gemm_permute").values())]
    attention = [case for name, case in cases("attention").items() if name.startswith("4 x 16 x 4096 x 128")]
    yield [min(speed(case, peer) for case in attention) for peer in ("PyTorch's flash backend", "cuDNN")]
    yield [min(speed(case, "a copy") for case in cases("permute_all").values())]
    plain = [case for name, case in cases("reduce").items() if "index" not in name]
    indexed = [case for name, case in cases("reduce").items() if "index" in name]
    yield span([speed(case, "a plain read") for case in plain])
    ours, eager = ([speed(case, "a plain read", kernel) for case in indexed] for kernel in ("ckbook", "PyTorch eager"))
    yield span(ours) + span(eager)


@table(PAGE, "| M x N x K, bf16 |")
def large_gemms(rows):
    kernels = ("ckbook", "ckbook, SiLU fused")
    for name, *_ in rows[:-1]:
        case = cases("gemm")[name]
        yield [tflops(case, "cuBLAS"), tflops(case, "ckbook"), *(speed(case, "cuBLAS", kernel) for kernel in kernels)]
    yield [mean_and_worst("gemm", kernel)[0] for kernel in kernels]


@table(PAGE, "| Suite | Shapes |", labels=2)
def other_gemms(rows):
    def on_both(suite, rows=lambda m: True):
        return [figure for gpu in GPUS for figure in mean_and_worst(suite, rows=rows, gpu=gpu)]

    for suite in ("gemm_shapes", "gemm_random"):
        yield on_both(suite, rows=lambda m: m <= 128)
        yield on_both(suite, rows=lambda m: m > 128)
    yield on_both("gemm_sweep")


@table(PAGE, "| fp16 | int8", labels=0)
def gemm_types(rows):
    yield [speed(case, "cuBLAS") for case in cases("gemm_types").values()]


@table(PAGE, "| Layer, M x N x K |")
def gemms_with_gradients(rows):
    for shape, *_ in rows:
        both = [cases("gemm_training")[f"{shape}, {activation}"] for activation in ("silu", "gelu")]
        peaks = [max(result(case, kernel)["peak_memory"] for case in both) for kernel in ("ckbook", "PyTorch eager")]
        yield [*(speed(case, "PyTorch eager") for case in both), *peaks]


@table(PAGE, "| Call and shape |")
def host_cost_of_each_family(rows):
    for label, *_ in rows:
        case = cases("host")[case_name(label)]
        ours, linear = times(case, "ckbook", "torch linear", "torch nn.Linear")
        yield [ours, linear, ours / linear]


@table(PAGE, "| GEMM | `torch.nn.functional.linear`")
def host_cost(rows):
    for label, *_ in rows:
        yield times(cases("gemm_host")[label.split(",")[0]], "torch linear", "ckbook", "ckbook, recording for autograd")


@table(PAGE, "| M, K, N, P |")
def chained_gemms(rows):
    for sizes, *_ in rows:
        case = cases("chained_gemm")["M {}, K {}, N {}, P {}".format(*sizes.split(", "))]
        peer = "two library products"
        yield [*times(case, peer, "two calls of gemm", "chained_gemm"), speed(case, peer, "chained_gemm")]


@table(PAGE, "| View of C")
def permuted_gemms(rows):
    for name, *_ in rows:
        case = cases("gemm_permute")[name]
        yield [speed(case, "cuBLAS, no permute", kernel) for kernel in ("PyTorch eager", "torch.compile", "ckbook")]


@table(PAGE, "| Other views of C |")
def other_permuted_gemms(rows):
    speeds = {name: speed(case, "cuBLAS, no permute") for name, case in cases("gemm_permute_views").items()}
    for name, *_ in rows[:-1]:
        yield [speeds.pop(name)]
    yield span(speeds.values())


@table(PAGE, "| Permutation |")
def permutes(rows):
    for order, *_ in rows:
        case = cases("permute")[f"32 x 64 x 32 x 32 x 64 to {order}"]
        yield [speed(case, "a copy", kernel) for kernel in ("PyTorch eager", "torch.compile", "ckbook")]


@table(PAGE, "| Shape and dimensions |")
def reductions(rows):
    for shape, *_ in rows:
        columns = [(op, "ckbook") for op in ("sum", "max", "norm2", "max with index")]
        columns += [(op, peer) for op in ("sum", "max with index") for peer in ("PyTorch eager", "torch.compile")]
        yield [100 * speed(cases("reduce")[f"{op} of {shape}"], "a plain read", kernel) for op, kernel in columns]


@table(PAGE, "| Shapes | Sum |")
def other_reductions(rows):
    def group(name, case):
        if case["shape"][-1] % 8 == 0:
            return "vectors"
        return "reduced" if str(len(case["shape"]) - 1) in name.split(" over ")[1].split(",")[0] else "kept"

    for wanted in ("vectors", "reduced", "kept"):
        chosen = {name: case for name, case in cases("reduce_shapes").items() if group(name, case) == wanted}
        figures = []
        for op in ("sum", "max with index"):
            figures += span([100 * speed(case, "a plain read") for name, case in chosen.items() if name.startswith(op)])
        yield figures


@table(PAGE, "| Shape and dimensions, with the gradient |")
def reductions_with_gradients(rows):
    copies = {"sum": 1, "norm2": 1.5, "max": 1.5}
    for shape, *_ in rows:
        yield [
            100 * count * speed(cases("reduce_backward")[f"{op} of {shape}"], "a copy", kernel)
            for kernel in ("ckbook", "PyTorch eager")
            for op, count in copies.items()
        ]


@table(PAGE, "| Job, tokens x C |")
def against_deepseek(rows):
    for label, *_ in rows:
        figures = []
        for gpu in GPUS:
            case = cases("mhc_deepseek", gpu)[case_name(label)]
            figures += [*times(case, DEEPSEEK[0], "ckbook"), *(speed(case, peer) for peer in DEEPSEEK)]
        yield figures


@table(PAGE, "| Batch invariant job")
def batch_invariance(rows):
    for label, *_ in rows:
        figures = []
        for gpu in GPUS:
            case = cases("mhc_deepseek", gpu)[case_name(label)]
            default, invariant = times(case, "ckbook", "ckbook, batch invariant")
            figures += [default, invariant, invariant / default]
        yield figures


@table(PAGE, "| Model | Training step")
def whole_model(rows):
    for label, *_ in rows:
        yield model_row(*label.split(", "))


@table(PAGE, "| | `pre` | `post` | `post_pre` | Layer | Peak memory |\n")
def mhc(rows):
    for label, *_ in rows[:-1]:
        yield mhc_row("mhc", "8192 x 4096", mhc_kernel(label))
    yield [case["bytes"] / case["unit_bytes"] for case in cases("mhc").values()]


@table(PAGE, "| | `pre` | `post` | `post_pre` | Layer | Peak memory | 32 tokens")
def wide_mhc(rows):
    for label, *_ in rows:
        kernel = mhc_kernel(label)
        yield mhc_row("mhc_wide", "8192 x 7168", kernel) + times(cases("mhc_decode")["pre, 32 x 4096"], kernel)


@table(PAGE, "| Tokens x C |")
def other_mhc_shapes(rows):
    for shape, *_ in rows:
        on_h100, on_h200 = (mhc_row("mhc_shapes", case_name(shape), "ckbook", gpu) for gpu in GPUS)
        yield [*interleaved(on_h100[:-1], on_h200[:-1]), max(on_h100[-1], on_h200[-1])]


@table(PAGE, "| Batch x heads x length x dim |")
def attention(rows):
    for shape, *_ in rows:
        both = [cases("attention")[name] for name in (shape, f"{shape}, causal")]
        yield [tflops(case, kernel) for kernel in ("ckbook", "cuDNN", "PyTorch's flash backend") for case in both]


@table(PAGE, "| `gemm` | `gemm_permute` |", labels=0)
def tenfold(rows):
    def growth(job, detail="", kernel="ckbook"):
        small, large = (case for name, case in cases("tenfold").items() if name.startswith(job) and detail in name)
        return times(large, kernel)[0] / times(small, kernel)[0]

    products = [growth("gemm"), growth("permute", "K 4096"), growth("chained", kernel="chained_gemm")]
    reductions = [growth("reduce: sum"), growth("reduce: max")]
    yield [*products, growth("permute", "56 x 56"), *reductions, growth("mhc: post_pre"), growth("mhc: layer")]


@table(PAGE, "| Connection |")
def training(rows):
    for kind, *_ in rows:
        figures = []
        for rate in (0.003, 0.02):
            runs = [run for run in bench.shipped_training()["runs"] if (run["kind"], run["rate"]) == (kind, rate)]
            figures += span([run["loss"][-1] for run in runs if run["loss"][-1] is not None])
            gains = [max(gain for gain in run["gain"] if gain is not None) for run in runs]
            figures += sorted(set(span(gains)))
        yield figures


@table(PAGE, "| Shape | Stable")
def softmax_stages(rows):
    for name in ("short rows, 32768 x 1024", "long rows, 2048 x 65536"):
        yield times(cases("softmax")[name], "2: stable", "3: looped", "4: online", "torch.softmax")


@table(PAGE, "| Rung |")
def ladder(rows):
    shapes = ("4096 x 4096 x 4096", "32768 x 8192 x 4096", "8192 x 8192 x 512")
    for rung, *_ in rows:
        yield [time for shape in shapes for time in times(cases("gemm_ladder")[shape], rung)]


@table(PAGE, "| Stage | Solution |")
def mhc_stages(rows):
    for number, (stage, *_) in enumerate(rows, start=1):
        yield times(cases("mhc_stages")[f"{number}: {stage.strip('`')}"], "the solution", "PyTorch")


@table(PAGE, "| Stage | Batch x heads", labels=2)
def attention_stages(rows):
    for case in cases("attention_stages").values():
        for stage in (entry["name"] for entry in case["results"] if not entry["peer"]):
            yield times(case, stage, "cuDNN", "PyTorch's flash backend", "the formula in PyTorch")


@table(PAGE, "| Kernel | Shape |", labels=2)
def cures(rows):
    for kernel, shape, *_ in rows:
        name = kernel.split("`")[1]
        yield times(cases("profiling")[f"{name}, {shape}"], "as written", "cured", "both cures", "PyTorch")


def printed_like(value, model):
    """``value``, rounded to the digits of the printed number ``model``."""
    digits, _, exponent = model.partition("e")
    decimals = len(digits.partition(".")[2])
    if exponent:
        return f"{value:.{decimals}e}".replace("+", "")
    return f"{value:,.{decimals}f}"


@pytest.mark.parametrize("name", TABLES)
def test_a_table_agrees_with_the_records(name):
    page, header, columns, work_out = TABLES[name]
    (text,) = (text for text in tables_of(page) if text.startswith(header))
    rows = [[cell.strip() for cell in line.split("|")[1:-1]] for line in text.splitlines()[2:]]
    for row, values in zip(rows, work_out(rows), strict=True):
        printed = NUMBER.findall(" ".join(row[columns]))
        assert len(printed) == len(values), (row, values)
        assert printed == list(map(printed_like, values, printed)), row[0]


@pytest.mark.parametrize("page", [README, PAGE])
def test_the_versions_of_deepseeks_kernels_are_those_that_were_timed(page):
    text = (ROOT / page).read_text(encoding="utf-8").replace("TileKernels", "tile_kernels")
    for gpu in GPUS:
        versions = result(cases("mhc_deepseek", gpu)["pre, 8192 x 4096"], DEEPSEEK[0])["version"].split(", ")
        assert [version in text for version in versions] == [True, True]


def test_no_table_of_figures_escapes_the_check():
    known = (*WITHOUT_A_RECORD, *(header for page, header, _, _ in TABLES.values() if page == PAGE))
    assert [text.splitlines()[0] for text in tables_of(PAGE) if not text.startswith(known)] == []
