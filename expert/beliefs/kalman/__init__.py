"""Linear Gaussian state-space models. Read `building`, `belief`, `state_space`, then `kernels`."""

from expert.beliefs.kalman.building import build

__all__ = ["build"]
