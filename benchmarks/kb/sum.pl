% A row of digits and their sum.
digits(16).

concept(digit, D) :- between(0, 9, D).
inputs(N) :- digits(N).

logic_forward(Digits, Sum) :- foldl([D, Before, After]>>(After is Before + D), Digits, 0, Sum).
