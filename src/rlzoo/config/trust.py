"""Keeping a saved config from importing a module, which would run that module's code."""

import sys
from typing import Any

from rlzoo import schema
from rlzoo.config.run import RunConfig
from rlzoo.envs.gym_ids import split_id
from rlzoo.errors import ConfigError


@schema.settings
class _Id:
    id: str


def named_modules(config: RunConfig) -> set[str]:
    """Return the modules that making the config's environments would import. Reopening its run then needs `trust`."""
    ids = [env["id"] for env in (config.env, config.test.env) if isinstance(env.get("id"), str | bytes | bytearray)]
    # Read each as the environment's settings will, which also take bytes for text.
    return {split_id(schema.parse(_Id, {"id": name}, "env.").id)[0] for name in ids} - {""}


def check_trusted(saved: dict[str, Any], wanted: dict[str, Any]) -> None:
    """Refuse a module that comes from the saved config, and not from the user's overrides."""
    if wanted["trust"]:
        return
    saved_modules = named_modules(schema.parse(RunConfig, saved))
    wanted_modules = named_modules(schema.parse(RunConfig, wanted))
    if modules := sorted((saved_modules & wanted_modules) - sys.modules.keys()):
        raise ConfigError(
            f"This run's config would import the module '{modules[0]}', which runs its code. "
            "Add trust=true if you trust it. In Python, you can also import it first."
        )
