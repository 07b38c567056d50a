% An equation a + b = c in any base. It has no result: all that is known of an example is that it is true.
% The inputs are a and b, of `digits` digits each, then c, of `digits` + 1, most significant digit first.
#const base = 10.
#const digits = 1.

concept(digit, 0..base - 1).
inputs(3 * digits + 1).

% Columns are numbered from the left, and the carry into column I comes from column I + 1.
column(0..digits - 1).
pair(I, A + B) :- column(I), digit(I, A), digit(digits + I, B).
c(I, C) :- I = -1..digits - 1, digit(2 * digits + 1 + I, C).

carry(digits - 1, 0).
total(I, P + C) :- pair(I, P), carry(I, C).
carry(I - 1, T / base) :- total(I, T).

:- total(I, T), not c(I, T \ base).
:- carry(-1, C), not c(-1, C).
