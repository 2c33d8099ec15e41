"""A run's `progress.csv`, TensorBoard events and learning curve."""

import contextlib
import io
from collections.abc import Mapping
from pathlib import Path

from matplotlib.figure import Figure
from torch.utils.tensorboard import SummaryWriter

from town_training.runs.checkpoints import replace_file

PROGRESS, EVENTS, CURVE = "progress.csv", "tensorboard", "learning_curve.png"
STEPS = "time/total_timesteps"

Row = dict[str, float]


def read_progress(run: Path) -> list[Row]:
    """Each row's filled cells. Lines that a crash cut short or garbled are left out."""
    path, rows = run / PROGRESS, []
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    header, *lines = text[: text.rfind("\n") + 1].splitlines() or [STEPS]
    columns = header.split(",")
    if STEPS not in columns:
        raise ValueError(f"{path} has no column {STEPS}: restore the file, or move it away")
    for line in lines:
        with contextlib.suppress(ValueError):
            cells = zip(columns, line.split(","), strict=True)
            rows.append({column: float(cell) for column, cell in cells if cell})
    return [row for row in rows if STEPS in row]


class Log:
    """Carries on from `steps`, dropping what was logged after it. (Stable-Baselines3's own CSV
    writer empties its file on opening.)"""

    def __init__(self, run: Path, steps: int) -> None:
        self._run = run
        self._rows = [row for row in read_progress(run) if row[STEPS] <= steps]
        self._columns = [STEPS]
        self._rewrite()
        self._events = SummaryWriter(str(run / EVENTS), purge_step=steps + 1)

    def write(self, values: Mapping[str, float]) -> None:
        row = {column: float(value) for column, value in values.items()}
        self._rows.append(row)
        if row.keys() - self._columns:
            self._rewrite()
        else:
            with (self._run / PROGRESS).open("a", encoding="utf-8", newline="") as file:
                file.write(self._lines([row]))
        for column, value in row.items():
            if column != STEPS:
                self._events.add_scalar(column, value, int(row[STEPS]))

    def close(self) -> None:
        self._events.close()

    def _rewrite(self) -> None:
        self._columns = [STEPS, *sorted({column for row in self._rows for column in row} - {STEPS})]
        text = ",".join(self._columns) + "\n" + self._lines(self._rows)
        replace_file(self._run / PROGRESS, text.encode())

    def _lines(self, rows: list[Row]) -> str:
        cells = ([_cell(row.get(column)) for column in self._columns] for row in rows)
        return "".join(",".join(line) + "\n" for line in cells)


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if value.is_integer() else f"{value:.7g}"


def draw_learning_curve(run: Path, title: str) -> None:
    rows = read_progress(run)
    columns = sorted({name for row in rows for name in row if name.startswith("eval/")})
    if len(columns) > 1:
        columns.remove("eval/mean_reward")
    figure = Figure(figsize=(8.5, 4), layout="constrained")
    axes = figure.subplots()
    for column in ["rollout/ep_rew_mean", *columns]:
        points = [(row[STEPS], row[column]) for row in rows if column in row]
        if points:
            style = {"marker": "."} if column in columns else {"color": "0.75", "linewidth": 0.8}
            axes.plot(*zip(*points, strict=True), label=column, **style)
    axes.set(title=title, xlabel="the learner's moves", ylabel="mean return")
    axes.grid(alpha=0.3)
    if axes.lines:
        figure.legend(fontsize="small", loc="outside right upper")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    replace_file(run / CURVE, picture.getvalue())
