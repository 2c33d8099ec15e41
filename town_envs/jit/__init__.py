"""The only code that knows numba's insides.

Other code uses the names here, and the intrinsics in `bits`, `stack`, `simd`, `vectors`, `matmul`
and `thread_pool`.
"""

from town_envs.jit.compiling import Kernel, State, compiled, kernel, specialised

__all__ = ["Kernel", "State", "compiled", "kernel", "specialised"]
