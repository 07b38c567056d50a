% ProbLog's arithmetic, which is Python's: / gives a float, // and rem round down, and round/1 goes to even.
:- module(abl_arithmetic, [value/3, evaluated/3, on_integers/3]).

:- set_prolog_flag(optimise, true).

%!  on_integers(+Expression, -Native, -Tests) is semidet.
%   Where the Tests succeed, SWI-Prolog's own is/2 gives Native the same value.
on_integers(Expression, Native, Tests) :-
    native(Expression, Native, Divisors, []), term_variables(Expression, Variables),
    tests(Variables, Divisors, Tests).

native(X, X) --> { var(X) ; integer(X) }, !.
native(-X, -A) --> native(X, A).
native(abs(X), abs(A)) --> native(X, A).
native(Term, Native) -->
    { Term =.. [Name, X, Y] }, native(X, A), native(Y, B),
    (   { memberchk(Name, [+, -, *, min, max]) } -> { Native =.. [Name, A, B] }
    ;   { memberchk(Name-Same, [(//)-(div), (div)-(div), (mod)-(mod), (rem)-(mod)]), Native =.. [Same, A, B] }, [B]
    ).

tests([], [], true).
tests([], [Divisor|Divisors], (Tests, Divisor =\= 0)) :- tests([], Divisors, Tests).
tests([Variable|Variables], Divisors, (integer(Variable), Tests)) :- tests(Variables, Divisors, Tests).

%!  evaluated(+Expression, +Place, ?Number) is semidet.
%   ProbLog keeps 15 decimals of a result, so 0.1 + 0.2 is 0.3. From 8 up, a float has no more.
evaluated(Expression, Place, Number) :-
    value(Expression, Place, Exact),
    (   float(Exact), abs(Exact) < 8, Exact * 1024 =\= truncate(Exact * 1024)
    ->  format(string(Text), "~15f", [Exact]), number_string(Number0, Text), Number = Number0
    ;   Number = Exact
    ).

%!  value(+Expression, +Place, -Number) is det.
value(Number, _, Number) :- number(Number), !.
value(Expression, Place, Number) :-
    catch(value(Expression, Number), error(Why, _), throw(abl_arithmetic(Why, Expression, Place))).

value(X, X) :- number(X), !.
value(X, _) :- var(X), !, throw(error(instantiation_error, _)).
value(X, Number) :- compound(X), compound_name_arguments(X, Name, Arguments),
    (   Arguments = [Y, Z] -> value(Y, A), value(Z, B), binary(Name, A, B, Number)
    ;   Arguments = [Y], value(Y, A), unary(Name, A, Number)
    ), !.
value(X, Number) :- memberchk(X, [pi, e, inf, nan, epsilon]), !, Number is X.
value(X, _) :- functor(X, Name, Arity), throw(error(type_error(evaluable, Name/Arity), _)).

binary(+, A, B, C) :- C is A + B.
binary(-, A, B, C) :- C is A - B.
binary(*, A, B, C) :- C is A * B.
binary(/, A, B, C) :- C is float(A) / B.
binary(//, A, B, C) :- divided(A, B, C, _).
binary(div, A, B, C) :- divided(A, B, C, _).
binary(mod, A, B, C) :- divided(A, B, _, C).
binary(rem, A, B, C) :- divided(A, B, _, C).
binary(**, A, B, C) :- ( integer(A), integer(B), B >= 0 -> C is A ^ B ; binary(exp, A, B, C) ).
binary(^, A, B, C) :- binary(**, A, B, C).
binary(exp, A, B, C) :- C is float(float(A) ** float(B)).
binary(min, A, B, C) :- ( B < A -> C = B ; C = A ).
binary(max, A, B, C) :- ( B > A -> C = B ; C = A ).
binary(atan, A, B, C) :- C is atan2(A, B).
binary(atan2, A, B, C) :- C is atan2(A, B).
binary(/\, A, B, C) :- C is A /\ B.
binary(\/, A, B, C) :- C is A \/ B.
binary(xor, A, B, C) :- C is A xor B.
binary(#, A, B, C) :- C is A xor B.
binary(><, A, B, C) :- C is A xor B.
binary(<<, A, B, C) :- C is A << B.
binary(>>, A, B, C) :- C is A >> B.

divided(A, B, Quotient, Rest) :- integer(A), integer(B), !, divmod(A, B, Quotient, Rest).
divided(A, B, Quotient, Rest) :-
    Whole is floor(rational(A) rdiv rational(B)),
    Quotient is float(Whole), Rest is float(rational(A) - Whole * rational(B)).

unary(+, A, A).
unary(-, A, B) :- B is -A.
unary(integer, A, B) :- B is truncate(A).
unary(float_integer_part, A, B) :- B is truncate(A).
unary(float_fractional_part, A, B) :- B is A - truncate(A).
unary(sign, A, B) :- B is truncate(sign(A)).
unary(round, A, B) :- ( abs(A - truncate(A)) =:= 0.5 -> B is 2 * round(A / 2) ; B is round(A) ).
unary(Name, A, B) :-
    (   memberchk(Name, [\, abs, float, ceiling, floor, truncate]) -> Call =.. [Name, A]
    ;   memberchk(Name, [exp, log, log10, sqrt, sin, cos, tan, asin, acos, atan, sinh, cosh, tanh, asinh, acosh,
                         atanh, lgamma, erf, erfc]),
        Inner =.. [Name, float(A)], Call = float(Inner)
    ),
    B is Call.
