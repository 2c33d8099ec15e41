"""Reading Google-style docstrings with griffe, and comparing them with the code."""

import ast
import logging.handlers
import re
import textwrap
from collections.abc import Collection, Iterable, Iterator
from typing import Any

import griffe

Kind = griffe.DocstringSectionKind


def sections_of(
    docstring: griffe.Docstring | None, *, warnings: bool = False
) -> list[griffe.DocstringSection]:
    """`Returns:` becomes a titled note, or griffe would take its text before a colon for a type."""
    if docstring is None:
        return []
    text = re.sub(r"^(Returns|Yields):$", r"Note: \1", docstring.value, flags=re.MULTILINE)
    return griffe.Docstring(text).parse(
        "google", warnings=warnings, warn_missing_types=False, warn_unknown_params=False
    )


def says_result(section: griffe.DocstringSection) -> bool:
    return section.title in ("Returns", "Yields")


def items_of(docstring: griffe.Docstring | None, kind: Kind) -> list[Any]:
    return [item for each in sections_of(docstring) if each.kind is kind for item in each.value]


def docstring_of(member: griffe.Object) -> griffe.Docstring | None:
    """An override that has no docstring takes that of its base class, as it does in `help`."""
    bases = member.parent.mro() if member.parent and member.parent.is_class else []
    versions = [member, *(base[member.name] for base in bases if member.name in base.members)]
    return next((each.docstring for each in versions if each.docstring), None)


def attributes_of(cls: griffe.Class) -> dict[str, str]:
    """The descriptions under `Attributes:`, in the docstrings of the class and of its bases."""
    described: dict[str, str] = {}
    for owner in cls, *cls.mro():
        for item in items_of(owner.docstring, Kind.attributes):
            described.setdefault(item.name, item.description)
    return described


def assigned_names(cls: griffe.Class) -> Iterator[str]:
    """Each name that is assigned to `self`. griffe misses those in `self.a, self.b = ...`."""
    for owner in cls, *cls.mro():
        for node in nodes_of(owner):
            match node:
                case ast.Attribute(ast.Name("self"), name, ast.Store()):
                    yield name


def nodes_of(definition: griffe.Object) -> Iterator[ast.AST]:
    return ast.walk(ast.parse(textwrap.dedent(definition.source)))


def parameters_of(function: griffe.Function | griffe.Class) -> dict[str, griffe.Parameter]:
    """What a caller passes, by name, with the stars of `*args` and `**kwargs`."""
    stars = {griffe.ParameterKind.var_positional: "*", griffe.ParameterKind.var_keyword: "**"}
    return {
        stars.get(each.kind, "") + each.name: each
        for each in function.parameters
        if each.name not in ("self", "cls", "_")  # numba gives `_` to an intrinsic.
    }


def mismatches(section: str, documented: Iterable[str], real: Collection[str]) -> Iterator[str]:
    documented = list(documented)
    if missing := [name for name in real if name not in documented]:
        yield f"`{section}:` lacks {', '.join(missing)}"
    if unknown := [name for name in documented if name not in real]:
        yield f"`{section}:` has the unknown {', '.join(unknown)}"


def form_problems(docstring: griffe.Docstring | None) -> Iterator[str]:
    """A missing summary, and griffe's warnings about the lines that it leaves out."""
    logger, warnings = logging.getLogger("griffe"), logging.handlers.BufferingHandler(1000)
    logger.addHandler(warnings)
    sections = sections_of(docstring, warnings=True)
    logger.removeHandler(warnings)
    if not sections or sections[0].kind is not Kind.text or not sections[0].value:
        yield "has no docstring that says what it is"
    for record in warnings.buffer:
        yield f"has a badly formed line: {record.getMessage().partition(': ')[2]}"


def argument_problems(function: griffe.Function | griffe.Class) -> Iterator[str]:
    arguments = items_of(docstring_of(function), Kind.parameters)
    described = [each.name for each in arguments if each.description.strip()]
    yield from mismatches("Args", described, parameters_of(function))


def function_problems(function: griffe.Function) -> Iterator[str]:
    docstring = docstring_of(function)
    yield from form_problems(docstring)
    yield from argument_problems(function)
    has_result = str(function.returns) not in ("None", "NoReturn")
    is_described = any(map(says_result, sections_of(docstring)))
    if has_result and not is_described:
        yield "lacks `Returns:`"
    if is_described and not has_result:
        yield "has `Returns:`, but returns nothing"
    raised = [ast.unparse(node) for node in nodes_of(function) if isinstance(node, ast.Raise)]
    if set(raised) - {"raise NotImplementedError"} and not items_of(docstring, Kind.raises):
        yield "lacks `Raises:`"


def located(definition: griffe.Object, problems: Iterable[str]) -> list[str]:
    place = f"{definition.relative_filepath}:{definition.lineno or 1}"
    name = definition.path.removeprefix(f"{definition.module.path}.")
    return [f"{place}: {name} {problem}" for problem in problems]
