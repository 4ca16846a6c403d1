"""The network for a still UE on one subcarrier, which is the paper's setting."""

from typing import NamedTuple

import torch
from torch import Tensor, nn

from baselines.active_lstm.aperture import Aperture
from baselines.active_lstm.cell import Cell, Memory
from baselines.active_lstm.channels import StillChannels
from baselines.active_lstm.options import ActiveLSTMOptions, Setup
from baselines.active_lstm.templates import Residuals, Templates
from risenv.site import Site

_FEATURES = 8  # of each pilot
_BLUNTING = 0.5  # of the last belief's logits, in the loss that counts near misses


class State(NamedTuple):
    """After `frame` frames. Every tensor's first axis is the episodes.

    Attributes:
        offset: The estimate in metres, shape (episodes, axes).
        patterns: The next frame's coefficients, shape (episodes, pilots, 2, elements).
        mean: Of the pilots so far, shape (episodes, 1, 2).
    """

    frame: int
    offset: Tensor
    patterns: Tensor
    memory: Memory
    mean: Tensor
    residuals: Residuals | None


class Locator(nn.Module):
    """The LSTM reads a frame's pilots, and gives a position and a complex number for each element, whose
    angle is the element's next phase."""

    level: Tensor  # the direct path's mean; (2,)
    size: Tensor  # the root mean square of a pilot under a random pattern, and of its part from the RIS; (2,)
    spread: Tensor  # the standard deviation of the offsets; (axes,)

    def __init__(self, setup: Setup, axes: int, options: ActiveLSTMOptions) -> None:
        super().__init__()
        self.setup, width, outputs = setup, options.width, 2 * setup.pilots * setup.elements
        self.register_buffer("level", torch.zeros(2))
        self.register_buffer("size", torch.ones(2))
        self.register_buffer("spread", torch.ones(axes))
        self.read, self.cell = nn.Linear(_FEATURES * setup.pilots + axes, width), Cell(width)
        self.clock = nn.Parameter(torch.zeros(setup.frames, width))
        self.place = nn.Linear(width, axes)
        self.codebook = nn.Parameter(0.3 * torch.randn(setup.frames, outputs), options.patterns != "random")
        self.choose = None
        if options.patterns == "active":
            self.choose = nn.Linear(width, (2 if options.templates else 1) * outputs)
        self.templates = None
        if options.templates:
            self.templates = Templates(options.templates, setup.elements, axes, setup.frames)
            self.read_belief = nn.Linear(options.templates, width, bias=False)
        with torch.no_grad():
            self.place.weight *= 0.1
            if self.choose:
                self.choose.weight *= 0.3

    @torch.no_grad()
    def calibrate(self, site: Site, channels: StillChannels) -> None:
        reflected = channels.elements.square().sum((1, 2)).mean() + 1
        self.level.copy_(channels.direct.mean(0))
        self.size.copy_(
            torch.stack([reflected + channels.direct.var(0, correction=0).sum(), reflected]).sqrt()
        )
        self.spread.copy_(channels.truth.std(0, correction=0).clamp(min=1e-3))
        if self.templates is None:
            return
        aperture = Aperture(len(self.spread))
        aperture.calibrate(site.pilots[self.setup.band], site.area)
        slopes = aperture.slopes(channels.truth)
        breadth = slopes.std(0, correction=0).norm()
        metres = channels.truth * (breadth / self.spread.norm() / 3)
        self.templates.calibrate(channels, torch.cat([slopes, metres], 1), self.setup.pilots)
        # Templates of near places start with like weights, so that few steps teach each of them.
        places = self.templates.places / self.spread
        waves = 4 * aperture.slopes(self.templates.places) / breadth.clamp(min=1)
        smooth = torch.cat([places, waves.cos(), waves.sin()], 1)
        self.read_belief.weight.copy_(0.5 * torch.randn(len(self.clock[0]), smooth.shape[1]) @ smooth.T)

    def start(self, episodes: int) -> State:
        memory, zeros = self.cell.start(episodes), self.spread.new_zeros
        patterns = self._patterns(0, memory, None)
        return State(0, zeros(episodes, len(self.spread)), patterns, memory, zeros(episodes, 1, 2), None)

    def phases(self, state: State) -> Tensor:
        """In radians, shape (episodes, pilots, elements)."""
        return torch.atan2(state.patterns[:, :, 1], state.patterns[:, :, 0])

    def forward(self, state: State, pilots: Tensor) -> State:
        """Take in complex pilots (episodes, pilots, 1)."""
        return self._step(state, torch.view_as_real(pilots[:, :, 0]))

    def _step(self, state: State, pilots: Tensor) -> State:
        frame, heard = min(state.frame, self.setup.frames - 1), (state.frame + 1) * self.setup.pilots
        mean = state.mean.lerp(pilots.mean(1, keepdim=True), 1 / (state.frame + 1))
        # The direct path is in every pilot, so a pilot's news is how it differs from the others.
        news = (pilots - (state.mean if state.frame else mean)) / (2 * self.size[1])
        length, whole = ((each.square().sum(2, keepdim=True) + 0.01).sqrt() for each in (news, mean))
        shared = torch.cat([(mean - self.level) / self.size[0], (whole / self.size[0]).log()], 2)
        each = torch.cat([news, length, news / length, shared.expand(-1, self.setup.pilots, -1)], 2)
        features = self.read(torch.cat([each.flatten(1), state.offset / self.spread], 1)) + self.clock[frame]
        residuals = belief = None
        if self.templates is not None:
            residuals = self.templates.add(state.residuals, state.patterns, pilots)
            belief = self.templates.scores(residuals, frame, heard).softmax(1)
            features = features + self.read_belief(belief)
        memory = self.cell(features, state.memory)
        offset = self.place(memory.summary) * self.spread
        if self.templates is not None and belief is not None:
            offset = belief @ self.templates.places + 0.2 * offset
        return State(
            state.frame + 1, offset, self._patterns(state.frame + 1, memory, belief), memory, mean, residuals
        )

    def _patterns(self, frame: int, memory: Memory, belief: Tensor | None) -> Tensor:
        episodes, count = len(memory.summary), self.setup.pilots
        real, imag = self.codebook[frame % self.setup.frames].view(1, count, 2, -1).unbind(2)
        if self.choose is not None and frame:
            chosen = self.choose(memory.summary).view(episodes, count, -1, self.setup.elements).unbind(2)
            real, imag = real + chosen[0], imag + chosen[1]
            if self.templates is not None and belief is not None:
                # A taper on the likely templates' beams, which is learned once for all places. Its sign
                # alternates at first, so that the difference of two frames is rid of the direct path.
                beam_real, beam_imag = (belief @ self.templates.beams)[:, None].chunk(2, 2)
                taper_real, taper_imag = chosen[2] + (-1) ** frame, chosen[3]
                real = real + beam_real * taper_real - beam_imag * taper_imag
                imag = imag + beam_real * taper_imag + beam_imag * taper_real
        shrink = (real * real + imag * imag + 1e-6).rsqrt()
        return torch.stack([real * shrink, imag * shrink], 2).expand(episodes, -1, -1, -1)

    def _play(self, channels: StillChannels) -> list[State]:
        states = [self.start(len(channels))]
        for _ in range(self.setup.frames):
            states.append(self._step(states[-1], channels.measure(states[-1].patterns)))
        return states[1:]

    def error(self, channels: StillChannels) -> Tensor:
        """The root mean square error in metres after the last frame."""
        return (self._play(channels)[-1].offset - channels.truth).square().sum(1).mean().sqrt()

    def loss(self, channels: StillChannels, done: float) -> Tensor:
        """`done` is the share of the training that is over.

        Errors are squared only by the end: before that, the few large ones would drown the rest.
        """
        states, floor = self._play(channels), self.spread.square().sum() / 500

        def scaled(squares: Tensor, power: float) -> Tensor:
            return (squares + floor).pow(power).mean(-1).log()

        errors = (torch.stack([state.offset for state in states]) - channels.truth).square().sum(2)
        by_frame = scaled(errors, 0.5 + done / 2)
        loss = by_frame[-1] + 0.01 * by_frame[:-1].sum()
        residuals = states[-1].residuals
        if self.templates is None or residuals is None or not self.codebook.requires_grad:
            return loss
        # A rare, large error gives a rare, large gradient. A blunted belief shows each near miss instead.
        last, heard = self.setup.frames - 1, self.setup.frames * self.setup.pilots
        blunted = (_BLUNTING * self.templates.scores(residuals, last, heard, learn=False)).softmax(1)
        places = self.templates.places
        risk = blunted @ places.square().sum(1) + (
            channels.truth * (channels.truth - 2 * blunted @ places)
        ).sum(1)
        return loss + (3 - 2 * done) * scaled(risk, 0.7 + 0.3 * done)
