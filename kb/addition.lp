% Two handwritten digits and their sum.
concept(digit, 0..9).
inputs(2).
result(A + B) :- digit(0, A), digit(1, B).
