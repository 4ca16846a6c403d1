"""From a stream's frame to what one array receives from the UE."""

import numpy as np

from risenv.arrays import ComplexArray, FloatArray, IntArray
from trackers.geometric.cholesky import padded
from trackers.geometric.jit import compiled


@compiled
def combine(
    received: ComplexArray,
    read: IntArray,
    leg: ComplexArray,
    weights: FloatArray,
    noise: float,
    evm: float,
    may_fail: bool,
) -> tuple[FloatArray, FloatArray, float, float]:
    """Undo the leg to the receiver, sum its ports, weigh the elements, and scale the frame to unit power.

    Args:
        received: Shape (UE antennas, ports, elements, subcarriers). A missing antenna is 0 or NaN.
        read: The elements to use. The next two have only those.
        leg: What each port's samples are multiplied by, shape (ports, elements, subcarriers).
        weights: Of each element, such that all have the noise variance `noise`.
        evm: More noise, as a share of the frame's power.
        may_fail: Whether to drop each element that holds only noise while the mean one clearly holds more.

    Returns:
        The planar CSI and the weights of a `Frame`, its noise variance, and the power before scaling,
        which is 0 if the frame is empty or not finite.
    """
    antennas, (ports, elements, subcarriers) = len(received), leg.shape
    summed, heard = np.zeros((antennas, elements, subcarriers), np.complex128), np.zeros(elements)
    present, power = np.empty((antennas, elements), np.bool_), 0.0
    for u in range(antennas):
        for e in range(elements):
            for port in range(ports):
                samples = received[u, port, read[e]]
                for k in range(subcarriers if np.isfinite(samples[0]) else 0):
                    summed[u, e, k] += samples[k] * leg[port, e, k]
            energy = 0.0
            for k in range(subcarriers):
                energy += summed[u, e, k].real ** 2 + summed[u, e, k].imag ** 2
            present[u, e] = energy > 0
            heard[e] += energy * weights[e] ** 2 / (antennas * subcarriers)

    for e in range(elements):
        power += heard[e] / elements
    csi, kept = (
        np.zeros((subcarriers, 2, padded(antennas * elements)), np.float32),
        np.zeros(antennas * elements),
    )
    if not 0 < power < np.inf:
        return csi, kept, 0.0, 0.0

    noise += evm * power / ports
    typical, scatter = power - noise, noise / np.sqrt(antennas * subcarriers)
    for e in range(elements):
        dead = may_fail and typical > 8 * scatter and heard[e] - noise <= min(4 * scatter, typical / 4)
        for u in range(antennas):
            weight = weights[e] if present[u, e] and not dead else 0.0
            kept[u * elements + e] = weight
            for k in range(subcarriers):
                value = summed[u, e, k] * (weight / np.sqrt(power))
                csi[k, 0, u * elements + e], csi[k, 1, u * elements + e] = value.real, value.imag
    return csi, kept, noise / power, power
