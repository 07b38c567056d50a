% ProbLog's library(cut): of the rules that are numbered by their first argument, the least that applies.
:- module(cut, [cut/1, cut/2]).

cut(Goal) :- cut(Goal, _).
cut(Goal, Number) :-
    Goal =.. [Name|Arguments], Rule =.. [Name, Number|Arguments],
    all(Number, clause(Rule, _), Numbers), sort(Numbers, Ascending), least(Ascending, Number, Rule).

least([This|Later], Number, Rule) :-
    Number = This, call(Rule) ; \+ ( Number = This, call(Rule) ), least(Later, Number, Rule).
