# Later entries win. `kind` and `tuned` follow from the environment's spaces and the learner.
defaults:
  - _self_
  - preprocess: none
  - intrinsic: none
  - network: mlp
  - optimizer: adam
  - replay: none
  - backend: processes
  - kind: null
  - tuned: null
  - env: atlantis
  - curriculum: none
  - algo: vtrace
  - experiment: null

seed: 0 # of the weights, the environments, the actions and the batches
total_steps: 10_000_000 # a step is one action in one environment
max_seconds: null # a limit on this launch, counted from its first step
max_steps: null # a limit on this launch
warmup_steps: 0 # uniformly random steps that only fit the normalisers
num_envs: 16 # in all, whichever actors have them
unroll_length: 32 # steps of each environment in a cycle

method: null # what logs and reports call it; null names the learner, the bonus and the curriculum
run_dir: null # null makes a new folder under ./runs
resume: null # a run folder to continue; auto continues run_dir if it holds a run
init_from: null # a run folder or checkpoint whose weights start a new run
init_optimizer: false # take its optimiser's state too
trust: false # let a saved config import the module of its environment, or join its cluster

device: auto # auto, cpu, cuda
precision: auto # auto, bf16, fp32, fp64
threads: null # of a learner on the CPU; null chooses by the network and the cores
deterministic: false # deterministic kernels in a learner on a GPU; runs on the CPU are always reproducible
cuda_graphs: auto # on a GPU, launch each acting and learning step as one graph; auto does so for the built-in network
