"""Training `small_model` on the text of Python's own language reference, which every Python has."""

from collections.abc import Callable
from pydoc_data.topics import topics
from typing import Any

import torch
from torch import Tensor
from torch.nn import functional

from .small_model import SmallModel

_CHECKS = 20
_HELD_OUT = 10  # one page in ten
_PAGE = 1024


def _texts(device: str) -> tuple[Tensor, Tensor]:
    """Bytes to train on, and bytes held out. The topics repeat whole paragraphs, which are kept once."""
    paragraphs = dict.fromkeys(" ".join(part.split()) for text in topics.values() for part in text.split("\n\n"))
    data = torch.frombuffer(bytearray("\n".join(paragraphs).encode()), dtype=torch.uint8).long().to(device)
    held = torch.arange(len(data), device=device) // _PAGE % _HELD_OUT == 0
    return data[~held], data[held]


def train(
    kind: str, steps: int, rate: float, depth: int, dim: int, batch: int, context: int, seed: int, device: str
) -> dict[str, Any]:
    """`bench.train`, with its arguments checked."""
    with torch.random.fork_rng([]):
        torch.default_generator.manual_seed(seed)
        model = SmallModel(kind, depth, dim, context).to(device)
    seen, unseen = _texts(device)
    span = torch.arange(context + 1, device=device)
    order = torch.Generator().manual_seed(seed)
    starts = torch.randint(len(seen) - context, (steps, batch, 1), generator=order).to(device)
    exam = unseen[torch.linspace(0, len(unseen) - context - 1, 4 * batch, device=device).long()[:, None] + span]
    window, now = seen[starts[0] + span], torch.zeros((), device=device)
    optimiser = torch.optim.AdamW(
        model.parameters(), now, (0.9, 0.95), weight_decay=0, fused=True, capturable=now.is_cuda
    )

    def loss(ids: Tensor) -> Tensor:
        with torch.autocast(ids.device.type, torch.bfloat16, enabled=ids.is_cuda, cache_enabled=False):
            return functional.cross_entropy(model(ids[:, :-1]).flatten(0, 1), ids[:, 1:].flatten())

    def update() -> None:
        optimiser.zero_grad()
        loss(window).backward()
        torch.nn.utils.clip_grad_norm_(model.parameters(), 1.0)
        optimiser.step()

    update()  # at a rate of 0: it changes no weight, but compiles the kernels and makes the optimiser's state
    step_once = _as_graph(update) if now.is_cuda else update
    run: dict[str, Any] = {"kind": kind, "rate": rate, "seed": seed, "at": [], "loss": [], "gain": []}
    for step in range(1, steps + 1):
        window.copy_(seen[starts[step - 1] + span])
        now.fill_(rate * min(10 * step / steps, 1.1 - step / steps))
        step_once()
        if step * _CHECKS // steps > (step - 1) * _CHECKS // steps:
            with torch.no_grad():
                for name, value in (("at", step), ("loss", loss(exam).item()), ("gain", model.gain(exam[:batch, :-1]))):
                    run[name].append(round(value, 4))
    return run


def _as_graph(update: Callable[[], None]) -> Callable[[], None]:
    """So small a model is bound by the host, unless its step is replayed."""
    with torch.cuda.graph(graph := torch.cuda.CUDAGraph()):
        update()
    return graph.replay
