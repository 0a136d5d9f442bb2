"""The command line."""

import argparse
import logging
import os
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import rlzoo
from rlzoo.config.foreign_names import counterpart
from rlzoo.errors import ConfigError, RlzooError, RunError, unknown
from rlzoo.runtime import process

USAGE = """\
python -m rlzoo [OVERRIDE ...]               train, e.g. algo=ppo env=Acrobot-v1 seed=1 total_steps=1e6
       python -m rlzoo -m OVERRIDE ...              sweep, e.g. algo=ppo,a2c env=pong seed=1,2,3
       python -m rlzoo resume=RUN_DIR [OVERRIDE ...]                 continue a run
       python -m rlzoo --config RUN_DIR/config.yaml [OVERRIDE ...]   start a new run with the same settings
       python -m rlzoo init_from=RUN_DIR [init_partial=true] ...     start a new run from its weights
       python -m rlzoo evaluate RUN_DIR|SWEEP_DIR [episodes=100] [greedy=true] [checkpoint=best|STEP]
                                [output=FILE.csv|.json] [trust=true] [env=ID] [env.KEY=VALUE]
       python -m rlzoo play RUN_DIR [output=FILE.gif|.mp4] [window=true] [levels=NAME]
       python -m rlzoo export RUN_DIR [output=FILE.pt2|.onnx] [checkpoint=best|STEP]
       python -m rlzoo report DIR ... [output=DIR] [metric=NAME] [step=N] [window=N] [by=[KEY,...]] [ignore=[KEY,...]]
       python -m rlzoo plot DIR ... [output=FILE.png] [points=25] [metrics=[NAME,...]]
       python -m rlzoo list [GROUP ...]             the options of each config group"""

COMMANDS = ("evaluate", "play", "export", "report", "plot", "list")


def main(argv: Sequence[str] | None = None) -> int:
    parser = argparse.ArgumentParser("rlzoo", USAGE, rlzoo.__doc__)
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.add_argument("-m", "--multirun", action="store_true", help="run a job for each combination of values")
    parser.add_argument("-c", "--cfg", nargs="?", const="job", metavar="job", help="print the whole config and exit")
    parser.add_argument("-cd", "--config-dir", action="append", default=[], metavar="DIR", help="add your own options")
    parser.add_argument("--config", action="append", metavar="FILE", help="take the settings of a run's config.yaml")
    args, other_flags = parser.parse_known_intermixed_args(argv)
    if other_flags:
        parser.error(_not_a_flag(other_flags[0]))
    if args.cfg not in (None, "job"):  # an override that followed the flag
        args.words.insert(0, args.cfg)
    process.tune()
    process.print_any_text()
    try:
        _check_flags(args)
        with _importing_from_here(args.words, has_saved_config=bool(args.config)):
            _dispatch(args)
    except RlzooError as error:
        print(f"Error: {error}", file=sys.stderr)
        return 2 if isinstance(error, ConfigError) else 1
    except KeyboardInterrupt:
        return 130
    return 0


def _not_a_flag(flag: str) -> str:
    """Return what to say of a flag such as `--learning-rate`, which other libraries' scripts take."""
    name = flag.lstrip("-").partition("=")[0].replace("-", "_")
    if name in ("config_name", "config_path", "experimental_rerun"):  # Hydra's own
        return f"{flag} is not a flag. A run's config.yaml goes after --config, and your options after --config-dir."
    key, difference = counterpart(name) or (name, "")
    return f"{flag} is not a flag. Settings are written as {key}=VALUE. {difference}".strip()


def _check_flags(args: argparse.Namespace) -> None:
    command = args.words[0] if args.words else ""
    if command in COMMANDS and (args.multirun or args.cfg):
        raise ConfigError(f"{'-m' if args.multirun else '--cfg'} is for training, and has no effect on {command}.")
    if command in COMMANDS and args.config:
        raise ConfigError(f"--config is for training, and has no effect on {command}.")
    if args.config and len(args.config) > 1:
        raise ConfigError("--config takes one file, which holds all of a run's settings.")
    if command in ("report", "plot") and args.config_dir:
        raise ConfigError(f"--config-dir has no effect on {command}, which reads each run's saved settings.")
    if args.multirun and args.cfg:
        raise ConfigError("--cfg prints the config of one run. Leave out -m, and give each key one value.")


@contextmanager
def _importing_from_here(words: list[str], *, has_saved_config: bool) -> Iterator[None]:
    """Let the `rlzoo` script find an environment or a wrapper in the working directory, as `python -m rlzoo` does."""
    # That directory may be someone else's run, from which nothing is imported unless the user asks.
    opens_a_run = has_saved_config or any(word in COMMANDS or re.match(r"\+*resume=(?!auto$)", word) for word in words)
    asking = re.compile(r"\+*(trust=true$|encoder=|(test\.)?env(\.id|\.wrappers)?=)", re.IGNORECASE)
    user_asks = any(asking.match(word) for word in words)
    if sys.flags.safe_path or (opens_a_run and not user_asks):
        yield
        return
    here = str(Path.cwd())
    sys.path.append(here)
    try:
        yield
    finally:
        sys.path.remove(here)


