"""The page of commands, from the command line's own help."""

import inspect
import re

import typer

from docs.tools import markdown


def commands_page(app: typer.Typer) -> tuple[str, list[str]]:
    """Return the page, and a message for each command or parameter that has no help."""
    group = typer.main.get_command(app)
    root = typer.Context(group, info_name="town")
    contexts = [typer.Context(each, root, name) for name, each in group.commands.items()]
    blocks, problems = [], []
    for context in root, *contexts:
        command, title = context.command, context.command_path
        usage = " ".join([title, *command.collect_usage_pieces(context)])
        blocks += [f"## `{title}`"] if context.parent else []
        blocks += [markdown.fenced(re.sub(r"[{}]", "", usage), "text")]
        blocks += [_plain(inspect.cleandoc(command.help or ""))]
        if not command.help:
            problems.append(f"`{title}` has no help")
        bullets = []
        for parameter in command.params:
            if record := parameter.get_help_record(context):  # A hidden option has none.
                bullets.append(_bullet(parameter.param_type_name, *record))
                if not parameter.help:
                    problems.append(f"`{title}` has no help for {record[0]}")
        blocks.append("\n".join(bullets))
    return markdown.page("Commands", "the commands' help", blocks), problems


def _bullet(kind: str, usage: str, text: str) -> str:
    """Typer writes a type as `<int>`, and ends the text with notes such as `[default: 1]`."""
    description, _, note = text.removesuffix("]" * ("  [" in text)).partition("  [")
    usage = usage.split()[0] if kind == "argument" else usage
    usage = re.sub(r"<(\w+).*>", lambda hint: hint[1].upper(), usage)
    note = re.sub(r": \((.*)\)", r": \1", note)
    return markdown.bullet(usage, [_plain(note)], _plain(description))


def _plain(text: str) -> str:
    """Help is plain text, apart from backticks. Flags are set as code, and markup is escaped."""
    return re.sub(
        r"(`[^`]*`)|(?<![\w-])(--[a-z][a-z-]*)|([*<\[\\])",
        lambda found: found[1] or (f"`{found[2]}`" if found[2] else f"\\{found[3]}"),
        text,
    )
