"""Matrix multiplication and transposition for Numba, for the small float32 matrices of an LSTM step.

BLAS repacks its operands at every call, which at these sizes costs as much as the product. Here a tile of the result
stays in vector registers, and the operands are read in place.
"""

from collections.abc import Callable
from functools import partial
from itertools import product
from pathlib import Path
from typing import Any
from zlib import crc32

import numpy as np

from greencast.errors import require_extra

with require_extra("train", "Training an LSTM"):
    import numba
    from llvmlite import ir
    from numba.core import cgutils
    from numba.core.registry import cpu_target
    from numba.extending import intrinsic

# Floats per vector, and the rows of a tile 3 vectors wide and of a narrower one. None of them affects the results.
_TARGET_FEATURES = cpu_target.target_context.codegen().magic_tuple()[2]
LANES, WIDE_TILE_ROWS, NARROW_TILE_ROWS = (16, 8, 8) if "+avx512f" in _TARGET_FEATURES else (8, 4, 6)
BLOCK_ROWS, BLOCK_DEPTH = 48, 208  # A strip of the right operand stays in the L1 cache for a block of the left.

_compile: Any = partial(numba.njit, error_model="numpy", fastmath={"contract", "nsz"}, no_cfunc_wrapper=True)
_emit_ir: Any = intrinsic(prefer_literal=True)
compile_helper = _compile(no_cpython_wrapper=True)  # Compiles faster, but Python must not call the result.


def compile_kernel(function: Callable[..., Any], signature: str | None = None) -> Any:
    """Compile `function` to release the GIL, with a disk cache if Numba has a writable directory."""
    function.__qualname__ += f"_{crc32(Path(__file__).read_bytes()):x}"  # Numba itself hashes only the function's file.
    try:
        return _compile(signature, nogil=True, cache=True)(function)
    except RuntimeError:
        return _compile(signature, nogil=True)(function)


