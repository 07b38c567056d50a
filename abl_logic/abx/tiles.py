"""The innermost loop of every distance: 8 frames against 16, summed in vector registers.

A matrix product would be about as fast, but it rounds an entry according to its place in the matrix, which
breaks the ties between equal items. Here every pair of frames goes through the same operations in the same
order. Numba does not keep a tile in registers by itself, so the loop is spelt out for its code generator.
"""

from collections.abc import Callable
from typing import Any

from llvmlite import ir
from numba import types
from numba.core import cgutils
from numba.extending import intrinsic

ROWS, LANES = 8, 16


def _tile(factors: Callable[[ir.IRBuilder, list[Any], list[Any]], tuple[Any, Any]], parts: int = 1) -> Any:
    """A function that sums, over the dimensions, the product of two `factors` of a pair of frames.

    `tile(frames, rows, row, packed, tile, out)` compares `frames[rows[row : row + ROWS]]` with the frames
    that are the columns of `packed[tile]`, and writes at `out[row, tile * LANES]`. It checks no bounds.
    A frame is `parts` vectors end to end, and `factors` gets one entry of each.
    """

    def generate(context: Any, builder: ir.IRBuilder, signature: Any, arguments: Any) -> None:
        _, _, row, _, tile, _ = arguments
        index = row.type
        vector = ir.VectorType(context.get_value_type(signature.args[0].dtype), LANES)
        first_lane = ir.Constant(ir.VectorType(ir.IntType(32), LANES), None)
        frames, rows, packed, out = (
            (signature.args[i], context.make_array(signature.args[i])(context, builder, arguments[i]))
            for i in (0, 1, 3, 5)
        )

        def at(array: Any, *indices: Any) -> Any:
            return cgutils.get_item_pointer(context, builder, array[0], array[1], indices)

        def lanes(array: Any, *indices: Any) -> Any:
            return builder.bitcast(at(array, *indices), vector.as_pointer())

        def broadcast(value: Any) -> Any:
            single = builder.insert_element(vector(None), value, index(0))
            return builder.shuffle_vector(single, single, first_lane)

        dim = builder.sdiv(builder.extract_value(frames[1].shape, 1), index(parts))
        places = [builder.add(row, index(i)) for i in range(ROWS)]
        sources = [builder.load(at(rows, place)) for place in places]
        sums = [cgutils.alloca_once_value(builder, vector(None)) for _ in places]
        with cgutils.for_range(builder, dim) as loop:
            entries = [builder.add(loop.index, builder.mul(dim, index(part))) for part in range(parts)]
            y = [builder.load(lanes(packed, tile, entry, index(0)), align=4) for entry in entries]
            for source, total in zip(sources, sums, strict=True):
                x = [broadcast(builder.load(at(frames, source, entry))) for entry in entries]
                product = builder.fmul(*factors(builder, x, y), flags=["contract"])
                builder.store(builder.fadd(builder.load(total), product, flags=["contract"]), total)
        for place, total in zip(places, sums, strict=True):
            builder.store(builder.load(total), lanes(out, place, builder.mul(tile, index(LANES))), align=4)

    def typed(_: Any, frames: Any, rows: Any, row: Any, packed: Any, tile: Any, out: Any) -> Any:
        return types.void(frames, rows, types.intp, packed, types.intp, out), generate

    return intrinsic(typed)


dot_tile = _tile(lambda builder, x, y: (x[0], y[0]))
square_tile = _tile(lambda builder, x, y: (builder.fsub(x[0], y[0]),) * 2)
divergence_tile = _tile(lambda builder, x, y: (builder.fsub(x[0], y[0]), builder.fsub(x[1], y[1])), parts=2)
