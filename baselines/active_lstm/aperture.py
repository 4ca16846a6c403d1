"""Directions from the surface, as the slopes of the phase across it."""

import numpy as np
import torch
from torch import Tensor, nn

from risenv.arrays import SPEED_OF_LIGHT
from risenv.site import Area, Pilots


class Aperture(nn.Module):
    """A slope is the phase in radians that a plane wave gains from the surface's centre to its edge, across
    the rows and across the columns. A beam's first null is about π from its peak.

    An offset is from the area's centre along its free axes, in metres.
    """

    frame: Tensor  # unit vectors: across the rows, across the columns, and the normal; (3, 3)
    steepest: Tensor  # the slopes of waves that graze the surface; (2,)
    to_area: Tensor  # from the surface's centre to the area's; (3,)
    free: Tensor  # the unit vectors of the free axes; (axes, 3)
    farthest: Tensor  # the distance to the area's farthest corner

    def __init__(self, axes: int) -> None:
        super().__init__()
        shapes = {"frame": (3, 3), "steepest": (2,), "to_area": (3,), "free": (axes, 3), "farthest": ()}
        for name, shape in shapes.items():
            self.register_buffer(name, torch.zeros(shape))

    def calibrate(self, pilots: Pilots, area: Area) -> None:
        (surface,) = pilots.surfaces
        grid = pilots.elements.reshape(*surface.grid, 3)
        sides = np.array([grid[-1, 0], grid[0, -1]]) - grid[0, 0]
        lengths, to_area = np.linalg.norm(sides, axis=1), area.centre - pilots.elements.mean(0)
        normal = np.copysign(1, to_area @ surface.normal) * surface.normal
        found = {
            "frame": np.vstack([sides / np.maximum(lengths, 1e-12)[:, None], normal]),
            "steepest": np.pi * lengths * pilots.carrier / SPEED_OF_LIGHT,
            "to_area": to_area,
            "free": np.eye(3)[area.free_axes],
            "farthest": np.linalg.norm(np.abs(to_area) + area.size / 2),
        }
        self.load_state_dict({name: torch.tensor(value) for name, value in found.items()})

    def slopes(self, offsets: Tensor) -> Tensor:
        """From offsets (..., axes) to slopes (..., 2)."""
        toward = nn.functional.normalize(self.to_area + offsets @ self.free, dim=-1)
        return toward @ self.frame[:2].T * self.steepest

    def offsets(self, slopes: Tensor) -> Tensor:
        """Where the rays with these slopes (..., 2) reach the height of the area's centre; (..., axes)."""
        cosines = slopes / self.steepest
        forward = (1 - cosines.square().sum(-1, keepdim=True)).clamp(min=1e-4).sqrt()
        toward = torch.cat([cosines, forward], -1) @ self.frame
        distance = 1 / (toward[..., 2:] / self.to_area[2]).clamp(min=1 / self.farthest)
        return (distance * toward - self.to_area) @ self.free.T