@compile_helper
def allocate_matrix(row_count: int, column_count: int) -> np.ndarray:
    """Return an uninitialised matrix that starts on a cache line, its width rounded up to a multiple of LANES."""
    size = row_count * -(-column_count // LANES) * LANES
    buffer = np.empty(size + 16, np.float32)
    start = -(np.int64(buffer.ctypes.data) // 4) % 16
    return buffer[start : start + size].reshape(row_count, -1)


class _MatrixOperand:
    """Emits LLVM IR that addresses a 2-D array argument of an intrinsic."""

    def __init__(self, context: Any, builder: Any, array_type: Any, value: Any) -> None:
        array = context.make_array(array_type)(context, builder, value)
        self.builder = builder
        self.shape = cgutils.unpack_tuple(builder, array.shape)
        self._get_item_pointer = partial(cgutils.get_item_pointer, context, builder, array_type, array)

    def get_rows(self, first: Any, count: int) -> list[Any]:
        """Return `count` row indices from `first`. Those past the end repeat the last row."""
        last = self.builder.sub(self.shape[0], first.type(1))
        rows = [self.builder.add(first, first.type(k)) for k in range(count)]
        return [self.builder.select(self.builder.icmp_signed("<", row, last), row, last) for row in rows]

    def get_pointer(self, row: Any, column: Any, lanes: int, offset: Any = 0) -> Any:
        """Return a pointer to the `offset`-th vector of `lanes` floats from (row, column)."""
        pointer = self._get_item_pointer((row, column))
        pointer = self.builder.bitcast(pointer, ir.VectorType(ir.FloatType(), lanes).as_pointer())
        return self.builder.gep(pointer, [row.type(offset) if isinstance(offset, int) else offset])

    def load_vector(self, *address: Any) -> Any:
        return self.builder.load(self.get_pointer(*address), align=4)


def _shuffle_vectors(builder: Any, first: Any, second: Any, indices: list[int]) -> Any:
    return builder.shuffle_vector(first, second, ir.VectorType(ir.IntType(32), len(indices))(indices))


@_emit_ir
def _multiply_tile(_: Any, left: Any, right: Any, out: Any, add: Any, row: Any, column: Any, vector_count: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        a, b, c = (_MatrixOperand(context, builder, signature.args[k], arguments[k]) for k in range(3))
        should_add, first_row, first_column = arguments[3:6]
        rows = a.get_rows(first_row, WIDE_TILE_ROWS if vector_count.literal_value == 3 else NARROW_TILE_ROWS)
        zero = ir.VectorType(ir.FloatType(), LANES)(None)
        offsets = range(vector_count.literal_value)
        sums = {key: cgutils.alloca_once_value(builder, zero) for key in product(rows, offsets)}
        with cgutils.for_range(builder, a.shape[1]) as loop:
            for (i, j), total in sums.items():
                factor = a.load_vector(i, i.type(0), 1, loop.index)
                factor = _shuffle_vectors(builder, factor, factor, [0] * LANES)
                term = builder.fmul(factor, b.load_vector(loop.index, first_column, LANES, j), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), term, flags=["contract"]), total)
        with builder.if_then(should_add):
            for (i, j), total in sums.items():
                builder.store(builder.fadd(builder.load(total), c.load_vector(i, first_column, LANES, j)), total)
        for (i, j), total in sums.items():
            builder.store(builder.load(total), c.get_pointer(i, first_column, LANES, j), align=4)

    return numba.void(left, right, out, numba.boolean, numba.intp, numba.intp, vector_count), generate_code


@_emit_ir
def _transpose_tile(_: Any, matrix: Any, out: Any, row: Any, column: Any) -> Any:
    def generate_code(context: Any, builder: Any, signature: Any, arguments: Any) -> None:
        source, target = (_MatrixOperand(context, builder, signature.args[k], arguments[k]) for k in range(2))
        first_row, first_column = arguments[2:]
        vectors = [source.load_vector(i, first_column, 4) for i in source.get_rows(first_row, 4)]
        for _ in range(2):  # Two perfect shuffles transpose a 4 × 4 tile.
            halves = [0, 4, 1, 5], [2, 6, 3, 7]
            vectors = [_shuffle_vectors(builder, vectors[k], vectors[k + 2], half) for k in range(2) for half in halves]
        for k, vector in enumerate(vectors):
            target_row = builder.add(first_column, first_row.type(k))
            builder.store(vector, target.get_pointer(target_row, first_row, 4), align=4)

    return numba.void(matrix, out, numba.intp, numba.intp), generate_code


@partial(compile_kernel, signature="void(f4[:, :], f4[:, :], f4[:, :], b1)")
def multiply_matrices(left: np.ndarray, right: np.ndarray, out: np.ndarray, add: bool) -> None:
    """out = left @ right, or out += that. All rows are contiguous, and the width of `out` is a multiple of LANES."""
    depth, width = left.shape[1], out.shape[1]
    wide_end = width - 2 * LANES * (width // LANES * 2 % 3)  # Leaves 0, 2 or 4 vectors for the narrow tiles.
    block_count = -(-depth // BLOCK_DEPTH)
    for block in range(block_count):
        start, end = depth * block // block_count, depth * (block + 1) // block_count
        a, b = left[:, start:end], right[start:end]
        should_add = add or block > 0
        for first_row in range(0, len(left), BLOCK_ROWS):
            end_row = min(first_row + BLOCK_ROWS, len(left))
            for column in range(0, wide_end, 3 * LANES):
                for row in range(first_row, end_row, WIDE_TILE_ROWS):
                    _multiply_tile(a, b, out, should_add, row, column, 3)
            for column in range(max(wide_end, 0), width, 2 * LANES):
                for row in range(first_row, end_row, NARROW_TILE_ROWS):
                    if width == LANES:
                        _multiply_tile(a, b, out, should_add, row, column, 1)
                    else:
                        _multiply_tile(a, b, out, should_add, row, column, 2)


@partial(compile_kernel, signature="void(f4[:, :], f4[:, :])")
def transpose_matrix(matrix: np.ndarray, out: np.ndarray) -> None:
    """out = matrix.T. All rows are contiguous; the width of `matrix` is a multiple of 4, and `out` is padded to one."""
    for row in range(0, len(matrix), 4):
        for column in range(0, matrix.shape[1], 4):
            _transpose_tile(matrix, out, row, column)
