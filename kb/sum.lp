% A row of handwritten digits and their sum.
#const digits = 16.

concept(digit, 0..9).
inputs(digits).

% Equal tuples count once, so each term names its input.
result(S) :- S = #sum { V, I : digit(I, V) }.
