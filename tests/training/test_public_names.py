"""`help` and `dir` show the names of `town_training`, which are imported only on first use."""

import ast
import inspect
import pydoc
import subprocess
import sys

import town_training


def output_of(program):
    return subprocess.check_output([sys.executable, "-c", program], text=True)


def test_help_shows_every_public_name_with_its_docstring():
    shown = pydoc.render_doc(town_training, renderer=pydoc.plaintext)
    for name in town_training.__all__:
        assert getattr(town_training, name).__doc__.splitlines()[0] in shown
        assert f"`{name}`" in town_training.__doc__


def test_an_editor_finds_every_public_name_without_running_the_package():
    nodes = ast.walk(ast.parse(inspect.getsource(town_training)))
    assert set(town_training.__all__) <= {
        node.name for node in nodes if isinstance(node, ast.alias)
    }


def test_dir_lists_every_public_name_without_importing_torch():
    program = "import sys, town_training; print(*dir(town_training), 'torch' in sys.modules)"
    *names, has_imported_torch = output_of(program).split()
    assert set(town_training.__all__) <= set(names)
    assert has_imported_torch == "False"


def test_without_torch_help_works_and_a_training_name_asks_for_the_extra():
    shown = output_of(
        "import sys; sys.modules['torch'] = None\n"
        "import town_training\n"
        "help(town_training)\n"
        "try: from town_training import train\n"
        "except ImportError as error: print(error)"
    )
    assert "load_agent(name" in shown and "`register_algorithm`" in shown
    assert "[train]" in shown.splitlines()[-1]
