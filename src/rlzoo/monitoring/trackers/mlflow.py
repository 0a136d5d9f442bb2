"""MLflow."""

import logging
import os
import re
import shlex
import time
from dataclasses import field
from importlib import import_module
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import urlsplit

import numpy as np
from pydantic import Field

from rlzoo import schema
from rlzoo.errors import ConfigError, RunError
from rlzoo.monitoring.logger import Row
from rlzoo.monitoring.trackers.continuing import Continuing, ContinuingConfig, Name, digest, require
from rlzoo.monitoring.trackers.redaction import redacted_text
from rlzoo.registry import register
from rlzoo.runs.provenance import flattened

log = logging.getLogger(__name__)

LONGEST_KEY = 240  # MLflow takes 250 characters, and a changed setting gets a prefix
LONGEST_VALUE = 6000
STATUSES = {"finished": "FINISHED", "stopped": "KILLED"}


@schema.settings
class MlflowConfig(ContinuingConfig):
    # A server or database, such as sqlite:///mlflow.db; null for MLFLOW_TRACKING_URI, or else one in the run's folder
    uri: Annotated[str, Field(min_length=1)] | None = None
    experiment: Name | None = None  # the experiment; null for MLFLOW_EXPERIMENT_NAME, or else rlzoo
    tags: dict[str, str] = field(default_factory=dict)  # labels for the run, by name

    def __post_init__(self) -> None:
        if self.uri and urlsplit(self.uri).password:
            raise ValueError("uri holds a password, which would be saved with the run. Set MLFLOW_TRACKING_URI instead")
        for name in self.tags:
            if name != _key(name):
                raise ValueError(f"MLflow cannot take a tag called {name!r}. Try {_key(name)!r}")


@register("tracker", "mlflow")
class Mlflow(Continuing):
    Config = MlflowConfig
    config: MlflowConfig

    def __init__(self, config: MlflowConfig) -> None:
        super().__init__(config)
        require("mlflow", "mlflow", "sqlalchemy", "alembic")
        os.environ.setdefault("MLFLOW_DISABLE_TELEMETRY", "true")  # which is read on import
        self.mlflow = import_module("mlflow")
        self.experiment = config.experiment or os.environ.get("MLFLOW_EXPERIMENT_NAME") or "rlzoo"
        self.chosen_uri = config.uri or (self.mlflow.get_tracking_uri() if self.mlflow.is_tracking_uri_set() else None)
        if self.chosen_uri:
            _check_store(self.chosen_uri)
        self.uri = ""
        self.run_id: str | None = None

    @classmethod
    def destination(cls, config: MlflowConfig) -> str | None:
        return config.uri

    def place(self) -> str:
        return f"mlflow {redacted_text(self.chosen_uri or str(self.folder))} {self.experiment}"

    def start(self, run_id: str | None, settings: dict[str, Any]) -> str:
        # A store holds absolute paths, so a folder that has moved begins another.
        own_store = self.folder / f"mlflow-{digest(str(self.folder))}.db"
        self.uri = self.chosen_uri or _sqlite_uri(own_store)
        self.client = self.mlflow.MlflowClient(self.uri)

        run = self._find_run(run_id) or self.client.create_run(self._experiment_id(), run_name=self.run_name)
        if not self.chosen_uri and not _is_inside(run.info.artifact_uri, self.folder):
            raise RunError(f"{own_store} keeps its files outside the run's folder. Delete it to begin another")
        self.run_id = run.info.run_id
        self.client.update_run(self.run_id, status="RUNNING", name=self.config.run_name)
        self._send_settings(settings, run.data)

        if self.uri.startswith("sqlite"):
            log.info("See the run with: mlflow ui --backend-store-uri %s", shlex.quote(self.uri))
        else:
            log.info("MLflow keeps the run as %s in %s", self.run_id, redacted_text(self.uri))
        return run.info.run_id

    def send_rows(self, rows: list[Row]) -> None:
        now = round(time.time() * 1000)
        metrics = [
            self.mlflow.entities.Metric(_key(name), float(value), now, row["step"])
            for row in rows
            for name, value in row.items()
            if name != "step"
        ]
        self.client.log_batch(self.run_id, metrics=metrics, synchronous=True)

    def send_picture(self, name: str, picture: np.ndarray, step: int) -> None:
        self.client.log_image(self.run_id, picture, key=_key(name), step=step, synchronous=True)

    def send_video(self, path: Path, step: int) -> None:
        self.client.log_artifact(self.run_id, str(path), "videos")

    def finish(self, summary: dict[str, Any] | None) -> None:
        try:
            if self.run_id:
                self._send_tags({f"summary.{name}": str(value) for name, value in (summary or {}).items()})
                self.client.set_terminated(self.run_id, STATUSES.get((summary or {}).get("status", ""), "FAILED"))
        finally:
            _release_database(self.uri)

    def _find_run(self, run_id: str | None) -> Any:
        """Return None if there is no such run, or it has been deleted."""
        if not run_id:
            return None
        try:
            run = self.client.get_run(run_id)
        except self.mlflow.MlflowException as error:
            if error.error_code != "RESOURCE_DOES_NOT_EXIST":
                raise
            return None
        return run if run.info.lifecycle_stage == "active" else None

    def _experiment_id(self) -> str:
        if not self.client.get_experiment_by_name(self.experiment):
            files = None if self.chosen_uri else (self.folder / "artifacts").as_uri()
            try:
                return self.client.create_experiment(self.experiment, artifact_location=files)
            except self.mlflow.MlflowException as error:
                if error.error_code != "RESOURCE_ALREADY_EXISTS":  # another job of a sweep may just have made it
                    raise
        return self.client.get_experiment_by_name(self.experiment).experiment_id

    def _send_settings(self, settings: dict[str, Any], earlier: Any) -> None:
        """A parameter can never change, so the present value of one that a resume has changed is a tag."""
        values = {_key(name): str(value)[:LONGEST_VALUE] for name, value in flattened(settings).items()}
        new = [self.mlflow.entities.Param(name, value) for name, value in values.items() if name not in earlier.params]
        self.client.log_batch(self.run_id, params=new, synchronous=True)
        changed = {
            f"changed.{name}": value
            for name, value in values.items()
            if earlier.params.get(name, value) != value or f"changed.{name}" in earlier.tags
        }
        self._send_tags(changed | self.config.tags)

    def _send_tags(self, values: dict[str, str]) -> None:
        tags = [self.mlflow.entities.RunTag(name, value) for name, value in values.items()]
        self.client.log_batch(self.run_id, tags=tags, synchronous=True)


