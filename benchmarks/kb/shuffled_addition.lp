% Long addition whose digits arrive in a scrambled order, written with one rule for a whole column.
#const digits = 100.
#const stride = 73.
concept(digit, 0..9).
inputs(2 * digits).

first(I, A) :- I = 0..digits - 1, digit(I * stride \ (2 * digits), A).
second(I, B) :- I = 0..digits - 1, digit((digits + I) * stride \ (2 * digits), B).

carry(digits - 1, 0).
carry(I - 1, (A + B + C) / 10) :- first(I, A), second(I, B), carry(I, C).
result(I + 1, (A + B + C) \ 10) :- first(I, A), second(I, B), carry(I, C).
result(0, C) :- carry(-1, C).
