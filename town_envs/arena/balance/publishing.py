"""Writing a study's files, which change together or not at all."""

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
    # A path or a question may hold half a character. Each format has an escape for that.
    _write_together(
        {
            out / "results.json": f"{text}\n".encode(errors="backslashreplace"),
            out / "report.html": report(results, plots).encode(errors="xmlcharrefreplace"),
            **{plots_folder / f"{key}.svg": svg for key, svg in plots.items()},
        }
    )
    if "skill" not in plots:  # An earlier run may have measured it.
        discard(plots_folder / "skill.svg")


def _write_together(files: dict[Path, bytes]) -> None:
    """All are on the disk before any takes its place, and a failure then puts the old ones back."""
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