# Each command imports what it needs, so that `--help`, `list` and a mistyped option do not wait for torch.


def _dispatch(args: argparse.Namespace) -> None:
    command, *rest = args.words or [""]
    config_file = args.config[0] if args.config else None
    if command == "list":
        _list(rest, args.config_dir)
    elif command in ("report", "plot"):
        _summarise(command, rest)
    elif command in ("evaluate", "play", "export"):
        _use_saved_run(command, rest, args.config_dir)
    elif command and "=" not in command and not command.startswith("~"):
        raise ConfigError(f"{unknown('command', command, COMMANDS)} Training needs no command, only overrides.")
    elif args.multirun:
        from rlzoo.sweeps.multirun import sweep

        sweep(args.words, args.config_dir, config_file)
    else:
        _train(args.words, args.config_dir, config_file, only_print=bool(args.cfg))


def _train(overrides: list[str], config_dirs: list[str], config_file: str | None, *, only_print: bool) -> None:
    from omegaconf import OmegaConf

    from rlzoo.config.catalog import Catalog
    from rlzoo.config.overrides import Overrides

    Catalog(config_dirs).checked_choices(Overrides.parse(overrides))  # before composing, which imports torch
    config = rlzoo.compose(*overrides, config_dirs=config_dirs, config=config_file)
    if only_print:
        _show(OmegaConf.to_yaml(config, resolve=True))
    else:
        rlzoo.train(config)


def _use_saved_run(command: str, words: list[str], config_dirs: list[str]) -> None:
    from rlzoo.config.overrides import GROUPS

    if not words:
        raise ConfigError(f"{command} needs a run's folder: python -m rlzoo {command} RUN_DIR")
    run, *lines = words
    # Some words override the run's config. The others are the command's own options.
    config_key = re.compile(rf"[+~]*({'|'.join(GROUPS)}|device|precision)\b")
    overrides = [line for line in lines if config_key.match(line)]
    options = {key: value for key, value in _options(lines).items() if not config_key.match(key)}
    if "config_dirs" in options or "run" in options:
        raise ConfigError(f"Name folders as in: python -m rlzoo {command} RUN_DIR --config-dir DIR")
    logging.basicConfig(format="%(message)s", stream=sys.stdout)
    logging.getLogger("rlzoo").setLevel(logging.INFO)
    if command == "evaluate":
        result = rlzoo.evaluate(run, *overrides, config_dirs=config_dirs, **options)
        print(result)
        if failures := getattr(result, "failures", None):
            raise RunError(f"{len(failures)} of the runs could not be evaluated.")
    elif command == "export":
        print(f"Wrote {rlzoo.export(run, *overrides, config_dirs=config_dirs, **options)}")
    elif path := rlzoo.play(run, *overrides, config_dirs=config_dirs, **options):
        print(f"Wrote {path}")


def _summarise(command: str, words: list[str]) -> None:
    # A sweep may name its jobs' folders after their overrides.
    dirs = [word for word in words if not re.match(r"\w+=", word) or Path(word).is_dir()]
    if not dirs:
        raise ConfigError(f"{command} needs a folder of runs: python -m rlzoo {command} DIR ...")
    options = _options([word for word in words if word not in dirs])
    if command == "plot":
        print(f"Wrote {rlzoo.plot(*dirs, **options)}")
    else:
        page = rlzoo.report(*dirs, **options)
        print(f"Wrote {page} and {page.with_suffix('.csv')}")


def _options(lines: list[str]) -> dict[str, Any]:
    """Return words such as `episodes=5` as keyword arguments."""
    from rlzoo.config.overrides import parse_line, with_path_quoted

    options = {}
    for line in lines:
        override = parse_line(with_path_quoted(line))
        if override.is_sweep_override():
            raise ConfigError(f"{line} has several values. Write a list as {override.key_or_group}=[a,b].")
        options[override.key_or_group] = override.value()
    return options


def _list(groups: list[str], config_dirs: list[str]) -> None:
    from rlzoo.config.catalog import Catalog
    from rlzoo.config.overrides import GROUPS
    from rlzoo.envs.games import atari_games

    catalog = Catalog(config_dirs)
    for group in groups or GROUPS:
        if group not in GROUPS:
            raise unknown("group", group, GROUPS)
        games = dict.fromkeys(atari_games() if group == "env" else (), "An Atari game.")
        for name, description in (catalog.describe(group) | games).items():
            choice = f"{group}={name}"
            _show(f"{choice:32} {description}\n")


def _show(text: str) -> None:
    """Print for a reader that may stop early, as `head` does."""
    try:
        print(text, end="", flush=True)
    except BrokenPipeError:
        os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())  # or Python's last flush would fail too


if __name__ == "__main__":
    sys.exit(main())
