"""The records in a run's folder."""

import json
import re
import shutil
import zipfile
from collections import deque
from pathlib import Path

from PIL import Image

from rlzoo.errors import RunError
from rlzoo.monitoring.gif import write_gif
from rlzoo.monitoring.records.backlog import Steps
from rlzoo.monitoring.records.config import RecordsConfig
from rlzoo.monitoring.records.table import write_table
from rlzoo.monitoring.records.views import frames
from rlzoo.networks.acting import Acting
from rlzoo.unroll import Episode

_NAME = re.compile(r"return_[^_]+(_value_[^_]+)?_step_(?P<step>\d+)_env_\d+_*")


class RecordStore:
    """Writes records, each whole or not at all. It starts by removing those from after `step`, as the logs do."""

    def __init__(self, folder: Path, config: RecordsConfig, policy: Acting, step: int) -> None:
        self.folder = folder
        self.config = config
        self.policy = policy
        self._partial = folder / ".partial"
        steps = {path: int(match["step"]) for path in folder.glob("*") if (match := _NAME.fullmatch(path.name))}
        self._records: deque[Path] = deque()  # oldest first
        for path in sorted(steps, key=steps.__getitem__):
            if steps[path] > step:
                shutil.rmtree(path)
            else:
                self._records.append(path)

    def scores(self) -> list[float]:
        return [json.loads(path.read_text())["return"] for path in self.folder.glob("return_*/episode.json")]

    def add(self, episode: Episode, step: int, steps: Steps) -> None:
        """Write the last `steps` of an episode that ended at the run's `step`."""
        values = {name: float(rows.mean()) for name, rows in steps.items() if name.startswith("value/")}
        first = episode.length - len(steps["action"])
        facts = {
            "return": episode.score,
            "length": episode.length,
            "step": step,
            "env": episode.env_index,
            "first_t": first,
        }
        name = f"return_{episode.score:.7g}"
        if "value/extrinsic" in values:  # which a policy that estimates no values lacks
            name += f"_value_{values['value/extrinsic']:.3g}"
        name += f"_step_{step}_env_{episode.env_index}"
        while (self.folder / name).exists():  # an independent actor can fill two trajectories of one unroll
            name += "_"
        try:
            shutil.rmtree(self._partial, ignore_errors=True)  # left by a kill
            self._partial.mkdir(parents=True)
            (self._partial / "episode.json").write_text(json.dumps(facts | values, indent=2) + "\n")
            self._write_steps(steps, first)
            self._records.append(self._partial.rename(self.folder / name))
        except OSError as error:
            raise RunError(f"Could not write the record {self.folder / name}: {error}.") from error
        while self.config.keep and len(self._records) > self.config.keep:
            shutil.rmtree(self._records.popleft(), ignore_errors=True)  # the user may have moved it

    def _write_steps(self, steps: Steps, first: int) -> None:
        config = self.config
        folder = self._partial
        spaces = self.policy.obs_spaces
        if config.table:
            write_table(folder / "steps.csv", steps, first, self.policy.actions)
        if config.images:
            (folder / "images").mkdir()
            for t, frame in enumerate(frames(steps, spaces, first), first):
                Image.fromarray(frame).save(folder / "images" / f"{t:06d}.png")
        if config.gif:
            gif = folder / "episode.gif"
            write_gif(gif, frames(steps, spaces, first), config.seconds_per_frame)
            if config.zip_gif:
                with zipfile.ZipFile(folder / "episode.zip", "w", zipfile.ZIP_DEFLATED) as archive:
                    archive.write(gif, gif.name)
                gif.unlink()
