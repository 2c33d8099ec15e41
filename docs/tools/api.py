"""The pages of the Python API. griffe reads the source, so nothing is imported."""

import re
from collections.abc import Iterator, Sequence

import griffe

from docs.tools import docstrings, markdown, public
from docs.tools.docstrings import Kind
from docs.tools.public import Name

Pages = dict[str, tuple[str, list[Name]]]
_LONGEST_SIGNATURE = 80
_SIGNATURE = "py"  # The language of its fence. The tests run each block that is marked `python`.


class ApiPages:
    """Renders the pages, and notes in `problems` where a docstring does not match the code."""

    def __init__(self, code: griffe.ModulesCollection, pages: Pages) -> None:
        self.code, self.problems = code, []
        self.modules = {file: module for file, (module, _) in pages.items()}
        self.names = {file: self._with_exports(*contents) for file, contents in pages.items()}
        # The link to each class's section, and to each method that has been shown so far.
        self.links = {
            self._find(name.path).path: f"{file}.md#{markdown.anchor(self._heading(name))}"
            for file, names in self.names.items()
            for name in names
            if self._find(name.path).is_class
        }

    def render(self, file: str) -> str:
        module = self.code[self.modules[file]]
        self.problems += docstrings.located(module, docstrings.form_problems(module.docstring))
        blocks = list(self._docstring(module))
        for name in self.names[file]:
            blocks += [f"## {self._heading(name)}", *self._entry(name, file)]
        text = markdown.page(f"API: {module.path}", "the docstrings", blocks)
        return text.replace(f"]({file}.md#", "](#")

    def _find(self, path: str) -> griffe.Object:
        try:
            found = self.code[path]
        except KeyError:
            raise LookupError(f"{path} does not exist: correct docs/tools/public.py") from None
        return found.final_target if found.is_alias else found

    def _with_exports(self, module: str, names: list[Name]) -> list[Name]:
        listed = [name.path for name in names]
        exported = [f"{module}.{name}" for name in self.code[module].exports]
        others = [path for path in exported if path not in listed]
        return names + [Name(path) for path in others if not self._find(path).is_module]

    def _is_exported(self, name: Name) -> bool:
        module, _, last = name.path.rpartition(".")
        exports = self.code[module].exports
        is_public = module in (*self.modules.values(), *public.SMALL_MODULES)
        return is_public and (exports is None or last in exports)

    def _heading(self, name: Name) -> str:
        module, _, last = name.path.rpartition(".")
        if not self._is_exported(name):
            return f"`{last}` objects"
        is_versioned = re.search(r"_v\d+$", module)  # Each such module has an `env`.
        return f"`{name.path.partition('.')[2] if is_versioned else last}`"

    def _entry(self, name: Name, file: str) -> Iterator[str]:
        found = self._find(name.path)
        if found.is_function:
            yield from self._function(found, name.path)
        elif found.is_class:
            yield from self._class(found, name, file)
        else:
            self.problems += docstrings.located(found, docstrings.form_problems(found.docstring))
            is_plain = found.name != "__version__"  # A release should not have to change the page.
            yield markdown.fenced(
                f"{name.path} = {found.value}" if is_plain else name.path, _SIGNATURE
            )
            yield from self._docstring(found)

    def _function(self, function: griffe.Function, called: str) -> Iterator[str]:
        self.problems += docstrings.located(function, docstrings.function_problems(function))
        yield _signature(function, called)
        yield from self._docstring(function)

    def _class(self, cls: griffe.Class, name: Name, file: str) -> Iterator[str]:
        short = name.path.rpartition(".")[2]
        called = name.path if self._is_exported(name) else short
        problems = list(docstrings.form_problems(cls.docstring))
        if name.constructor or docstrings.items_of(cls.docstring, Kind.parameters):
            problems += docstrings.argument_problems(cls)
            yield _signature(cls, f"class {called}")
        elif self._is_exported(name):
            yield markdown.fenced(f"class {called}", _SIGNATURE)
        if bases := [base for base in cls.mro() if base.path in self.links]:
            yield f"A subclass of [`{bases[0].name}`]({self.links[bases[0].path]})."

        methods, attributes, missing, described = {}, [], [], docstrings.attributes_of(cls)
        members = {member: self._find(f"{cls.path}.{member}") for member in cls.all_members}
        real = dict.fromkeys([*members, *docstrings.assigned_names(cls)])
        shown = _public_members(name, [*described, *real])
        for member in shown:
            found = members.get(member)
            if found and found.is_function:
                methods[member] = found
                continue
            own = found and docstrings.docstring_of(found)
            description = described.get(member) or (own and "\n\n".join(self._docstring(found)))
            hint = self._type(found.annotation) if found and found.is_attribute else ""
            attributes.append(markdown.bullet(member, [hint], description or ""))
            if not description:
                missing.append(member)
        problems += docstrings.mismatches("Attributes", [], missing)
        # A base class from another library may have more attributes than griffe has seen.
        if all(base.path in _PLAIN_BASES for base in _outside_bases(cls)):
            unknown = [member for member in (*shown, *described) if member not in real]
            problems += [f"has no attribute {member}" for member in dict.fromkeys(unknown)]
        self.problems += docstrings.located(cls, problems)
        yield from self._docstring(cls, attributes)

        if earlier := [method for method in methods.values() if method.path in self.links]:
            links = ", ".join(f"[`{each.name}`]({self.links[each.path]})" for each in earlier)
            yield f"**Methods that are described above:** {links}."
        for member, method in methods.items():
            if method.path not in self.links:
                self.links[method.path] = f"{file}.md#{markdown.anchor(short + member)}"
                yield f"### `{short}.{member}`"
                is_static = method.labels & {"classmethod", "staticmethod"}
                yield from self._function(method, f"{short}.{member}" if is_static else member)

    def _docstring(self, owner: griffe.Object, attributes: Sequence[str] = ()) -> Iterator[str]:
        """The docstring's blocks. A class's attributes come before its examples."""
        listed = ["**Attributes**", "\n".join(attributes)] if attributes else []
        for section in docstrings.sections_of(docstrings.docstring_of(owner)):
            match section.kind:
                case Kind.text:
                    yield _prose(section.value)
                case Kind.parameters | Kind.other_parameters:
                    is_named = section.kind is Kind.parameters
                    yield "**Arguments**" if is_named else "**Further keyword arguments**"
                    items = [(each.name, [], each.description) for each in section.value]
                    yield "\n".join(markdown.bullet(*item) for item in items)
                case Kind.admonition if docstrings.says_result(section):
                    result = self._type(getattr(owner, "returns", None))
                    yield f"**{section.title}** {result if '](' in result else ''}".strip()
                    yield section.value.contents
                case Kind.raises | Kind.warns:
                    yield f"**{section.kind.value.title()}**"
                    items = [(each.annotation, [], each.description) for each in section.value]
                    yield "\n".join(markdown.bullet(*item) for item in items)
                case Kind.admonition | Kind.examples:
                    yield from listed
                    listed = []
                    is_example = section.kind is Kind.examples
                    parts = section.value if is_example else [(None, section.value.contents)]
                    yield f"**{section.title or 'Examples'}**"
                    yield from (_prose(text) for _, text in parts)
                case Kind.attributes:
                    pass
                case _:
                    unshown = f"has a section that no page shows: {section.kind.value}"
                    self.problems += docstrings.located(owner, [unshown])
        yield from listed

    def _type(self, annotation: griffe.Expr | str | None) -> str:
        """The annotation as code. It links to the section of the first public class in it."""
        if annotation is None:
            return ""
        for part in annotation.iterate(flat=True) if isinstance(annotation, griffe.Expr) else []:
            path = getattr(part, "canonical_path", "")
            if path.partition(".")[0] in self.code and (link := self._link(path)):
                return f"[`{annotation}`]({link})"
        return f"`{annotation}`"

    def _link(self, path: str) -> str | None:
        try:
            return self.links.get(self._find(path).path)
        except (LookupError, griffe.AliasResolutionError):
            return None


