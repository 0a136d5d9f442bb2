seed: 0
total_steps: 240
max_seconds: null
max_steps: null
warmup_steps: 0
num_envs: 1
unroll_length: 10
run_dir: /tmp/runs/a3c
resume: null
init_from: null
init_optimizer: false
trust: false
device: auto
precision: auto
threads: null
deterministic: false
cuda_graphs: false
algo:
  name: a2c
  gamma: 0.99
  lam: 1.0
  epochs: 1
  minibatches: 1
  reduction: mean
  normalize_advantage: false
  runtime_advantage: false
  value_loss: squared
  value_clip: null
  value_clip_schedule:
    shape: constant
    final: 0.0
    rate: 0.96
    span: null
    unit: steps
  value_weight: 0.5
  entropy_weight: 0.001
  critic_lr: null
  popart: false
  popart_decay: 0.99999
  refresh_values: true
  critic_on_replay: true
  constraint_weight: 0.0
env:
  name: cartpole
  max_episode_steps: 500
  kwargs:
    sutton_barto_reward: false
preprocess:
  normalize_obs:
    keys: null
    clip: 5.0
    epsilon: 1.0e-08
    pixel_epsilon: 1.0
  normalize_reward:
    gamma: null
    clip: 10.0
    epsilon: 1.0e-08
intrinsic:
  name: none
network:
  name: actor_critic
  convs:
  - - 32
    - 8
    - 4
  - - 64
    - 4
    - 2
  - - 64
    - 3
    - 1
  small_convs:
  - - 16
    - 3
    - 1
  - - 32
    - 3
    - 1
  padded_trunk: null
  image_layers:
  - 512
  pixel_scale: 0.00392156862745098
  pixel_shift: 0.0
  embedding: null
  vector_layers: []
  predictor_summary: null
  joint_layers: []
  core: none
  core_size: 256
  critic_keys: []
  separate: false
  towers:
  - 4
  residual_towers: false
  activation: tanh
  image_layer_activation: null
  tower_activation: null
  init: orthogonal
  conv_init: null
  policy_gain: 0.01
  value_gain: 1.0
  action_mask: null
  continuous: gaussian
  log_std: 0.0
  predict_std: false
  nonnegative_entropy: false
optimizer:
  name: rmsprop_tf
  lr: 0.0007
  schedule:
    shape: linear
    final: 0.02
    rate: 0.96
    span: 200000
    unit: steps
  max_grad_norm: 1.0
  weight_decay: 0.0
  alpha: 0.99
  eps: 1.0e-05
replay:
  name: none
  batch_size: null
curriculum:
  name: none
backend:
  name: hogwild
  workers: 1
  max_lag: 0
  overflow: block
  queue_size: 1
  device: auto
  timeout: 60.0
  restarts: 10
  independent: false
method: a3c
log:
  every_seconds: 5.0
  every_steps: null
  every_cycles: null
  every_updates: null
  window: 100
  console: false
  omit: []
  pictures:
    every_seconds: null
    every_steps: 1000000
    every_cycles: null
    every_updates: null
    count: 8
  tables:
    every_seconds: null
    every_steps: null
    every_cycles: null
    every_updates: null
  histograms:
    every_seconds: null
    every_steps: null
    every_cycles: null
    every_updates: null
  dumps:
    every_seconds: null
    every_steps: null
    every_cycles: null
    every_updates: null
  plots:
    every_seconds: null
    every_steps: null
    every_cycles: null
    every_updates: null
    points: 25
  actors:
    every_seconds: null
    every_steps: null
    every_cycles: null
    every_updates: null
  memory:
    every_seconds: null
    every_steps: null
    every_cycles: null
    every_updates: null
    sites: 0
  watch:
    training: false
    tests: false
    steps_per_second: null
  records:
    episodes: none
    probability: 0.002
    table: true
    info: true
    images: false
    gif: true
    zip_gif: false
    seconds_per_frame: 0.1
    render: false
    keep: 100
    max_steps: 5000
    max_megabytes: 1000.0
checkpoint:
  every_seconds: 300.0
  every_steps: null
  every_cycles: null
  every_updates: null
  keep: 1
  archive:
    every_seconds: null
    every_steps: null
    every_cycles: null
    every_updates: null
  background: false
test:
  every_seconds: null
  every_steps: null
  every_cycles: null
  every_updates: null
  episodes: 10
  num_envs: 16
  greedy: false
  max_episode_steps: 100000
  levels: null
  verbose: false
  env: {}
