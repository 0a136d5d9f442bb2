"""The choice between the native vector environment and single emulators."""

from ale_py import ALEInterface, LoggerMode

from rlzoo.environment import Envs, EnvSource
from rlzoo.envs.atari.config import AtariConfig, AtariFrames
from rlzoo.envs.atari.emulators import Emulators
from rlzoo.envs.atari.native import NativeAtari
from rlzoo.registry import register


@register("env", "atari")
class Atari(EnvSource):
    Config = AtariConfig
    config: AtariConfig

    def __init__(self, config: AtariConfig, frames: AtariFrames | None = None) -> None:
        super().__init__(config)
        self.frames = frames or AtariFrames()

    def __call__(self, num_envs: int, *, threads: int = 1, render: bool = False) -> Envs:
        ALEInterface.setLoggerMode(LoggerMode.Error)
        config = self.config
        frames = self.frames
        other_variant = config.mode is not None or config.difficulty is not None
        other_frames = frames.ram or frames.number_frames or frames.convention != "ale"
        if render or other_variant or other_frames or config.info_keys:
            return Emulators(config, frames, num_envs)
        return NativeAtari(config, frames, num_envs, threads)
