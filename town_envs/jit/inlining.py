"""Inlines functions that have the decorator `compiled` into the compiled code that calls them.

numba's `register_jitable` optimises each function and generates machine code for it, and then does
both again for each of its callers. That took half of the time to compile a game. This module only
translates each function to LLVM IR, and the outermost function, with everything inlined, is
optimised once.
"""

import functools
import inspect
from collections.abc import Callable
from typing import Any

from llvmlite import binding
from numba import types
from numba.core import compiler
from numba.core.codegen import JITCodeLibrary
from numba.core.registry import cpu_target
from numba.core.typing.templates import AbstractTemplate, infer_global
from numba.extending import lower_builtin


def register(function: Callable[..., Any]) -> None:
    """Make `function` callable from compiled code, by registering it with numba's compiler."""
    parameters = inspect.signature(function)

    class Call(AbstractTemplate):
        key = function

        def generic(self, args: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
            try:
                given = parameters.bind(*args, **keywords).arguments
            except TypeError:
                return None
            folded = _argument_types(parameters, given, self.context)
            return _translated(function, folded).signature.replace(pysig=parameters)

    def lower(context: Any, builder: Any, signature: Any, args: Any) -> Any:
        result = _translated(function, signature.args)
        context.add_linking_libs([result.library])
        return context.call_internal(builder, result.fndesc, signature, args)

    infer_global(function, types.Function(Call))
    lower_builtin(function, types.VarArg(types.Any))(lower)


def _argument_types(
    parameters: inspect.Signature, given: dict[str, Any], context: Any
) -> tuple[Any, ...]:
    def type_of(parameter: inspect.Parameter) -> Any:
        if parameter.kind is parameter.VAR_POSITIONAL:
            return types.StarArgTuple(given.get(parameter.name, ()))
        if parameter.name in given:
            return given[parameter.name]
        return context.resolve_value_type(parameter.default)

    return tuple(map(type_of, parameters.parameters.values()))


@functools.cache
def _translated(function: Callable[..., Any], argument_types: tuple[Any, ...]) -> Any:
    flags = compiler.Flags()
    flags.no_compile = flags.no_cpython_wrapper = flags.no_cfunc_wrapper = True
    flags.nrt, flags.fastmath, flags.error_model = False, False, "numpy"
    # Inlining is for safety as well as for speed. numba builds a function's symbol from a number
    # that each process gives to the record type. Without inlining, two games that were cached by
    # two different processes could have functions with the same symbol.
    flags.forceinline = True
    typing, target = cpu_target.typing_context, cpu_target.target_context
    library = _UnlinkedLibrary(target.codegen(), function.__qualname__)
    return compiler.compile_extra(
        typing, target, function, argument_types, None, flags, {}, library=library
    )


class _UnlinkedLibrary(JITCodeLibrary):
    """A function in LLVM IR that is not yet optimised or linked to the functions that it calls."""

    def _optimize_functions(self, module: Any) -> None:
        module.data_layout = self._codegen._data_layout

    def finalize(self) -> None:
        self._finalized = True

    def _get_module_for_linking(self) -> Any:
        joined = self._final_module.clone()
        waiting, seen = list(self._linking_libraries), set()
        while waiting:
            if (library := waiting.pop()) in seen:
                continue
            seen.add(library)
            if isinstance(library, _UnlinkedLibrary):
                joined.link_in(library._final_module, preserve=True)
                waiting += library._linking_libraries
            else:
                joined.link_in(library._get_module_for_linking(), preserve=True)
        for defined in joined.functions:
            if not defined.is_declaration and defined.linkage == binding.Linkage.external:
                defined.linkage = "linkonce_odr"
        return joined
