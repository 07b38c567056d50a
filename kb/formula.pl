% A handwritten formula such as 7 - 2 / 3, and its exact value.
% Digits alternate with operators, and * and / bind more tightly than + and -.
concept(symbol, S) :- digit(S) ; member(S, [+, -, *, /]).
inputs(N) :- member(N, [1, 3, 5, 7]).

digit(D) :- member(D, [1, 2, 3, 4, 5, 6, 7, 8, 9]).

logic_forward([First|Rest], Value) :- digit(First), value(Rest, 0, First, Value).

% Reading from the left, keep the sum of the finished terms and the term at hand.
value([], Sum, Term, Value) :- Value is Sum + Term.
value([Operator, D|Rest], Sum0, Term0, Value) :-
    digit(D),
    step(Operator, D, Sum0, Term0, Sum, Term),
    value(Rest, Sum, Term, Value).

step(+, D, Sum0, Term0, Sum, D) :- Sum is Sum0 + Term0.
step(-, D, Sum0, Term0, Sum, Term) :- Sum is Sum0 + Term0, Term is -D.
step(*, D, Sum, Term0, Sum, Term) :- Term is Term0 * D.
step(/, D, Sum, Term0, Sum, Term) :- Term is Term0 rdiv D.
