"""Run `python -m docs.tools --help` from the repository's root."""

from pathlib import Path

import typer

from docs.tools import reference

ROOT = Path(__file__).resolve().parents[2]
app = typer.Typer(add_completion=False, no_args_is_help=True, pretty_exceptions_enable=False)


@app.command()
def write() -> None:
    """Write the generated pages of docs/reference."""
    reference.write(reference.generate(ROOT).pages, ROOT / "docs" / "reference")


@app.command()
def check(docstrings_only: bool = False) -> None:
    """List what is undocumented or wrongly documented, and the pages that are out of date."""
    pages, problems = reference.generate(ROOT)
    if not docstrings_only:
        problems += reference.out_of_date(pages, ROOT / "docs" / "reference")
    print("\n".join(problems) or "Every public name is documented.")
    raise typer.Exit(1 if problems else 0)


@app.command()
def build() -> None:
    """Build the site in build/docs. A broken link is an error."""
    from docs.tools import site

    status = site.build(ROOT, ROOT / "build" / "docs")
    if status == 0:
        print(f"Open {(ROOT / 'build' / 'docs' / 'index.html').as_uri()}")
    raise typer.Exit(status)


app()
