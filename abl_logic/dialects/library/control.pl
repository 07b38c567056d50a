% ProbLog's library(control): trying rules in a given order.
cut(Goal, Names) :- cut(Goal, Names, _).
cut(Goal, [This|Later], Taken) :-
    Goal =.. [Name|Arguments], Rule =.. [Name, This|Arguments],
    ( Rule, Taken = This ; \+ Rule, cut(Goal, Later, Taken) ).

on_fail(Goal, Otherwise) :- call(Goal) ; \+ call(Goal), call(Otherwise).
