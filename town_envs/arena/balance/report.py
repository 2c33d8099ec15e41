"""Builds `report.html`, a single page with embedded plots and no scripts.

All text that comes from the user is escaped.
"""

import base64
import math
from collections.abc import Iterable
from html import escape
from typing import Any

from town_envs.arena.balance.findings import heading
from town_envs.arena.balance.plots import COLOURS
from town_envs.arena.balance.wording import Results, amount, number, series, side
from town_envs.arena.reports import counted

_MAX_COLUMNS = 7
_POLICY = "default-src 'none'; img-src data:; style-src 'unsafe-inline'"
_STYLE = f"""
body {{ font: 16px/1.5 system-ui, sans-serif; color: #222; background: #fff;
       max-width: 66rem; margin: 2rem auto; padding: 0 1rem; overflow-wrap: anywhere }}
h2 {{ margin: 2rem 0 0; border-top: 1px solid #ccc; padding-top: 1rem }}
h3 {{ margin: .8rem 0 0; font-size: 1rem }}
ul {{ margin: .2rem 0 }}
summary {{ cursor: pointer; padding: .25rem 0 }}
img {{ max-width: 100% }}
.wide {{ overflow-x: auto; margin: 1rem 0 }}
table {{ border-collapse: collapse; font-size: 14px; font-variant-numeric: tabular-nums }}
caption {{ text-align: left; font-weight: 600; white-space: nowrap }}
th, td {{ padding: .3rem .5rem; border-bottom: 1px solid #ddd; text-align: left;
         vertical-align: top }}
th[scope=row] {{ min-width: 6rem; max-width: 24rem }}
td * {{ white-space: nowrap }}
td small {{ display: block }}
small, h3 span {{ color: #595959; font-weight: 400 }}
mark {{ background: none; font-weight: 700 }}
.above {{ color: {COLOURS[1]} }}
.below {{ color: {COLOURS[-1]} }}
.above::after {{ content: " ▸" }}
.below::after {{ content: " ◂" }}
"""
_GUIDE = """<p>A range in brackets, or a line through a dot, is a 95% interval: the true figure for
these agents very likely lies within it. A figure is <mark class="above">clearly above</mark> or
<mark class="below">clearly below</mark> its fair share if its interval excludes that share.
In a table, the second line of a cell is the difference from the variant that the row is compared
with. A difference between shares is in percentage points. A difference is
<strong>in bold</strong> if its interval excludes zero. Where nothing
really differs, chance still makes about one figure in twenty look clear.</p>"""


def report(results: Results, plots: dict[str, bytes]) -> str:
    title = escape(results["title"])
    parts = [
        '<!doctype html>\n<html lang="en">\n<head>\n<meta charset="utf-8">',
        f'<meta http-equiv="Content-Security-Policy" content="{_POLICY}">',
        '<meta name="viewport" content="width=device-width, initial-scale=1">',
        f"<title>{title}</title>\n<style>{_STYLE}</style>\n</head>\n<body>\n<h1>{title}</h1>",
        f"<p>{escape(results['question'])}</p>" if results["question"] else "",
        _findings(results),
        *(_answer(results, key, plots[key]) for key in results["charts"]),
        _method(results),
        "<h2>Other measures</h2>",
        *(_folded(results, key, plots[key]) for key in plots if key not in results["charts"]),
        "</body>\n</html>\n",
    ]
    return "\n".join(parts)


def _findings(results: Results) -> str:
    basis = (
        f"{counted(results['games'], 'game')} for each variant and player count, "
        f"played by {results['agent']}"
    )
    parts = [f'<h2 id="findings">Findings</h2>\n<p>From {escape(basis)}.</p>']
    for variant, sentences in results["findings"].items():
        title, description = map(escape, heading(results, variant))
        parts.append(f"<h3>{title}<span>{': ' * bool(description)}{description}</span></h3>")
        parts.append(f"<ul>{''.join(f'<li>{escape(text)}</li>' for text in sentences)}</ul>")
    return "\n".join(parts)


def _answer(results: Results, key: str, svg: bytes) -> str:
    title = escape(results["measures"][key]["title"])
    return f'<h2 id="{escape(key)}">{title}</h2>\n{_section(results, key, svg)}'


def _folded(results: Results, key: str, svg: bytes) -> str:
    summary = f"<summary>{escape(results['measures'][key]['title'])}</summary>"
    return f'<details id="{escape(key)}">{summary}\n{_section(results, key, svg)}</details>'


def _method(results: Results) -> str:
    skill_games = max(matchup["skill_games"] for matchup in results["tables"])
    setting = (
        f"{results['game']}, with {results['agent']} in every seat: "
        f"{counted(results['games'], 'game')} of each variant at each player count, on the same "
        f"deals, from seed {results['seed']}."
    ) + (f" Skill is measured in up to {skill_games:,} more." if skill_games else "")
    if rounds := results.get("rounds"):
        steps = ", then ".join(
            f"{len(each['kept'] + each['dropped'])} variants on {counted(each['games'], 'game')}"
            for each in rounds
        )
        setting += (
            f" The shortlist was picked by comparing {steps}, and dropping the less fair each "
            "time. Every figure here comes from fresh deals."
        )
    rows = {
        results["titles"][variant]: [
            _unfairness(results, variant, count) for count in _counts(results)
        ]
        for variant in results["variants"]
    }
    return "\n".join(
        [
            f"<h2>Method</h2>\n<p>{escape(setting)}</p>\n{_GUIDE}",
            f"<p>{escape(_definition(results))}</p>",
            _table("Unfairness", [f"{count} players" for count in _counts(results)], rows),
            _dropped(results),
        ]
    )


