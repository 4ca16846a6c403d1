"""A slow float64 model, written straight from the papers' equations. It shares no code with the package."""

import numpy as np

C = 299_792_458.0


def friis(distance, frequency):
    return C / (4 * np.pi * frequency * distance) * np.exp(-2j * np.pi * frequency * distance / C)


def subcarriers(band):
    count = band["subcarriers"]
    return np.array(
        [band["carrier"] + (k - (count - 1) / 2) * band["bandwidth"] / count for k in range(count)]
    )


def kept(count, stride):
    return range(stride // 2, count, stride)


def line_of_antennas(centre, count, spacing, stride=1):
    return [np.array(centre) + np.array([0, (n - (count - 1) / 2) * spacing, 0]) for n in kept(count, stride)]


def surface_elements(surface, wavelength):
    normal = np.array(surface["normal"]) / np.linalg.norm(surface["normal"])
    across = np.cross(surface.get("up", [0, 0, 1]), normal)
    across /= np.linalg.norm(across)
    upward = np.cross(normal, across)
    (rows, columns), stride = surface["shape"], surface["stride"]
    spacing = surface["spacing_wavelengths"] * wavelength
    return [
        surface["position"]
        + spacing * ((row - (rows - 1) / 2) * upward + (column - (columns - 1) / 2) * across)
        for row in kept(rows, stride)
        for column in kept(columns, stride)
    ]


def leg(sender, target, frequencies, los, reflectors):
    """Eqs. (2) and (4) of Hu et al., without the diffuse term."""
    gain = los * friis(np.linalg.norm(sender - target), frequencies)
    for point, coefficient in reflectors:
        distance = np.linalg.norm(sender - point) + np.linalg.norm(point - target)
        gain = gain + coefficient * friis(distance, frequencies)
    return gain


def csi(band, link, position, los, reflectors):
    """Eq. (6) without noise, shape (ue antennas, ports, elements, subcarriers)."""
    wavelength, frequencies = C / band["carrier"], subcarriers(band)
    ue, receiver = band["ue"], band["receiver"]
    senders = line_of_antennas(
        position + ue["offset"], ue["antennas"], ue["spacing_wavelengths"] * wavelength
    )
    ports = line_of_antennas(receiver["position"], receiver["antennas"], wavelength / 2, receiver["stride"])
    if link == "direct":
        return np.array([[[leg(a, port, frequencies, los, reflectors)] for port in ports] for a in senders])
    elements = surface_elements(band["surfaces"][link], wavelength)
    incoming = np.array(
        [[leg(a, element, frequencies, los, reflectors) for element in elements] for a in senders]
    )
    onward = np.array([[friis(np.linalg.norm(e - port), frequencies) for e in elements] for port in ports])
    return incoming[:, None] * onward[None]


def dma_pilot_estimate(channel, weights_for, element_noise, chain_noise):
    """The pilot procedure of Stylianopoulos et al.: one element of every strip on at a time.

    Args:
        channel: Shape (strips, elements, subcarriers), as is `element_noise[pilot]`.
        weights_for: From phases (strips, elements) to weights.
        chain_noise: Shape (pilots, strips, subcarriers).
    """
    estimate = np.empty_like(channel)
    for pilot in range(channel.shape[1]):
        phases = np.full(channel.shape[:2], -np.pi / 2)
        phases[:, pilot] = np.pi / 2
        conjugate = weights_for(phases).conj()[..., None]
        output = (conjugate * (channel + element_noise[pilot])).sum(axis=1) + chain_noise[pilot]
        estimate[:, pilot] = output / conjugate[:, pilot]
    return estimate


def ris_coefficients(phases, bits, least):
    """The nearest of 2^bits phases, with the amplitude of Abeywickrama et al. (2020), eq. (5)."""
    if bits:
        phases = np.round(phases / (2 * np.pi / 2**bits)) * (2 * np.pi / 2**bits)
    return ((1 - least) * ((np.sin(phases - 0.43 * np.pi) + 1) / 2) ** 1.6 + least) * np.exp(1j * phases)


def dma_weights(phases, wavelength, attenuation=0, permittivity=6, limit=np.inf):
    """Eq. (1) of Stylianopoulos et al. for phases (strips, elements) and elements λ/5 apart."""
    along = np.arange(phases.shape[1]) * wavelength / 5
    guide = np.exp(-along * (attenuation + 2j * np.pi * np.sqrt(permittivity) / wavelength))
    weights = (1j + np.exp(1j * np.clip(phases, -np.pi / 2, np.pi / 2))) / 2 * guide
    return weights * min(1, np.sqrt(limit / np.sum(np.abs(weights) ** 2)))
