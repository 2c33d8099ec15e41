"""Writing a run's `progress.csv`, its TensorBoard events and its learning curve."""

import contextlib
import io
import logging
import re
import time
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any

from town_envs.checks import InputError
from town_envs.system.files import unused, write_atomically

PROGRESS, EVENTS, CURVE = "progress.csv", "tensorboard", "learning_curve.png"
STEPS, SCORE = "time/total_timesteps", "eval/mean_reward"

_BEFORE_RESUME = "progress-before-resume.csv"

Row = dict[str, float]


def as_figure(value: Any) -> float | None:
    """Convert a number, or an array or tensor of one element, to a float. Else return None."""
    with contextlib.suppress(AttributeError, ValueError, RuntimeError):
        value = value.item()
    return float(value) if isinstance(value, int | float) else None


def read_progress(run: Path) -> list[Row]:
    """Read a run's `progress.csv`, leaving out empty cells and lines that a crash has damaged."""
    path, rows = run / PROGRESS, []
    text = path.read_text(encoding="utf-8-sig", errors="replace") if path.exists() else ""
    header, *lines = text[: text.rfind("\n") + 1].splitlines() or [STEPS]
    columns = header.split(",")
    if STEPS not in columns:
        raise InputError(f"{path} has no column {STEPS}: restore the file, or move it away")
    for line in lines:
        with contextlib.suppress(ValueError):
            cells = zip(columns, line.split(","), strict=True)
            rows.append({column: float(cell) for column, cell in cells if cell})
    return [row for row in rows if STEPS in row]


class Log:
    """Writes a run's log, continuing from the step count `steps`.

    If the existing log has rows after `steps`, the whole log is first copied to another file. A log
    that cannot be written gives a warning, and never stops the run. Stable-Baselines3's CSV writer
    is not used, because that writer empties its file when it opens the file.
    """

    def __init__(self, run: Path, steps: int) -> None:
        from tensorboard.compat.proto.event_pb2 import SessionLog

        self._run, self._columns = run, [STEPS]
        self._warned: set[str] = set()
        self._is_behind = True
        logged = read_progress(run)
        self._rows = [row for row in logged if row[STEPS] <= steps]
        if steps and len(self._rows) < len(logged):
            write_atomically(unused(run / _BEFORE_RESUME), (run / PROGRESS).read_bytes())
        self._catch_up()
        self._events = run / EVENTS / f"events.out.tfevents.{time.time_ns()}"
        self._add_event(file_version="brain.Event:2")
        self._add_event(step=steps + 1, session_log=SessionLog(status=SessionLog.START))

    def write(self, values: Mapping[str, float]) -> None:
        row = {re.sub(r"[,\r\n]", "_", column): float(value) for column, value in values.items()}
        self._rows.append(row)
        if self._is_behind or row.keys() - self._columns:
            self._catch_up()
        else:
            self._is_behind = True
            path = self._run / PROGRESS
            with self._surviving(PROGRESS), path.open("a", encoding="utf-8", newline="") as file:
                file.write(self._lines([row]))
                file.flush()
                self._is_behind = False
        scalars = [{"tag": tag, "simple_value": row[tag]} for tag in row if tag != STEPS]
        self._add_event(step=int(row[STEPS]), summary={"value": scalars})

    def close(self) -> None:
        if self._is_behind:
            self._catch_up()

    def _catch_up(self) -> None:
        self._columns = [STEPS, *sorted({column for row in self._rows for column in row} - {STEPS})]
        text, self._is_behind = ",".join(self._columns) + "\n" + self._lines(self._rows), True
        with self._surviving(PROGRESS):
            write_atomically(self._run / PROGRESS, text.encode(errors="backslashreplace"))
            self._is_behind = False

    def _add_event(self, **fields: Any) -> None:
        # TensorBoard's usual writer uses a background thread, where a write error cannot be caught.
        from tensorboard.compat.proto.event_pb2 import Event
        from tensorboard.summary.writer.record_writer import RecordWriter

        with self._surviving(EVENTS):
            self._events.parent.mkdir(exist_ok=True)
            with self._events.open("ab") as file:
                RecordWriter(file).write(Event(wall_time=time.time(), **fields).SerializeToString())

    @contextlib.contextmanager
    def _surviving(self, name: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            if name not in self._warned:
                self._warned.add(name)
                logging.getLogger(__name__).warning(
                    "cannot write %s (%s); training goes on", self._run / name, error.strerror
                )

    def _lines(self, rows: list[Row]) -> str:
        cells = ([_cell(row.get(column)) for column in self._columns] for row in rows)
        return "".join(",".join(line) + "\n" for line in cells)


def _cell(value: float | None) -> str:
    return "" if value is None else f"{value:.0f}" if value.is_integer() else f"{value:.7g}"


def draw_learning_curve(run: Path, title: str) -> None:
    from matplotlib.figure import Figure

    rows = read_progress(run)
    columns = sorted({name for row in rows for name in row if name.startswith("eval/")})
    columns = [column for column in columns if column != SCORE] or columns
    figure = Figure(figsize=(8.5, 4), layout="constrained")
    axes = figure.subplots()
    for column in ["rollout/ep_rew_mean", *columns]:
        points = [(row[STEPS], row[column]) for row in rows if column in row]
        if points:
            style = {"marker": "."} if column in columns else {"color": "0.75", "linewidth": 0.8}
            axes.plot(*zip(*points, strict=True), label=column.replace("$", r"\$"), **style)
    axes.set(title=title, xlabel="the learner's moves", ylabel="mean return")
    axes.grid(alpha=0.3)
    if axes.lines:
        figure.legend(fontsize="small", loc="outside right upper")
    picture = io.BytesIO()
    figure.savefig(picture, format="png", dpi=110)
    write_atomically(run / CURVE, picture.getvalue())
