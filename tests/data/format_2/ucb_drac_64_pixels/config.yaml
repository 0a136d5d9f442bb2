seed: 0
total_steps: 240
max_seconds: null
max_steps: null
warmup_steps: 0
num_envs: 4
unroll_length: 10
run_dir: /tmp/runs/ucb_drac_64_pixels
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
  name: ucb_drac
  gamma: 0.99
  lam: 0.9
  epochs: 3
  minibatches: 4
  reduction: mean
  normalize_advantage: true
  runtime_advantage: false
  value_loss: squared
  value_clip: null
  value_clip_schedule:
    shape: constant
    final: 0.0
    rate: 0.96
    span: null
    unit: steps
  value_weight: 1.0
  entropy_weight: 0.01
  critic_lr: null
  popart: false
  popart_decay: 0.99999
  refresh_values: true
  critic_on_replay: true
  constraint_weight: 0.0
  clip: 0.1
  clip_schedule:
    shape: constant
    final: 0.0
    rate: 0.96
    span: null
    unit: steps
  clip_value: false
  augmentations:
  - crop
  - random_conv
  - grayscale
  - flip
  - rotate
  - cutout
  - cutout_color
  - color_jitter
  augmentation_weight: 0.1
  credit: gain
  exploration: 0.1
  window: 10
env:
  name: gym
  kwargs: {}
  max_episode_steps: null
  reset_options: null
  info_keys: []
  id: Corner-v0
preprocess:
  normalize_reward:
    gamma: null
    clip: 10.0
    epsilon: 1.0e-08
intrinsic:
  name: none
network:
  name: actor_critic
  convs:
  - - 2
    - 8
    - 4
  - - 2
    - 4
    - 2
  - - 2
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
  - 4
  pixel_scale: 0.00392156862745098
  pixel_shift: 0.0
  embedding: null
  vector_layers:
  - 64
  predictor_summary: null
  joint_layers: []
  core: none
  core_size: 256
  critic_keys: []
  separate: false
  towers: []
  residual_towers: false
  activation: relu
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
  name: adam
  lr: 0.0005
  schedule:
    shape: linear
    final: 0.4
    rate: 0.96
    span: 400000
    unit: steps
  max_grad_norm: 1.0
  weight_decay: 0.0
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-05
replay:
  name: none
  batch_size: null
curriculum:
  name: none
backend:
  name: inline
  workers: null
  max_lag: 0
  overflow: block
  queue_size: 1
  device: auto
method: ucb_drac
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
