% The signed difference of two numbers: its sign, and then the digits of its size.
#const digits = 8.
concept(digit, 0..9).
inputs(2 * digits).

column(0..digits - 1).
gap(I, A - B) :- column(I), digit(I, A), digit(digits + I, B).

same(-1).
same(I) :- same(I - 1), gap(I, 0).
negative :- same(I - 1), gap(I, G), G < 0.
sign(-1) :- negative.
sign(1) :- not negative.

borrow(digits - 1, 0).
rest(I, S * G - B) :- gap(I, G), sign(S), borrow(I, B).
borrow(I - 1, 1) :- rest(I, R), R < 0.
borrow(I - 1, 0) :- rest(I, R), R >= 0.

result(0, S) :- sign(S).
result(I + 1, (R + 10) \ 10) :- rest(I, R).
