"""Typical channels of small parts of the area, and how well each explains the pilots so far."""

from typing import NamedTuple

import torch
from torch import Tensor, nn
from torch.nn.functional import mse_loss, normalize

from baselines.active_lstm.channels import StillChannels

_SAMPLE = 20_000
_ROUNDS = 5


class Residuals(NamedTuple):
    """Sums over the pilots so far of what each template leaves unexplained; each (episodes, templates)."""

    real: Tensor
    imag: Tensor
    power: Tensor


class Templates(nn.Module):
    """A template is the mean of the training channels in one part of the area. No channel model is used.

    Its score is the log-likelihood of residuals that are white but for an offset which all pilots share:
    the direct path's fading. Training adjusts the weights of these terms for each frame.
    """

    responses: Tensor  # from a pattern's two parts to a pilot's two parts; (2, 2 · elements, templates)
    beams: Tensor  # the two parts of the pattern that best hears each; (templates, 2 · elements)
    direct: Tensor  # (2, templates)
    places: Tensor  # the parts' mean offsets in metres; (templates, axes)

    def __init__(self, count: int, elements: int, axes: int, frames: int) -> None:
        super().__init__()
        self.register_buffer("responses", torch.zeros(2, 2 * elements, count))
        self.register_buffer("beams", torch.zeros(count, 2 * elements))
        self.register_buffer("direct", torch.zeros(2, count))
        self.register_buffer("places", torch.zeros(count, axes))
        # Each frame's log prior, and log precisions of the white part and the offset. Flat, like biases.
        self.terms = nn.Parameter(torch.zeros(frames * 3 * count))

    @torch.no_grad()
    def calibrate(self, channels: StillChannels, keys: Tensor, pilots: int) -> None:
        """Divide the episodes by `keys` (episodes, any), in which near ones have like channels."""
        count = len(self.places)
        part = _cluster(keys, count)
        members = torch.bincount(part, minlength=count)

        def mean(values: Tensor) -> Tensor:
            sums = values.new_zeros(count, *values.shape[1:]).index_add_(0, part, values)
            return (sums.flatten(1).T / members.clamp(min=1)).T.view_as(sums)

        def variance(values: Tensor) -> Tensor:
            return (mean(values.square()) - mean(values).square()).flatten(1).sum(1).clamp(min=0)

        real, imag = mean(channels.elements).permute(1, 2, 0)
        self.responses.copy_(torch.stack([torch.cat([real, -imag]), torch.cat([imag, real])]))
        self.beams.copy_(normalize(self.responses[0].T) * len(real) ** 0.5)
        self.direct.copy_(mean(channels.direct).T)
        self.places.copy_(mean(channels.truth))
        white = variance(channels.elements) + 1
        by_frame = self.terms.view(-1, 3, count)
        for frame, terms in enumerate(by_frame):
            heard = (frame + 1) * pilots
            offset = white + heard * variance(channels.direct)
            prior = (members + 1e-6).log() - offset.log() - (heard - 1) * white.log()
            # Like patterns share their fading, so pilots say less than this; and early doubt costs little.
            trust = 0.7 if frame + 1 == len(by_frame) else 0.4
            terms.copy_(torch.stack([prior, (trust / white).log(), (trust / offset).log()]))

    def add(self, sums: Residuals | None, patterns: Tensor, pilots: Tensor) -> Residuals:
        """Take in patterns (episodes, pilots, 2, elements) and what they gave, (episodes, pilots, 2)."""
        for pattern, pilot in zip(patterns.flatten(2).unbind(1), pilots.unbind(1), strict=True):
            row = torch.cat([pattern, pilot, torch.ones_like(pilot[:, :1])], 1)
            real, imag = (row @ matrix for matrix in self._subtraction())
            new = Residuals(real, imag, _power(real, imag))
            sums = new if sums is None else Residuals(*map(torch.add, sums, new))
        assert sums is not None
        return sums

    def _subtraction(self) -> Tensor:
        count = len(self.places)
        own = -torch.eye(2, device=self.direct.device)[:, :, None].expand(2, 2, count)
        return torch.cat([self.responses, own, self.direct[:, None]], 1)

    def scores(self, sums: Residuals, frame: int, heard: int, learn: bool = True) -> Tensor:
        """Logits (episodes, templates) after `heard` pilots, with or without gradients for the terms."""
        terms = self.terms.view(-1, 3, len(self.places))[frame]
        prior, white, offset = terms if learn else terms.detach()
        white, offset = white.exp(), offset.exp()
        shared = _power(sums.real, sums.imag)
        return torch.addcmul(torch.addcmul(prior, -white, sums.power), (white - offset) / heard, shared)


def _power(real: Tensor, imag: Tensor) -> Tensor:
    """real² + imag². The gradient of `mse_loss` takes one pass over memory, and that of `square` three."""
    zero = real.new_zeros(()).expand_as(real)
    return mse_loss(real, zero, reduction="none") + mse_loss(imag, zero, reduction="none")


def _cluster(keys: Tensor, count: int) -> Tensor:
    """Each key's cluster, by k-means from centres that are as far apart as can be."""
    sample = keys[:_SAMPLE]
    centres, distance = keys.new_empty(count, keys.shape[1]), torch.full_like(sample[:, 0], torch.inf)
    for centre in centres:
        centre.copy_(sample[distance.argmax()])
        distance = torch.minimum(distance, (sample - centre).square().sum(1))
    for _ in range(_ROUNDS):
        nearest = torch.cdist(sample, centres).argmin(1)[:, None].expand_as(sample)
        centres.scatter_reduce_(0, nearest, sample, "mean", include_self=False)
    return torch.cat([torch.cdist(block, centres).argmin(1) for block in keys.split(_SAMPLE)])
