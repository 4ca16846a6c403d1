"""mMHSA with a constant-velocity Kalman filter in place of AR, which lags behind a moving UE."""

from risenv.arrays import FloatArray
from risenv.files import PathLike
from risenv.site import Site
from trackers.filtering import FilteredTrack
from trackers.mmhsa import MMHSA


class MMHSAWithKalman(MMHSA):
    """Its noise levels are fitted to the same tracks and loss as AR's weights, and stored beside them."""

    def load(self, path: PathLike) -> None:
        super().load(path)
        self.network.kalman.recall_noise(path)

    def reset(self, site: Site) -> None:
        super().reset(site)
        self._track = FilteredTrack(self.network.kalman, self.network.kalman.noise_ratio(site))

    def refine(self, time: float, offset: FloatArray) -> FloatArray:
        self._track.add(time, self.network.as_fixes(offset[None]))
        return self._track.offset

    def covariance(self) -> FloatArray:
        return self._placement.covariance(self._track.covariance)

    def smooth(self) -> FloatArray:
        return self._placement.position(self._track.smooth())
