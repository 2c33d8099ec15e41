"""The only package that uses numba directly.

Other code uses the names that are exported here, and the intrinsics in `bits`, `stack`, `simd`,
`vectors`, `matmul` and `thread_pool`.
"""

from town_envs.jit.compiling import Kernel, State, compiled, kernel, specialised

__all__ = ["Kernel", "State", "compiled", "kernel", "specialised"]
