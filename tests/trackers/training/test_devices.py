"""Other people's machines, stood in for by mocks and the meta device."""

from types import SimpleNamespace

import pytest
import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_leaves

import risenv
from trackers.training.precision import seeded
from trackers.training.soap import REFRESH_STEPS, Soap


def test_a_gpu_that_cannot_start_does_not_stop_work_on_the_cpu(monkeypatch):
    def too_old(*_):
        raise RuntimeError("The NVIDIA driver on your system is too old")

    monkeypatch.setattr(torch.cuda, "device_count", lambda: 2)
    for name in "get_rng_state", "set_rng_state", "manual_seed_all":
        monkeypatch.setattr(torch.cuda, name, too_old)
    assert risenv.make_tracker("nonseq").network is not None
    risenv.train("nonseq", "RISTrack", episodes=2, options={"width": 2, "frame_epochs": 1, "epochs": 0})


def test_only_the_device_in_use_is_seeded_and_restored(monkeypatch):
    states, generator = {"cuda:0": "first", "cuda:1": "second"}, torch.Generator
    backend = SimpleNamespace(
        get_rng_state=lambda device: states[str(device)],
        set_rng_state=lambda state, device: states.update({str(device): state}),
    )
    monkeypatch.setattr(torch, "get_device_module", lambda device: backend)
    monkeypatch.setattr(torch, "Generator", lambda device: generator())
    with seeded(7, torch.device("cuda:1")):
        assert states["cuda:0"] == "first"
        assert torch.equal(states["cuda:1"], generator().manual_seed(7).get_state())
    assert states == {"cuda:0": "first", "cuda:1": "second"}


@pytest.mark.parametrize(
    ("name", "env"),
    [("ppo", "DMABeam"), ("sac", "DMABeam"), ("ppo-tracker", "RISTrack"), ("knn", "RISTrack")],
)
def test_a_missing_device_is_refused_not_replaced(name, env):
    with pytest.raises(risenv.RisenvError, match="device 'cuda:99'"):
        risenv.train(name, env, episodes=1, device="cuda:99")


class Float32Only(TorchDispatchMode):
    """Makes the meta device refuse float64, as Apple's does, and lets its tensors be copied to the CPU."""

    def __torch_dispatch__(self, function, types, arguments=(), keywords=None):
        keywords = keywords or {}
        if keywords.get("device") == torch.device("cpu") and arguments and torch.is_tensor(arguments[0]):
            return torch.ones(arguments[0].shape, dtype=keywords.get("dtype", arguments[0].dtype))
        result = function(*arguments, **keywords)
        tensors = filter(torch.is_tensor, tree_leaves(result))
        assert not any(each.is_meta and each.dtype == torch.float64 for each in tensors), function
        return result


def test_soap_and_the_networks_keep_float64_off_the_device(monkeypatch):
    monkeypatch.setattr("trackers.training.soap.mixed_precision", lambda device: torch.no_grad())
    network = risenv.make_tracker("nonseq").network
    with Float32Only():
        network.to("meta")
        weight = torch.zeros(4, 3, device="meta")
        optimiser = Soap([weight], lr=0.1)
        for _ in range(REFRESH_STEPS):
            optimiser.step()
    assert optimiser.state[weight]["basis1"].is_meta
