"""The optimisation loop, with checkpoints."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import numpy as np
import torch
from torch import Tensor, nn
from torch.utils.data import DataLoader
from tqdm import tqdm

from nmffront.files import replacing
from nmffront.training.loss import RecognitionLoss
from nmffront.training.mixtures import Example
from nmffront.training.muon import Muon

logger = logging.getLogger(__name__)

# (examples, frames): short and long by turns, since attention and band averages depend on length.
BATCH_SHAPES = ((24, 224), (12, 448))
_WARM_UP_STEPS = 60
_DECAY_SHARE = 0.7
_CHECKPOINT_STEPS = 250

# Given the frames wanted and the share of training done.
Draw = Callable[[int, float, np.random.Generator], Example]


def stack(examples: Sequence[Example]) -> list[Tensor]:
    fields = ("cues", "mixture", "speech")
    return [torch.from_numpy(np.stack([getattr(example, field) for example in examples])) for field in fields]


def _optimisers(network: nn.Module) -> list[torch.optim.Optimizer]:
    matrices = [weight for weight in network.parameters() if weight.ndim == 2]
    others = [weight for weight in network.parameters() if weight.ndim != 2]
    return [
        Muon(matrices),
        torch.optim.AdamW(others, betas=(0.9, 0.98), weight_decay=0),
    ]


def fit(
    network: nn.Module,
    draw: Draw,
    *,
    steps: int,
    learning_rate: float,
    checkpoint: Path,
    seed: int = 0,
    compiled: bool = False,
) -> None:
    """Train in place, going on from `checkpoint` if it exists."""
    optimisers = _optimisers(network)
    parts: list[nn.Module | torch.optim.Optimizer] = [network, *optimisers]
    done = 0
    if checkpoint.exists():
        done, states = torch.load(checkpoint, weights_only=True)
        for part, state in zip(parts, states, strict=True):
            part.load_state_dict(state)
    loss_of = RecognitionLoss()

    def batch_loss(cues: Tensor, mixture: Tensor, speech: Tensor) -> Tensor:
        return loss_of(network(cues), mixture, speech)

    def draw_batch(step: Any) -> list[Tensor]:
        rng = np.random.default_rng([seed, step])
        examples, frames = BATCH_SHAPES[step % len(BATCH_SHAPES)]
        return stack([draw(frames, step / steps, rng) for _ in range(examples)])

    evaluate = torch.compile(batch_loss, dynamic=False) if compiled else batch_loss
    losses = []
    todo: Any = range(done, steps)
    batches = DataLoader(
        todo, None, collate_fn=draw_batch, num_workers=1, prefetch_factor=4, multiprocessing_context="fork"
    )
    for step, batch in enumerate(tqdm(batches, initial=done, total=steps, unit="step", disable=None), done):
        loss = evaluate(*batch)
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0, error_if_nonfinite=True)
        pace = min(1, (step + 1) / min(_WARM_UP_STEPS, steps), (steps - step) / (_DECAY_SHARE * steps))
        for optimiser in optimisers:
            optimiser.param_groups[0]["lr"] = learning_rate * pace
            optimiser.step()
            optimiser.zero_grad()
        losses.append(loss.item())
        if (step + 1) % _CHECKPOINT_STEPS == 0 or step + 1 == steps:
            logger.info("step %d of %d: loss %.4f", step + 1, steps, np.mean(losses[-_CHECKPOINT_STEPS:]))
            with replacing(checkpoint) as file:
                torch.save((step + 1, [part.state_dict() for part in parts]), file)
