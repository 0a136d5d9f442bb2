# Later entries win. `kind` and `tuned` follow from the environment's spaces and the learner.
defaults:
  - _self_
  - preprocess: none
  - intrinsic: none
  - network: mlp
  - optimizer: adam
  - replay: none
  - backend: processes
  - tracker: none
  - kind: null
  - tuned: null
  - env: atlantis
  - curriculum: none
  - algo: vtrace
  - experiment: null

seed: 0 # seeds the weights, the environments, the actions and the batches
total_steps: 10_000_000 # how many steps the run takes in all; a step is one action in one environment
max_seconds: null # stop this launch so many seconds after its first step; the run can be resumed
max_steps: null # stop this launch after so many steps; the run can be resumed
stop_at_return: null # finish once a periodic test scores this or, without tests, the last log.window episodes do
warmup_steps: 0 # how many uniformly random steps are played first, only to fit the normalisers
num_envs: 16 # how many environments are played at once, over all actors
unroll_length: 32 # how many steps each environment takes in a cycle
encoder: null # MODULE:NAME of a function from the observation space to your own encoder; null is the built-in one

method: null # the method's name in logs and reports; null names the learner, the bonus and the curriculum
run_dir: null # the folder that holds the run; null makes a new one under ./runs
resume: null # a run folder to continue; auto continues run_dir if it holds a run
init_from: null # a run folder or checkpoint whose weights start a new run
init_optimizer: false # also take the optimiser's state from init_from
init_partial: false # take from init_from just the layers that fit, and list the rest
trust: false # let a saved config run the code that it names, or contact its servers

device: auto # where the learner computes: cpu, cuda or cuda:N. auto takes a GPU if there is one
precision: auto # the number format that the network computes in; auto chooses by the device and the network
threads: null # how many threads a learner on the CPU uses; null chooses by the network and the cores
deterministic: false # use deterministic kernels in a learner on a GPU; runs on the CPU are always reproducible
compile: auto # on a CPU, compile the steps with Inductor; auto does so where the run is long enough to gain
cuda_graphs: false # on a GPU, launch each acting and learning step as one graph; auto does so for the built-in network
