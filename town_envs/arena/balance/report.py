"""`report.html`: one page with its plots inside it, no script, and users' text escaped."""

import base64
import json
from collections.abc import Iterable
from html import escape
from typing import Any

from town_envs.arena.balance.results import Results

_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = """
body { font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 62rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: break-word }
h2 { margin: 3rem 0 0; border-top: 1px solid #ccc; padding-top: 1rem }
nav ol { columns: 2 20rem }
img { max-width: 100% }
.wide { overflow-x: auto; margin: 1rem 0 }
table { border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }
caption { text-align: left; font-weight: 600 }
th, td { padding: .3rem .7rem; border-bottom: 1px solid #ddd; text-align: left;
         vertical-align: top }
.figures td { white-space: nowrap }
small { color: #595959 }
mark { background: #ffe9a8; font-weight: 600 }
"""
_GUIDE = """<p>Every variant was played on the same seeds. A range in brackets, or a line through a
dot, is a 95% interval: the true figure for these players very likely lies within it. The second
line of a cell is the difference from the variant that it is compared with, in percentage points for
a share. It is <mark>marked</mark> where its interval excludes zero; otherwise there is no clear
difference. Where nothing really differs, chance still marks about one in twenty.</p>"""


def report(results: Results, plots: dict[str, bytes]) -> str:
    title, measures = escape(results["title"]), results["measures"]
    contents = "".join(
        f'<li><a href="#{escape(key)}">{escape(measure["title"])}</a></li>'
        for key, measure in measures.items()
    )
    skill_games = max(table["skill_games"] for table in results["tables"])
    setting = (
        f"{results['game']}, with {results['agent']} in every seat: {results['games']:,} games of "
        f"each variant at each player count, from seed {results['seed']}."
    ) + (f" Skill is measured in up to {skill_games:,} more." if skill_games else "")
    parts = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>",
        *(f"<p>{escape(text)}</p>" for text in (results["question"], setting) if text),
        _variants(results),
        _GUIDE,
        f"<nav><ol>{contents}</ol></nav>",
        *(_section(results, key, plots[key]) for key in measures),
        "</body>\n</html>\n",
    ]
    return "\n".join(parts)


def _variants(results: Results) -> str:
    references = {table["variant"]: table["compared_with"] for table in results["tables"]}
    rows = {
        name: [
            "<br>".join(_option(key, value) for key, value in changes.items()) or "the defaults",
            escape(references[name] or "(the baseline)"),
        ]
        for name, changes in results["variants"].items()
    }
    return _table("", "Variants", ["options", "compared with"], rows)


def _option(name: str, value: Any) -> str:
    return escape(f"{name}: {json.dumps(value)}".replace('"', ""))


def _section(results: Results, key: str, svg: bytes) -> str:
    measure = results["measures"][key]
    title, source = escape(measure["title"]), base64.b64encode(svg).decode()
    parts = [
        f'<h2 id="{escape(key)}">{title}</h2>\n<p>{escape(measure["note"])}</p>',
        f'<img alt="A plot: {title}" src="data:image/svg+xml;base64,{source}">',
    ]
    for players in dict.fromkeys(table["players"] for table in results["tables"]):
        figures = {
            table["variant"]: table["measures"][key]
            for table in results["tables"]
            if table["players"] == players
        }
        labels = dict.fromkeys(label for by_label in figures.values() for label in by_label)
        rows = {
            variant: [_cell(by_label.get(label), measure["unit"]) for label in labels]
            for variant, by_label in figures.items()
        }
        parts.append(_table("figures", f"{players} players", labels, rows))
    return "\n".join(parts)


def _table(kind: str, caption: str, columns: Iterable[str], rows: dict[str, list[str]]) -> str:
    """The cells are HTML; the rest is text."""
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in ("variant", *columns))
    body = "\n".join(
        f'<tr><th scope="row">{escape(name)}</th><td>{"</td><td>".join(cells)}</td></tr>'
        for name, cells in rows.items()
    )
    table = f"<caption>{escape(caption)}</caption>\n<tr>{head}</tr>\n{body}"
    return f'<div class="wide {kind}"><table>{table}</table></div>'


def _cell(figure: dict[str, Any] | None, unit: str) -> str:
    if figure is None:
        return "–"
    scale, digits, sign = (100, 1, "%") if unit == "share" else (1, 2, "")

    def interval(estimate: dict[str, Any], form: str) -> str:
        ends = " to ".join(f"{scale * end:{form}}" for end in estimate["ci95"] or ())
        return f"<small>({ends or 'too few games'})</small>"

    plain, signed = f"z.{digits}f", f"+z.{digits}f"
    cell = f"{scale * figure['value']:{plain}}{sign} {interval(figure, plain)}"
    if change := figure["difference"]:
        amount = f"{scale * change['value']:{signed}}"
        is_clear = change["ci95"] and not change["ci95"][0] <= 0 <= change["ci95"][1]
        cell += f"<br>{f'<mark>{amount}</mark>' if is_clear else amount} {interval(change, signed)}"
    return cell
