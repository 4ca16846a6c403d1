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


def receive_antennas(receiver, wavelength):
    spacing = receiver["spacing_wavelengths"] or 0.5
    if receiver["offsets"]:
        return np.add(receiver["position"], receiver["offsets"])
    if receiver["shape"]:
        given = {key: value for key, value in receiver.items() if value is not None}
        return surface_elements(given | {"spacing_wavelengths": spacing}, wavelength)
    return line_of_antennas(
        receiver["position"], receiver["antennas"], spacing * wavelength, receiver["stride"]
    )


def csi(band, link, position, los, reflectors, receiver="", rotation=None):
    """Eq. (6) without noise, shape (ue antennas, ports, elements, subcarriers)."""
    wavelength, frequencies, ue = C / band["carrier"], subcarriers(band), band["ue"]
    offsets = line_of_antennas(ue["offset"], ue["antennas"], ue["spacing_wavelengths"] * wavelength)
    senders = [position + (offset if rotation is None else rotation @ offset) for offset in offsets]
    ports = receive_antennas(band["receivers"][receiver] if receiver else band["receiver"], wavelength)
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


def line_of_sight(site, stream, senders, coefficients):
    """The parts of a stream with gains of their own, each (ue antennas, ports, elements, subcarriers)."""

    def reach(ends, points):
        return friis(np.linalg.norm(ends[..., None, :] - points, axis=-1)[..., None], stream.frequencies)

    direct = reach(senders, stream.ports)[:, :, None]
    if stream.kind == "direct":
        return [direct]
    if stream.kind == "dma":
        return [reach(senders[:, None], stream.elements)]
    if stream.kind == "ris":
        return [reach(senders, stream.elements)[:, None] * reach(stream.ports, stream.elements)]
    pilots, weights = site.pilots[stream.band], coefficients[stream.band].astype(complex)
    if pilots.waveguide:
        strips = reach(senders[:, None], pilots.elements.reshape(len(stream.ports), -1, 3))
        return [weights.reshape(pilots.count, len(stream.ports), -1).swapaxes(0, 1) @ strips]
    elements = reach(senders, pilots.elements)[:, None] * reach(stream.ports, pilots.elements)
    parts = [weights[:, span] @ elements[:, :, span] for span in pilots.spans]
    return parts + [direct.repeat(pilots.count, axis=2)] * pilots.direct


def position_bound(site, position, coefficients=None, step=1e-6):
    """The Cramér–Rao bound, from finite differences of every sample by every unknown."""
    tolerances, unknowns = site.tolerances, {("position", axis): np.inf for axis in site.area.free_axes}
    unknowns |= {("turn", axis): 1.0 for axis in range(3) if not site.orientation_known}

    def clock(stream):
        return "clock", stream.receiver, stream.band if tolerances.timing_jitter else None

    def samples(name, values):
        stream = site.streams[name]
        move, turn = ([values.get((what, axis), 0) for axis in range(3)] for what in ("position", "turn"))
        senders = position + move + stream.ue_offsets + np.cross(turn, stream.ue_offsets)
        parts = line_of_sight(site, stream, senders, coefficients)
        gains = [
            1 + values.get((name, n, 1), 0) + 1j * values.get((name, n, 1j), 0) for n in range(len(parts))
        ]
        phases = [values.get((stream.band, stream.receiver, port), 0) for port in range(len(stream.ports))]
        lag = values.get(clock(stream), 0) + values.get(("cable", name), 0)
        turned = np.array(phases)[:, None, None] - 2 * np.pi * lag * (stream.frequencies - stream.carrier) / C
        return np.tensordot(gains, parts, 1) * np.exp(1j * turned) / stream.scale

    for name, stream in site.streams.items():
        parts = line_of_sight(site, stream, position + stream.ue_offsets, coefficients)
        unknowns |= {(name, n, part): np.inf for n in range(len(parts)) for part in (1, 1j)}
        unknowns[clock(stream)] = np.inf if tolerances.timing_jitter or tolerances.clock_bias else 0
        unknowns["cable", name] = tolerances.cable_delay * C
        for port in range(len(stream.ports)):
            unknowns[stream.band, stream.receiver, port] = np.radians(tolerances.antenna_phase_deg)
    unknowns = {key: deviation for key, deviation in unknowns.items() if deviation}
    rows = [np.diag([1 / deviation for deviation in unknowns.values()])]
    for name, stream in site.streams.items():
        noise = stream.noise_variance
        if stream.kind == "pilots" and (guide := site.pilots[stream.band].waveguide):
            on = np.abs(coefficients[stream.band].reshape(stream.shape[2], stream.shape[1], -1)) ** 2
            noise = site.pilots[stream.band].noise * (on.sum(-1).T + guide.chain_noise)
        if tolerances.evm_db is not None:
            noise = noise + 10 ** (tolerances.evm_db / 10) * np.mean(np.abs(samples(name, {})) ** 2)
        slopes = [(samples(name, {key: step}) - samples(name, {key: -step})) / (2 * step) for key in unknowns]
        slopes = (slopes / np.sqrt(np.asarray(noise) / 2)[..., None]).reshape(len(unknowns), -1).T
        rows += [slopes.real, slopes.imag]
    return np.linalg.norm(np.linalg.inv(np.linalg.qr(np.vstack(rows), mode="r"))[: len(site.area.free_axes)])
