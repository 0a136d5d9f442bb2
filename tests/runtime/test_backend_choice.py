import pytest

from rlzoo.runtime import distributed


@pytest.mark.parametrize(("learners", "gpus", "uses_nccl"), [(1, 0, False), (2, 1, False), (2, 2, True), (1, 8, True)])
def test_nccl_is_used_only_if_each_learner_has_a_gpu_to_itself(learners, gpus, uses_nccl, monkeypatch):
    monkeypatch.setenv("LOCAL_WORLD_SIZE", str(learners))
    assert distributed.backend_for(gpus) == ("cpu:gloo,cuda:nccl" if uses_nccl else "gloo")
