"""Showing an environment as it is played."""

import os

import numpy as np

from rlzoo.errors import ConfigError

LONGEST_SIDE = 640  # pixels that a small picture is enlarged towards


class Window:
    """It opens with the first picture. Once the user has closed it, it shows and delays nothing more."""

    def __init__(self, steps_per_second: float | None) -> None:
        import pygame

        pygame.display.init()
        self.open = True
        self.steps_per_second = steps_per_second
        self._clock = pygame.time.Clock()
        if pygame.display.get_driver() in ("dummy", "offscreen") and "SDL_VIDEODRIVER" not in os.environ:
            self.close()
            raise ConfigError("A window needs a display, and there is none. `play` can write a GIF instead.")

    def show(self, picture: np.ndarray) -> None:
        import pygame

        if not self.open:
            return
        frame = pygame.surfarray.make_surface(picture.swapaxes(0, 1))
        frame = pygame.transform.scale_by(frame, max(1, LONGEST_SIDE // max(picture.shape)))
        screen = pygame.display.get_surface()
        if screen is None or screen.size != frame.size:
            screen = pygame.display.set_mode(frame.size)
        screen.blit(frame)
        pygame.display.flip()
        if any(event.type == pygame.QUIT for event in pygame.event.get()):
            self.close()
        self._clock.tick(self.steps_per_second or 0)

    def close(self) -> None:
        import pygame

        if self.open:
            pygame.display.quit()
        self.open = False
