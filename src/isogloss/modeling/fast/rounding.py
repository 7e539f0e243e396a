"""Rows of numbers to 8-bit integers and back, each in one pass.

A few channels of an encoder's state are far larger than the rest, and would leave those only a step or two. So each row
is first rotated by a Walsh-Hadamard transform, which spreads every channel over 64. The weights are rotated alike, and
a rotation of both sides leaves their product as it is.
"""

import numpy as np

from isogloss.compiling import compiled

_FAST = {"fastmath": True, "error_model": "numpy"}
_POWER_OF_TWO = tuple(map(np.float32, [0.013534, 0.052011, 0.241443, 0.693004, 1.000003]))  # a polynomial, from 0 to 1

Gate = tuple[float, float]
"""The activation `x * sigmoid(a * x + b * x**3)`, as (a, b). With zeros there is no activation."""


@compiled(**_FAST)
def _mix_quarters(row: np.ndarray, mixed: np.ndarray) -> None:
    """Mix the channels at the same place in each quarter, and put them side by side. A next round then mixes others."""
    size, half = len(row) // 4, np.float32(0.5)
    a, b, c, d = row[:size], row[size:], row[2 * size :], row[3 * size :]
    for place in range(size):
        first_sum, first_difference = a[place] + b[place], a[place] - b[place]
        second_sum, second_difference = c[place] + d[place], c[place] - d[place]
        mixed[4 * place] = half * (first_sum + second_sum)
        mixed[4 * place + 1] = half * (first_difference + second_difference)
        mixed[4 * place + 2] = half * (first_sum - second_sum)
        mixed[4 * place + 3] = half * (first_difference - second_difference)


@compiled(**_FAST)
def _largest(row: np.ndarray) -> np.float32:
    """The largest magnitude. Without its sign, a float's bits sort as it does, and integers compare far faster."""
    bits, most = row.view(np.int32), np.int32(0)
    for place in range(len(bits)):
        most = max(most, np.int32(bits[place] & 0x7FFFFFFF))
    return np.int32(most).view(np.float32)


@compiled(**_FAST)
def round_rows(values: np.ndarray, hop: int, most: int, zero: int, integers: np.ndarray, steps: np.ndarray) -> None:
    """Fill `integers` (rows, width) with rotated rows, and `steps` (rows,) with what 1 stands for in each.

    A row starts at every `hop` of the flat `values`, so rows may overlap. Its integers lie within `most` of `zero`.
    """
    width = integers.shape[1]
    row, spare = np.empty(width, np.float32), np.empty(width, np.float32)
    for index in range(len(steps)):
        _mix_quarters(values[index * hop : index * hop + width], row)
        _mix_quarters(row, spare)
        _mix_quarters(spare, row)
        rounded = integers[index]
        steps[index] = _largest(row) / most
        scale = np.float32(1 / max(steps[index], 1e-30))
        for place in range(width):
            rounded[place] = np.int32(np.rint(row[place] * scale)) + np.int32(zero)


@compiled(**_FAST)
def _exponential(power: np.float32) -> np.float32:
    """To five digits. The C library's would be called for each value alone, and this is done for many at once."""
    twos = min(max(power * np.float32(1.442695), np.float32(-100)), np.float32(100))
    whole = np.floor(twos)
    rest, result = twos - whole, np.float32(0)
    for term in _POWER_OF_TWO:
        result = result * rest + term
    return result * np.int32((np.int32(whole) + np.int32(127)) << np.int32(23)).view(np.float32)


@compiled(**_FAST)
def scale_sums(sums: np.ndarray, surplus: np.ndarray, steps: np.ndarray, bias: np.ndarray, gate: Gate) -> None:
    """Turn the `sums` (rows, outputs) of rounded rows into results, in place. `surplus` is what their zero added."""
    linear, cubic = np.float32(gate[0]), np.float32(gate[1])
    for index in range(len(steps)):
        row, step = sums[index], steps[index]
        for place in range(len(row)):
            row[place] = (row[place] - surplus[place]) * step + bias[place]
        if linear:
            for place in range(len(row)):
                value = row[place]
                row[place] = value / (np.float32(1) + _exponential(-value * (linear + cubic * value * value)))
