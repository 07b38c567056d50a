% Two handwritten digits and their sum.
concept(digit, D) :- between(0, 9, D).
inputs(2).
logic_forward([A, B], Sum) :- Sum is A + B.