def _key(name: str) -> str:
    """Return the nearest name that MLflow takes, which must also be a plain relative path."""
    parts = re.sub(r"[^/\w.\- ]", "_", name)[:LONGEST_KEY].split("/")
    return "/".join(re.sub(r"^\.*$|^\.\.", "_", part) for part in parts)


def _sqlite_uri(file: Path) -> str:
    from sqlalchemy import URL

    return URL.create("sqlite", database=str(file)).render_as_string()


def _is_inside(uri: str, folder: Path) -> bool:
    from mlflow.utils.file_utils import local_file_uri_to_path

    return uri.startswith("file:///") and Path(local_file_uri_to_path(uri)).resolve().is_relative_to(folder.resolve())


# What follows uses MLflow's private interfaces.


def _check_store(uri: str) -> None:
    """Refuse an address that the client has no store for, without reaching for it."""
    from mlflow.environment_variables import MLFLOW_ALLOW_FILE_STORE
    from mlflow.exceptions import MlflowException
    from mlflow.tracking._tracking_service.utils import _get_file_store, _tracking_store_registry

    advice = "Give a server as http://HOST:PORT, or a database as sqlite:///FILE."
    try:
        make_store = _tracking_store_registry.get_store_builder(uri)
    except MlflowException:
        raise ConfigError(f"MLflow cannot use the address '{redacted_text(uri)}'. {advice}") from None
    if make_store is _get_file_store and not MLFLOW_ALLOW_FILE_STORE.get():
        raise ConfigError(f"MLflow takes '{uri}' for a folder, which needs MLFLOW_ALLOW_FILE_STORE=true. {advice}")


def _release_database(uri: str) -> None:
    """The client keeps every database open for good, which would cost a sweep one open file for each job."""
    from mlflow.store.tracking.sqlalchemy_store import SqlAlchemyStore
    from mlflow.tracking._tracking_service.utils import _tracking_store_registry

    if engine := SqlAlchemyStore._engine_map.pop(uri, None):
        engine.dispose()
        _tracking_store_registry._get_store_with_resolved_uri.cache_clear()
