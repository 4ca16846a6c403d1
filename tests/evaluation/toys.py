"""Small trackers and learners, good and faulty. Also imported as a plug-in file, by worker processes."""

import os
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

import risenv


class Fixed:
    """Answers with the area's centre, moved along x."""

    def __init__(self, dx=0.0):
        self.dx = dx

    def reset(self, site):
        self.centre, self.steps = site.area.centre, 0

    def observe(self, obs):
        self.steps += 1

    def estimate(self):
        return self.centre + np.array([self.dx, 0, 0])


class Listener(Fixed):
    """Its answers depend on every sample of CSI, and differ in hindsight."""

    def reset(self, site):
        super().reset(site)
        self.heard = 0.0

    def observe(self, obs):
        super().observe(obs)
        self.heard += sum(float(np.tanh(array).sum()) for array in obs.values()) / 10

    def estimate(self):
        return super().estimate() + self.heard

    def smooth(self):
        return np.tile(self.estimate(), (self.steps, 1))


def nth_episode(index, split="test"):
    return risenv.dataset("RISTrack", split, index + 1)[index]


class Faulty(Fixed):
    """Misbehaves at step 2 of the test episode 3 of RISTrack, which it knows by its CSI."""

    def __init__(self, how="raise", note=None):
        super().__init__()
        self.how, self.note, self.cue = how, note, nth_episode(3).observation(2)

    def observe(self, obs):
        super().observe(obs)
        self.now = all(np.array_equal(obs[name], self.cue[name]) for name in obs)

    def estimate(self):
        return getattr(self, f"_{self.how}")() if self.now else super().estimate()

    def _raise(self):
        raise ZeroDivisionError("no luck")

    def _quit(self):
        sys.exit(0)

    def _nan(self):
        return np.array([1, np.nan, 1])

    def _shape(self):
        return np.zeros(2)

    def _none(self):
        return None

    def _complex(self):
        return np.zeros(3, complex)

    def _die(self):
        os._exit(7)

    def _hang(self):
        if self.note:
            helper = subprocess.Popen([sys.executable, "-S", "-c", "import time; time.sleep(600)"])
            Path(f"{self.note}.part").write_text(f"{os.getpid()} {helper.pid}")
            Path(f"{self.note}.part").rename(self.note)
        time.sleep(600)

    def _stall_once(self):
        """Waits to be killed from outside, and is sound after that."""
        return super().estimate() if Path(self.note).exists() else self._hang()


class Counting(Fixed):
    """Marks each step in a file, so that a test can tell which were played. Stops like Ctrl-C on request."""

    def observe(self, obs):
        with Path("steps.log").open("a") as log:
            log.write(".")
        if log_size() == int(os.environ.get("INTERRUPT_AT", -1)):
            raise KeyboardInterrupt


def log_size():
    return Path("steps.log").stat().st_size if Path("steps.log").exists() else 0


class Picky(Fixed):
    def reset(self, site):
        if "sub6" not in site.bands:
            raise risenv.Unsupported("it needs a sub6 band")
        super().reset(site)


class Mean(Fixed):
    """Learns the mean position, and keeps what it was given."""

    def __init__(self, dx=0.0, passes=1):
        self.dx, self.passes = dx, passes

    def fit(self, data, *, seed):
        self.given = data
        self.mean = np.mean([each.position[0] for each in data.train], axis=0) + seed

    def adapt(self, data, *, seed):
        self.given = data
        self.mean = np.mean([self.mean, *(each.position[0] for each in data.labelled)], axis=0)

    def reset(self, site):
        self.centre, self.steps = self.mean, 0

    def save(self, path):
        np.savez(path, mean=self.mean)

    def load(self, path):
        self.mean = np.load(path)["mean"]


class SafeMean(Mean):
    def save(self, path):
        from safetensors.numpy import save_file

        save_file({"mean": self.mean}, path, {"mine": "kept"})

    def load(self, path):
        from safetensors.numpy import load_file

        self.mean = load_file(path)["mean"]


class Prober(Listener):
    """Focuses every pilot on the centre."""

    def reset(self, site):
        super().reset(site)
        pilots = site.pilots["mmwave"]
        self.phases = pilots.focus(np.tile(site.area.centre, (pilots.count, 1)))

    def probe(self):
        return {"mmwave_phases": self.phases}

    def observe(self, obs):
        if not obs["probed"].all():
            raise risenv.Unsupported("it needs its own patterns")
        super().observe(obs)

    def covariance(self):
        return np.eye(3)
