"""Weights & Biases."""

import logging
import os
import secrets
import shlex
from dataclasses import field
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any

import numpy as np
from pydantic import Field

from rlzoo import schema
from rlzoo.monitoring.logger import Row
from rlzoo.monitoring.trackers.continuing import Continuing, ContinuingConfig, Name, require
from rlzoo.registry import register

log = logging.getLogger(__name__)

Slug = Annotated[Name, Field(pattern=r"^[^/\\#?%:]+$")]
Tag = Annotated[str, Field(min_length=1, max_length=64)]

# Left to itself, the client also sends code, the git state, the command line, the console and the machine's details.
SEND_NOTHING_ELSE = {
    "save_code": False,
    "disable_code": True,
    "disable_git": True,
    "label_disable": True,
    "sagemaker_disable": True,
    "console": "off",
    "host": "",
    "x_disable_meta": True,
    "x_disable_stats": True,
    "x_disable_machine_info": True,
    "x_save_requirements": False,
}

# The trackers that use a client process which one of them started. The last to finish ends it.
# There are several if a sweep's next job begins while the last one's tracker still waits for its server.
_sharing: set["Wandb"] = set()


@schema.settings
class WandbConfig(ContinuingConfig):
    project: Slug | None = None  # the project; null for WANDB_PROJECT, or else rlzoo
    entity: Slug | None = None  # the team that owns the project; null for WANDB_ENTITY, or else your default one
    group: Name | None = None  # a name shared by runs that W&B should show together
    tags: list[Tag] = field(default_factory=list)  # labels for the run
    offline: bool = False  # only write to the run's folder, for `wandb sync` to upload later


@register("tracker", "wandb")
class Wandb(Continuing):
    Config = WandbConfig
    config: WandbConfig

    def __init__(self, config: WandbConfig) -> None:
        super().__init__(config)
        require("wandb", "wandb")
        os.environ.setdefault("WANDB_ERROR_REPORTING", "false")
        self.wandb = import_module("wandb")
        self.run: Any = None

    @classmethod
    def destination(cls, config: WandbConfig) -> str | None:
        """The server is always the user's own choice, but a team on it may be a stranger's."""
        return config.entity

    def place(self) -> str:
        own = self._session().settings
        is_disabled = own.mode == "disabled"  # then nothing is kept, and so nothing may count as sent
        return f"wandb {own.base_url} {self.config.entity or own.entity} {self._project()} {is_disabled}"

    def start(self, run_id: str | None, settings: dict[str, Any]) -> str:
        try:
            self.run = self._init(run_id or secrets.token_hex(8), settings)
        finally:
            # The client always makes this link, which would lead out of the run's folder once that has moved.
            for link in self.folder.glob("wandb/*/logs/debug-core.log"):
                link.unlink()
        # W&B's own step counts calls of `log`, and refuses a second call for a step, as a test or a video makes.
        self.run.define_metric("*", step_metric="step")
        if self.run.offline:
            folder = shlex.quote(str(self.folder / "wandb"))
            log.info("W&B is offline. Upload the run with: wandb sync %s/offline-run-*", folder)
        elif not self.run.disabled:
            log.info("W&B shows the run at %s", self.run.url)
        return self.run.id

    def last_step_received(self) -> int | None:
        """The client uploads in the background, some seconds after `log` has returned."""
        return self.run.summary.get("step", -1) if self.run.resumed else None

    def send_rows(self, rows: list[Row]) -> None:
        for row in rows:
            self.run.log(row)

    def send_picture(self, name: str, picture: np.ndarray, step: int) -> None:
        self.run.log({"step": step, name: self.wandb.Image(picture)})

    def send_video(self, path: Path, step: int) -> None:
        self.run.log({"step": step, "video": self.wandb.Video(str(path), format="mp4")})

    def finish(self, summary: dict[str, Any] | None) -> None:
        try:
            if self.run:
                self.run.summary.update({f"summary/{name}": value for name, value in (summary or {}).items()})
                self.run.finish(exit_code=0 if summary else 1)
        finally:
            is_last = _sharing == {self}
            _sharing.discard(self)
            if is_last and self.wandb.run is None:  # a run of the user's own would still need the process
                self.wandb.teardown()

    def _init(self, run_id: str, settings: dict[str, Any]) -> Any:
        config = self.config
        return self.wandb.init(
            id=run_id,
            resume="allow",
            reinit="create_new",  # which leaves the global wandb.run alone
            mode=self._mode(),
            dir=self.folder,
            project=self._project(),
            entity=config.entity,
            group=config.group,
            tags=config.tags or None,
            name=config.run_name or self._session().settings.run_name or self.run_name,
            config=settings,
            settings=self.wandb.Settings(
                **SEND_NOTHING_ELSE,
                silent=True,  # its messages would break into the run's panel
                symlink=False,  # a run's folder with links to folders resumes only with trust=true
                finish_timeout=self.timeout_seconds,  # or Python would wait for a lost server on exit
                finish_timeout_raises=True,
                x_transaction_log_flush_interval=0.1,  # seconds. A kill loses what an offline run has not written.
            ),
        )

    def _session(self) -> Any:
        """Return the client's session, which has read the user's settings. The first call starts its process."""
        has_started = "WANDB_SERVICE" in os.environ
        if _sharing or not has_started:
            _sharing.add(self)
        if has_started or "WANDB_CACHE_DIR" in os.environ:
            return self.wandb.setup()
        os.environ["WANDB_CACHE_DIR"] = str(self.folder)  # the only way to say where that process keeps its log
        try:
            return self.wandb.setup()
        finally:
            del os.environ["WANDB_CACHE_DIR"]

    def _project(self) -> str:
        return self.config.project or self._session().settings.project or "rlzoo"

    def _mode(self) -> str:
        mode = self._session().settings.mode
        if self.config.offline and mode != "disabled":
            return "offline"
        # `init` would ask for a key, and nobody could answer this thread. A run of the user's own has settled it.
        if mode == "online" and self.wandb.run is None and not self.wandb.login(prompt=False, verify=False):
            log.warning("W&B has no API key, so this launch is kept offline. Run `wandb login`, or set WANDB_API_KEY.")
            return "offline"
        return mode
