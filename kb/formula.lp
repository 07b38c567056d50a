% A handwritten formula such as 7 - 2 / 3, and its exact value.
% Digits alternate with operators, and * and / bind more tightly than + and -.
concept(symbol, (1..9; "+"; "-"; "*"; "/")).
columns(symbol, (1, 2, 3, 4, 5, 6, 7, 8, 9, "+", "-", "*", "/")).
inputs(1; 3; 5; 7).

digit(I, D) :- symbol(I, D), D = 1..9, I \ 2 = 0.
step(I, Operator, D) :- symbol(I - 1, Operator), digit(I, D).

% After input I, the finished terms add up to Sum / Q and the term at hand is Term / Q.
read(0, 0, D, 1) :- digit(0, D).
read(I + 2, Sum + Term,  D * Q, Q) :- read(I, Sum, Term, Q), step(I + 2, "+", D).
read(I + 2, Sum + Term, -D * Q, Q) :- read(I, Sum, Term, Q), step(I + 2, "-", D).
read(I + 2, Sum, Term * D, Q)      :- read(I, Sum, Term, Q), step(I + 2, "*", D).
read(I + 2, Sum * D, Term, Q * D)  :- read(I, Sum, Term, Q), step(I + 2, "/", D).

result(frac(Sum + Term, Q)) :- read(N - 1, Sum, Term, Q), length(N).

% Nothing else is a formula.
:- length(N), not read(N - 1, _, _, _).
