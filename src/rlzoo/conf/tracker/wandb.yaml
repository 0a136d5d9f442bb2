# Also send the config, metrics, pictures and videos to Weights & Biases.
name: wandb
