"""The training loop that the head and the scouts share."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

import torch
from torch import Tensor, nn

from pestscout.arrays import Floats, Pixels
from pestscout.detectors.muon import Muon
from pestscout.progress import track
from pestscout.runtime.precision import mixed_precision, training_device

_DECAY, _WARM_UP = 0.1, 0.05


@contextmanager
def seeded() -> Iterator[None]:
    with torch.random.fork_rng(devices=[]):
        torch.manual_seed(0)
        yield


def on_device(values: Floats | Pixels) -> Tensor:
    return torch.tensor(values, device=training_device())


def fit(
    network: nn.Module,
    draw_batch: Callable[[], tuple[Tensor, Floats]],
    loss: Callable[[Tensor, Tensor], Tensor],
    *,
    steps: int,
    rate: float,
    label: str,
) -> Iterator[int]:
    """Yields the number of steps done after each. A batch is the inputs, and the targets of `assign_cells`."""
    network.to(training_device(), memory_format=torch.channels_last)  # type: ignore[call-overload]
    kernels = [each for each in network.parameters() if each.ndim > 1][:-1]  # The last layer's outputs are unalike.
    others = [each for each in network.parameters() if not any(each is kernel for kernel in kernels)]
    muon, adam = Muon(kernels, _DECAY), torch.optim.AdamW(others, weight_decay=0)
    for step in track(range(steps), steps, label):
        inputs, targets = draw_batch()
        with mixed_precision(training_device()):
            cells = network.train()(inputs)
        network.zero_grad()
        loss(cells, on_device(targets)).backward()
        adam.param_groups[0]["lr"] = now = rate * min((step + 1) / (_WARM_UP * steps), 1 - step / steps)
        adam.step()
        muon.step(now)
        yield step + 1


def answer(network: nn.Module, inputs: Tensor) -> Floats:
    """The cells for one input, without its batch axis."""
    with torch.no_grad():
        cells: Floats = network.eval().to(training_device())(inputs[None])[0].cpu().numpy()
    return cells
