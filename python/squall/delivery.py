"""How a loader's batches reach the device that was asked for."""

import warnings
from dataclasses import dataclass

import torch

from . import _core
from .batch import Device
from .ranks import greatest


@dataclass(frozen=True)
class Delivery:
    """For the CPU, neither is set."""

    #: The device on which the loader's thread makes the batches.
    made_on: str | None = None
    #: Where that thread cannot, the device to which torch copies them.
    copied_to: torch.device | None = None


def deliver_to(device: Device) -> Delivery:
    """Collective, unless the device is the CPU."""
    device = torch.device(device)
    if device.type == "cpu":
        return Delivery()
    if device.type == "cuda" and device.index is None:
        device = torch.device("cuda", torch.cuda.current_device())
    name = f"{device.type}:{device.index or 0}"
    why_not = _core.why_not_on_device(name)
    if not greatest(len(why_not)):
        return Delivery(made_on=name)
    why_not = why_not or "another rank cannot make them on its device"
    warnings.warn(f"batches are copied to {device} from the CPU, because {why_not}", stacklevel=3)
    return Delivery(copied_to=device)
