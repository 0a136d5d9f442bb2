"""The extra that the walker and the car need."""

from importlib.util import find_spec

from rlzoo.errors import missing_extra


def require_box2d(env: str) -> None:
    if not find_spec("Box2D"):
        raise missing_extra(f"env={env}", "box2d")
