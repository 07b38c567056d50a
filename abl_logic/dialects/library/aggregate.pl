% ProbLog's library(aggregate), on which heads such as p(Group, avg<X>) rest.
:- use_module(library(lists), [enum_groups/4, nth0/3]).
:- use_module(library(apply), [maplist/3]).

aggregate(Function, Value, Group, Goal, (Group, Result)) :-
    all(Group-Value, Goal, Pairs), '$halves'(Pairs, Groups, Values), '$grouped'(Groups, Values, Group, Mine),
    call(Function, Mine, Result).

'$halves'([], [], []).
'$halves'([Left-Right|Pairs], [Left|Lefts], [Right|Rights]) :- '$halves'(Pairs, Lefts, Rights).

avg(Numbers, Mean) :- sum(Numbers, Total), length(Numbers, Count), Mean is Total / Count.

sum(Numbers, Total) :- sum(Numbers, 0, Total).
sum([], Total, Total).
sum([Number|Numbers], Before, Total) :- After is Before + Number, sum(Numbers, After, Total).

min([First|Rest], Least) :- min(Rest, First, Least).
min([], Least, Least).
min([Number|Numbers], Before, Least) :- After is min(Before, Number), min(Numbers, After, Least).

max([First|Rest], Most) :- max(Rest, First, Most).
max([], Most, Most).
max([Number|Numbers], Before, Most) :- After is max(Number, Before), max(Numbers, After, Most).
