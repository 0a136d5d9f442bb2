"""Distributions over actions.

An action is D independent components, [..., D], and a distribution is a plain tensor with two axes of its own. Sampling
takes its noise as an argument, so that random streams can belong to environments.
"""

from rlzoo.networks.actions.base import Actions
from rlzoo.networks.actions.choosing import actions_for
from rlzoo.networks.actions.composite import Composite
from rlzoo.networks.actions.continuous import Beta, Gaussian
from rlzoo.networks.actions.discrete import Bernoulli, Categorical

__all__ = ["Actions", "Bernoulli", "Beta", "Categorical", "Composite", "Gaussian", "actions_for"]
