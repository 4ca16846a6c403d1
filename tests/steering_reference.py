"""A steering step in plain float64 NumPy, from the equations. It shares no code with the package."""

import numpy as np

from tests.reference import C, friis, line_of_antennas, subcarriers


class PlainSurface:
    """A surface that faces +y. Whatever does not change from step to step is worked out once."""

    def __init__(self, description, noise_variance):
        [band] = description["bands"].values()
        self.steering, self.noise = description["steering"], noise_variance
        self.frequencies, self.wavelength = subcarriers(band), C / band["carrier"]
        self.dma = band["receiver"] if band["receiver"]["kind"] == "dma" else None
        if self.dma:
            panel, self.shape = self.dma, (self.dma["strips"], self.dma["elements"])
            spacings = panel["strip_spacing_wavelengths"], panel["spacing_wavelengths"]
        else:
            [panel] = band["surfaces"].values()
            self.shape, spacings = panel["shape"], [panel["spacing_wavelengths"]] * 2
        rows, columns = np.indices(self.shape).reshape(2, -1) - (np.array(self.shape)[:, None] - 1) / 2
        self.centre = np.array(panel["position"])
        self.axes = np.array([[-1.0, 0, 0], [0, 0, 1]])[: 1 if self.dma else 2]
        offsets = np.stack([-columns * spacings[1], 0 * rows, rows * spacings[0]], axis=1)
        self.elements, self.along = self.centre + offsets * self.wavelength, offsets @ self.axes.T
        self.widths = 0.886 / np.multiply(self.shape, spacings)[::-1][: len(self.axes)]
        onward = self.guide if self.dma else self.combined
        self.onward, self.at_carrier = onward(band, self.frequencies), onward(band, [band["carrier"]])[:, 0]

    def guide(self, band, frequencies):
        distance = np.tile(np.arange(self.shape[1]), self.shape[0]) * self.dma["spacing_wavelengths"]
        beta = 2 * np.pi * np.sqrt(self.dma["permittivity"]) * np.array(frequencies) / C
        return np.exp(-distance[:, None] * self.wavelength * (self.dma["attenuation"] + 1j * beta))

    def combined(self, band, frequencies):
        receiver = band["receiver"]
        ports = np.array(line_of_antennas(receiver["position"], receiver["antennas"], self.wavelength / 2))
        distances = np.linalg.norm(ports[:, None] - self.elements, axis=-1)
        _, sizes, rows = np.linalg.svd(friis(distances, np.array(frequencies)[:, None, None]), False)
        return (sizes[:, :1] * rows[:, 0]).T

    def toward(self, position):
        return self.axes @ (position - self.centre) / np.linalg.norm(position - self.centre)

    def phases(self, direction):
        """In radians, before the hardware limits them."""
        ramp = 2 * np.pi * self.along @ direction
        if self.dma:
            return ramp - np.angle(self.at_carrier)
        return -ramp - np.angle(self.at_carrier / self.at_carrier[0])

    def weights(self, phases):
        bits, phases = self.steering["phase_bits"], np.angle(np.exp(1j * phases))
        if self.dma:
            phases = phases.clip(-np.pi / 2, np.pi / 2)
            if bits:
                step = np.pi / (2**bits - 1)
                phases = np.rint((phases + np.pi / 2) / step) * step - np.pi / 2
            return (1j + np.exp(1j * phases)) / 2
        if bits:
            phases = np.rint(phases / (2 * np.pi / 2**bits)) * 2 * np.pi / 2**bits
        least = self.steering["min_amplitude"]
        if least == 1:
            return np.exp(1j * phases)
        return ((1 - least) * ((np.sin(phases - 0.43 * np.pi) + 1) / 2) ** 1.6 + least) * np.exp(1j * phases)

    def channel(self, position, own_gain, reflectors):
        """At the elements, shape (elements, subcarriers)."""
        field = own_gain * friis(np.linalg.norm(self.elements - position, axis=1)[:, None], self.frequencies)
        for point, coefficient in reflectors:
            distance = np.linalg.norm(position - point) + np.linalg.norm(self.elements - point, axis=1)
            field += coefficient * friis(distance[:, None], self.frequencies)
        return field

    def outputs(self, field, phases):
        """Over the deviation of their noise, shape (chains, subcarriers)."""
        weights = self.weights(phases)
        if not self.dma:
            return (weights @ (field * self.onward))[None] / np.sqrt(self.noise)
        weights = (weights[:, None] * self.onward).reshape(*self.shape, -1)
        power = np.sum(np.abs(weights[..., 0]) ** 2)
        weights *= np.sqrt(min(1, (self.dma["power_limit"] or np.inf) / power))
        chain = 0 if self.dma["chain_noise_db"] is None else 10 ** (self.dma["chain_noise_db"] / 10)
        noise = self.noise * ((np.abs(weights) ** 2).sum(axis=1) + chain)
        return (weights.conj() * field.reshape(weights.shape)).sum(axis=1) / np.sqrt(noise)

    def step(self, direction, position, own_gain, reflectors, rng=None):
        """The rate, and the powers of the beam and its probes over the noise floor: their means, or draws."""
        field = self.channel(position, own_gain, reflectors)
        probes = [direction + side * shift for shift in np.diag(self.widths) for side in (-0.5, 0.5)]
        outputs = np.array([self.outputs(field, self.phases(each)) for each in [direction, *probes]])
        rate = np.log2(1 + (np.abs(outputs[0]) ** 2).sum(axis=0)).mean()
        if rng is None:
            return rate, (np.abs(outputs) ** 2).mean(axis=(1, 2)) + 1
        noise = rng.normal(0, 0.5**0.5, (*outputs.shape, 2)).view(complex)[..., 0]
        return rate, (np.abs(outputs + noise) ** 2).mean(axis=(1, 2))


def plain_surface(env):
    [stream] = env.site.streams.values()
    variance = env.source.config.noise.variance or stream.scale**2 / 10 ** (
        env.source.config.noise.snr_db / 10
    )
    return PlainSurface(env.source.description, variance)


def surroundings(env):
    """The position, the own path's gain and the (point, coefficient) pairs of an environment's last step."""
    own, *bounced = env._now.paths
    return own["origin"], own["gain"], [(path["origin"], path["gain"]) for path in bounced]
