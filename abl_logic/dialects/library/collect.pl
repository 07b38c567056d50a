% ProbLog's library(collect): Goal => Group/name(...) calls collect_name(Goal, Group, ...).
:- use_module(library(lists)).
:- use_module(library(apply)).
:- use_module(library(string)).

'=>'(Goal, Request) :-
    ( Request = Group/Collector ; Request \= _/_, Group = none, Collector = Request ),
    Collector =.. [Name|Arguments], '$joined'('', [collect_, Name], Whole),
    Call =.. [Whole, Goal, Group|Arguments], call(Call).

collectgroup(Goal, Value, Group, Values) :- all_or_none((Group, Value), Goal, Pairs), enum_groups(Pairs, Group, Values).

collect_list(Goal, Value, Values) :- collectgroup(Goal, Value, none, Values).
collect_list(Goal, Group, Value, Values) :- collectgroup(Goal, Value, Group, Values).
