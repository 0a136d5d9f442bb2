"""The extra that the walker and the car need."""

from importlib.util import find_spec

from rlzoo.errors import ConfigError


def require_box2d(env: str) -> None:
    if not find_spec("Box2D"):
        raise ConfigError(f"env={env} needs the box2d extra. In rlzoo's clone: pip install -e '.[box2d]'")
