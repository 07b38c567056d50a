% An equation a + b = c in the digits 0 and 1, where + is an unknown operation. The result is whether it holds.
#const longest = 10.
concept(symbol, (0; 1; "+"; "=")).
inputs(5..longest).

% The operation is a commutative table. An entry is a carry and a digit; a blank changes nothing.
hypothesis(plus(A, B), ((blank; 0; 1), 0..1)) :- A = 0..1, B = A..1.
table(A, B, Carry, D;  B, A, Carry, D) :- chosen(plus(A, B), (Carry, D)).
table(D, blank, blank, D;  blank, D, blank, D) :- D = (0; 1; blank).

% Two signs cut the equation into three numbers, each from one input to another.
signs(P, E) :- symbol(P, "+"), symbol(E, "="), 0 < P < E - 1 < N - 2, length(N), N - 2 { symbol(_, 0..1) }.
:- not signs(_, _).
span(a, 0, P - 1;  b, P + 1, E - 1;  c, E + 1, N - 1) :- signs(P, E), length(N).

% Columns count from the right, and a number is blank beyond its first digit.
column(0..N - 4) :- length(N).
digit(X, K, D) :- span(X, From, To), column(K), From <= To - K, symbol(To - K, D), D = 0..1.
digit(X, K, blank) :- span(X, From, To), column(K), From > To - K.

% A column combines its digits, and then those with the carry. If both steps carry, the second counts.
carry(0, blank).
steps(K, C1, C2, D) :- digit(a, K, A), digit(b, K, B), table(A, B, C1, S), carry(K, C), table(S, C, C2, D).
carry(K + 1, C) :- steps(K, C, blank, _).
carry(K + 1, C) :- steps(K, _, C, _), C != blank.

result(false) :- steps(K, _, _, D), not digit(c, K, D).
result(true) :- not result(false).
