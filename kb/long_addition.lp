% Two numbers of `digits` digits each, added column by column.
% The inputs are the first number and then the second, most significant digit first.
% The result is the list of the sum's digits + 1 digits, most significant first.
#const digits = 4.

concept(digit, 0..9).
inputs(2 * digits).

% Columns are numbered from the left, and the carry into column I comes from column I + 1.
column(0..digits - 1).
pair(I, A + B) :- column(I), digit(I, A), digit(digits + I, B).

carry(digits - 1, 0).
total(I, P + C) :- pair(I, P), carry(I, C).
carry(I - 1, T / 10) :- total(I, T).

result(I + 1, T \ 10) :- total(I, T).
result(0, C) :- carry(-1, C).
