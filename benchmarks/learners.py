"""What ACKTR, UCB-DrAC and mixreg cost on Pong, each in turn with the learner that it adds to."""

import statistics

from scaling import rate

ACKTRS_SHAPE = ["num_envs=32", "network.convs=[[32,8,4],[64,4,2],[32,3,1]]", "network.image_layers=[256]"]
PAIRS = {
    "ACKTR, against A2C": (["algo=acktr"], ["algo=a2c", *ACKTRS_SHAPE]),
    "UCB-DrAC with crops, against PPO": (["algo=ucb_drac", "algo.augmentations=[crop]"], ["algo=ppo"]),
    "UCB-DrAC with random convolutions": (["algo=ucb_drac", "algo.augmentations=[random_conv]"], ["algo=ppo"]),
    "mixreg, against PPO": (["algo=mixreg"], ["algo=ppo"]),
}

if __name__ == "__main__":
    print("| Work | Steps/s | Its base | Ratio |\n|---|---|---|---|")
    for title, pair in PAIRS.items():
        own, base = map(statistics.fmean, zip(*(map(rate, pair) for _ in range(2)), strict=True))
        print(f"| {title} | {own:,.0f} | {base:,.0f} | {own / base:.2f} |", flush=True)
