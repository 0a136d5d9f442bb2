seed: 0
total_steps: 240
max_seconds: null
max_steps: null
warmup_steps: 0
num_envs: 4
unroll_length: 10
run_dir: /tmp/runs/accel_maze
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
  name: ppo
  gamma: 0.995
  lam: 0.95
  epochs: 2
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
  value_weight: 0.5
  entropy_weight: 0.003
  critic_lr: null
  popart: false
  popart_decay: 0.99999
  refresh_values: true
  critic_on_replay: true
  constraint_weight: 0.0
  clip: 0.2
  clip_schedule:
    shape: constant
    final: 0.0
    rate: 0.96
    span: null
    unit: steps
  clip_value: false
env:
  name: maze
  size: 15
  walls: 60
  variable_walls: true
  goal_first: false
  goal_noise: 0.0
  edits:
  - wall
  - wall
  - wall
  - floor
  - goal
  mazes: []
  max_episode_steps: null
  occlusion: null
  full_grid: false
preprocess: {}
intrinsic:
  name: none
network:
  name: actor_critic
  convs:
  - - 8
    - 2
    - 2
  - - 16
    - 3
    - 1
  small_convs:
  - - 2
    - 3
    - 1
  padded_trunk: null
  image_layers: []
  pixel_scale: 0.1
  pixel_shift: 0.0
  embedding: 5
  vector_layers: []
  predictor_summary: null
  joint_layers: []
  core: lstm
  core_size: 4
  critic_keys: []
  separate: false
  towers:
  - 4
  residual_towers: false
  activation: relu
  image_layer_activation: null
  tower_activation: tanh
  init: orthogonal
  conv_init: glorot
  policy_gain: 0.01
  value_gain: 1.0
  action_mask: null
  continuous: gaussian
  log_std: 0.0
  predict_std: false
  nonnegative_entropy: false
optimizer:
  name: adam
  lr: 0.003
  schedule:
    shape: linear
    final: 0.1
    rate: 0.96
    span: 20000000
    unit: steps
  max_grad_norm: 0.5
  weight_decay: 0.0
  betas:
  - 0.9
  - 0.999
  eps: 1.0e-05
replay:
  name: none
  batch_size: null
curriculum:
  name: dual
  lookahead: 16
  log_action_complexity: false
  generator: simple
  teacher:
    algo: {}
    optimizer: {}
    network: {}
    normalize_reward: false
    clip_reward: null
  alp_gmm:
    fit_every: 250
    most_components: 20
    random_share: 0.2
  antagonist: null
  regret: paired
  cloning: null
  buffer:
    score: grounded_signed_value_loss
    dense_rewards: false
    alt_gamma: 0.99
    window: 10
    replay_prob: 0.8
    schedule: proportionate
    min_fill: 0.1
    transform: rank
    temperature: 1.0
    eps: 0.05
    staleness: 0.3
    staleness_transform: power
    staleness_temperature: 1.0
    alpha: 1.0
    capacity: 8
    victim: replay_support
    scored_by: each
    reject_unsolvable: true
  robust: true
  editor:
    edits: 40
    prob: 1.0
    parents: batch
    error_cap: 1.0
backend:
  name: inline
  workers: null
  max_lag: 0
  overflow: block
  queue_size: 1
  device: auto
method: ppo+accel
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
    every_steps: null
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