_PLAIN_BASES = {"NamedTuple", "Protocol"}


def _outside_bases(cls: griffe.Class) -> list[griffe.Expr]:
    ours = {base.name for base in cls.mro()}
    return [base for owner in (cls, *cls.mro()) for base in owner.bases if str(base) not in ours]


def _public_members(name: Name, members: list[str]) -> list[str]:
    if name.members is not None:
        return name.members.split()
    unique = dict.fromkeys(members)
    return [each for each in unique if each[0] != "_" and each not in name.internal.split()]


def _prose(text: str) -> str:
    """The text with a fence around each `>>>` example. An example ends at an empty line."""
    return (
        re.sub(
            r"^ *>>> .*(\n+ *>>> .*|\n.+)*",
            lambda example: "\n" + markdown.fenced(example[0], "pycon"),
            text,
            flags=re.MULTILINE,
        )
        .replace("\n\n\n", "\n\n")
        .strip()
    )


def _signature(function: griffe.Function | griffe.Class, called: str) -> str:
    parts: list[str] = []
    for name, each in docstrings.parameters_of(function).items():
        is_first_keyword = not any(part.startswith("*") for part in parts)
        if each.kind is griffe.ParameterKind.keyword_only and is_first_keyword:
            parts.append("*")
        hint = f": {each.annotation}" if each.annotation else ""
        default = f" = {each.default}" if each.default and name[0] != "*" else ""
        parts.append(name + hint + default)
    result = f" -> {function.returns}" if function.is_function and function.returns else ""
    text = f"{called}({', '.join(parts)}){result}"
    if len(text) > _LONGEST_SIGNATURE:
        lines = "".join(f"    {part},\n" for part in parts)
        text = f"{called}(\n{lines}){result}"
    return markdown.fenced(text, _SIGNATURE)
