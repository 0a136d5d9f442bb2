"""What the peers that are written in JAX share."""

import jax
from stopwatch import Stopwatch


def stopwatch_without_compiling(seconds: float) -> Stopwatch:
    """Return one that starts again whenever JAX compiles, which it also does after the first update."""
    watch = Stopwatch(seconds)

    def listen(event: str, _seconds: float, **_details: object) -> None:
        if event == "/jax/core/compile/backend_compile_duration":
            watch.restart()

    jax.monitoring.register_event_duration_secs_listener(listen)
    return watch