def _dropped(results: Results) -> str:
    """Build a collapsible table of the variants that were dropped, with the last round first."""
    rows = {
        results["titles"][variant]: [
            str(place),
            f"{played['games']:,}",
            number(played["unfairness"][variant], "share"),
        ]
        for place, played in reversed(list(enumerate(results.get("rounds", []), 1)))
        for variant in played["dropped"]
    }
    if not rows:
        return ""
    summary = f"<summary>The {counted(len(rows), 'variant')} that the shortlist dropped</summary>"
    markup = _table("When each was dropped", ["round", "games", "unfairness"], rows)
    return f'<details id="dropped">{summary}\n{markup}</details>'


def _definition(results: Results) -> str:
    terms = []
    for measure in results["measures"].values():
        if weights := measure["unfairness"]:
            counts = [
                f"{weight:g} for each point {way}" for way, weight in weights.items() if weight
            ]
            terms.append(f"“{measure['title']}” counts {series(counts)}")
    return (
        "A variant's unfairness is its largest gap from the fair share, in percentage points: "
        f"{'; '.join(terms)}. Luck alone adds a few points to it, and more in fewer games."
    )


def _unfairness(results: Results, variant: str, players: int) -> str:
    for matchup in results["tables"]:
        if (matchup["variant"], matchup["players"]) == (variant, players):
            worst = matchup["unfairness"]
            return f"{number(worst['value'], 'share')} <small>({escape(worst['label'])})</small>"
    return "–"


def _counts(results: Results) -> list[int]:
    return list(dict.fromkeys(matchup["players"] for matchup in results["tables"]))


def _section(results: Results, key: str, svg: bytes) -> str:
    measure = results["measures"][key]
    title, source = escape(measure["title"]), base64.b64encode(svg).decode()
    note = measure["note"] + f" {measure['why_par_differs']}." * bool(measure["why_par_differs"])
    parts = [
        f"<p>{escape(note)}</p>",
        f'<img alt="A plot: {title}" src="data:image/svg+xml;base64,{source}">',
    ]
    for players in _counts(results):
        figures = {
            results["titles"][matchup["variant"]]: matchup["measures"][key]
            for matchup in results["tables"]
            if matchup["players"] == players
        }
        labels = list(dict.fromkeys(label for own in figures.values() for label in own))
        # Split a long list of labels over several tables, so that every column stays visible.
        width = math.ceil(len(labels) / math.ceil(len(labels) / _MAX_COLUMNS)) if labels else 1
        for first in range(0, len(labels), width):
            shown = labels[first : first + width]
            parts.append(_figures(f"{players} players", shown, figures, measure["unit"]))
    return "\n".join(parts)


def _figures(caption: str, labels: list[str], figures: dict[str, Any], unit: str) -> str:
    rows = {
        variant: [_cell(own.get(label), unit) for label in labels]
        for variant, own in figures.items()
    }
    fair = {variant: each["par"] for variant, own in figures.items() for each in own.values()}
    if all(par is None for par in fair.values()):
        return _table(caption, labels, rows)
    for variant, cells in rows.items():
        cells.insert(0, f"<span>{amount(fair[variant], unit)}</span>" if variant in fair else "–")
    return _table(caption, ["fair share", *labels], rows)


def _table(caption: str, columns: Iterable[str], rows: dict[str, list[str]]) -> str:
    """Build an HTML table. The cells must already be HTML, and all other text is escaped here."""
    head = "".join(f'<th scope="col">{escape(column)}</th>' for column in ("variant", *columns))
    body = "\n".join(
        f'<tr><th scope="row">{escape(name)}</th><td>{"</td><td>".join(cells)}</td></tr>'
        for name, cells in rows.items()
    )
    markup = f"<caption>{escape(caption)}</caption>\n<tr>{head}</tr>\n{body}"
    return f'<div class="wide"><table>{markup}</table></div>'


def _cell(figure: dict[str, Any] | None, unit: str) -> str:
    if figure is None:
        return "–"

    def interval(estimate: dict[str, Any], sign: str) -> str:
        ends = " to ".join(number(end, unit, sign) for end in estimate["ci95"] or ())
        return f"<small>({ends or 'too few games'})</small>"

    value = amount(figure["value"], unit)
    where = {1: "above", -1: "below"}.get(side(figure, figure["par"]))
    cell = f'<mark class="{where}">{value}</mark>' if where else f"<span>{value}</span>"
    cell += f" {interval(figure, '')}"
    if change := figure["difference"]:
        tag = "strong" if side(change, 0) else "span"
        cell += f"<{tag}>{number(change['value'], unit, '+')}</{tag}> {interval(change, '+')}"
    return cell
