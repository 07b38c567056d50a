% A strictly increasing sequence of `size` digits. It has no result: every example is known to be sorted.
#const base = 10.
#const size = 4.

concept(digit, 0..base - 1).
inputs(size).

:- digit(I, A), digit(I + 1, B), A >= B.
