"""A plug-in whose weights get their record in a file beside them."""

import numpy as np


class Mean:
    def fit(self, data, *, seed):
        self.mean = np.mean([episode.position[0] for episode in data.train], axis=0)

    def save(self, path):
        np.savez(path, mean=self.mean)

    def load(self, path):
        self.mean = np.load(path)["mean"]

    def reset(self, site): ...
    def observe(self, obs): ...
    def estimate(self):
        return self.mean
