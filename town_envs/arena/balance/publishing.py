"""Writes a study's output files, so that either all of them change or none does."""

import contextlib
import json
from pathlib import Path

from town_envs.arena.balance.plots import plot
from town_envs.arena.balance.report import report
from town_envs.arena.balance.wording import Results
from town_envs.system.files import discard, drafting, write_atomically


def publish(results: Results, out: Path, plots_folder: Path) -> None:
    plots = {key: plot(results, key) for key in results["measures"]}
    text = json.dumps(results, indent=1, ensure_ascii=False, allow_nan=False)
    # A path or a question may contain a lone surrogate, which UTF-8 cannot encode. Each file
    # therefore uses the escape sequence of its own format.
    _write_together(
        {
            out / "results.json": f"{text}\n".encode(errors="backslashreplace"),
            out / "report.html": report(results, plots).encode(errors="xmlcharrefreplace"),
            **{plots_folder / f"{key}.svg": svg for key, svg in plots.items()},
        }
    )
    if "skill" not in plots:  # An earlier run in this folder may have left a plot of skill.
        discard(plots_folder / "skill.svg")


def _write_together(files: dict[Path, bytes]) -> None:
    """Write all the files as drafts, and then rename them. On failure, restore the old files."""
    before = {path: _content(path) for path in files}
    try:
        with contextlib.ExitStack() as drafts:
            for path, content in files.items():
                write_atomically(drafts.enter_context(drafting(path)), content)
    except BaseException:
        for path, old in before.items():
            if _content(path) != old:
                discard(path) if old is None else write_atomically(path, old)
        raise


def _content(path: Path) -> bytes | None:
    return path.read_bytes() if path.is_file() else None
