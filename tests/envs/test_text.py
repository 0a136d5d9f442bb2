import hashlib

import gymnasium
import numpy as np
import pytest
from gymnasium import spaces

import rlzoo
from rlzoo.spaces import encode_text

from helpers import toy
from learning import score_on_reaching


def test_a_word_is_the_bits_of_its_hash_in_its_own_place():
    """Saved policies depend on these very numbers."""
    digest = int.from_bytes(hashlib.blake2b(b"0 door", digest_size=4).digest())
    places = encode_text("red door").reshape(16, 32)
    assert places[1].tolist() == [1 if bit == "1" else -1 for bit in f"{digest:032b}"]
    assert not places[2:].any()


def test_every_word_of_a_long_text_counts_and_so_does_their_order():
    words = [f"word{number}" for number in range(40)]
    changed = [[*words[:index], "other", *words[index + 1 :]] for index in range(40)]
    swapped = [words[16], *words[1:16], words[0], *words[17:]]
    texts = [" ".join(text) for text in (words, swapped, *changed, [])]
    assert len(np.unique(encode_text(texts), axis=0)) == len(texts)


@pytest.mark.learning
def test_a_cue_that_is_only_in_the_order_of_words_is_learnt():
    assert score_on_reaching(0.9, "algo=ppo", *toy("Cue", obs="text"), "total_steps=16_000") >= 0.9


def test_minigrid_trains_as_it_is_and_its_agent_reads_raw_missions():
    pytest.importorskip("minigrid")
    name = "minigrid:MiniGrid-GoToDoor-5x5-v0"
    brief = ["backend=inline", "num_envs=4", "unroll_length=8", "warmup_steps=32", "total_steps=64"]
    agent = rlzoo.load(rlzoo.train("algo=ppo", "env=gym", f"env.id={name}", *brief))
    obs, _ = gymnasium.make(name).reset(seed=0)
    missions = ["go to the red door", "go to the blue door"]
    batch = {"image": np.stack([obs["image"]] * 2), "direction": [obs["direction"]] * 2}
    values = agent.value(batch | {"mission": missions})
    assert values[0] != values[1]
    assert values.tolist() == agent.value(batch | {"mission": encode_text(missions)}).tolist()


class Errand(gymnasium.Env):
    """Pays for the side on which the image shows the shade that the mission names. Neither says anything alone."""

    observation_space = spaces.Dict(image=spaces.Box(0, 255, (5, 5, 3), np.uint8), mission=spaces.Text(20))

    def __init__(self, continuous=False):
        self.action_space = spaces.Box(0, 1, ()) if continuous else spaces.Discrete(2)

    def reset(self, *, seed=None, options=None):
        super().reset(seed=seed)
        dark_side, wants_light = self.np_random.integers(2, size=2)
        self.side = dark_side ^ wants_light
        image = np.full((5, 5, 3), 5, np.uint8)
        image[:, 4 * dark_side] = 1
        self.obs = {"image": image, "mission": f"go to the {['dark', 'light'][wants_light]} side"}
        return self.obs, {}

    def step(self, action):
        return self.obs, float((action > 0.5) == self.side), True, False, {}


@pytest.mark.learning
@pytest.mark.parametrize("continuous", [False, True])
def test_the_defaults_learn_what_a_mission_says_about_an_image(continuous):
    rlzoo.register("env", "errand")(Errand)
    command = ["algo=ppo", "env=errand", f"env.kwargs.continuous={continuous}", "backend=inline", "total_steps=24_000"]
    assert score_on_reaching(0.9, *command) >= 0.9
