% Labels that are bound only when the program needs them, and a result that prunes as it is built.
%
% A label is an attributed variable. Binding it, here or by the program's own unification, adds its cost to
% what the branch has spent, and fails once that reaches the bound.
:- module(abl_lazy, [new_labels/4, settle/2, resume/1, expect/2]).
:- use_module(values).
:- set_prolog_flag(optimise, true).

%!  new_labels(+Options, +Allowance, -Labels, -Columns) is det.
%   Options holds, for each label, its o(Cost, Change, Column, Value) by ascending cost. Columns is a term
%   whose arguments are bound as the labels are. At most Allowance changes are made.
new_labels(Options, Allowance, Labels, Columns) :-
    length(Options, Count),
    functor(Columns, p, Count),
    Table =.. [options|Options],
    b_setval(abl_search, search(Table, Columns, 0, Allowance)),
    numlist(1, Count, Numbers),
    maplist(new_label, Numbers, Labels).

new_label(Number, Label) :- put_attr(Label, abl_lazy, [label(Number)]).

choose(Number, Value) :-
    b_getval(abl_search, Search),
    Search = search(Table, Columns, Spent, Allowance),
    arg(Number, Table, Options),
    (   atomic(Value)
    ->  memberchk(o(Cost, Change, Column, Value), Options), affordable(Spent, Cost, Total)
    ;   option(Options, Spent, Total, Change, Column, Value)
    ),
    (   Change == 0 -> true ; Allowance > 0, Left is Allowance - 1, setarg(4, Search, Left) ),
    setarg(3, Search, Total),
    arg(Number, Columns, Column).

option([o(Cost, ItsChange, ItsColumn, ItsValue)|Dearer], Spent, Total, Change, Column, Value) :-
    affordable(Spent, Cost, ItsTotal),
    (   Total = ItsTotal, Change = ItsChange, Column = ItsColumn, Value = ItsValue
    ;   option(Dearer, Spent, Total, Change, Column, Value)
    ).

affordable(Spent, Cost, Total) :- Total is Spent + Cost, nb_getval(abl_bound, Bound), Total < Bound.

attr_unify_hook(Roles, Other) :-
    (   nonvar(Other) -> play(Roles, Other)
    ;   get_attr(Other, abl_lazy, Its) -> append(Roles, Its, All), put_attr(Other, abl_lazy, All)
    ;   put_attr(Other, abl_lazy, Roles)
    ).

play([], _).
play([Role|Roles], Value) :-
    (   Role = label(Number) -> choose(Number, Value) ; expect(Value, Role) ),
    play(Roles, Value).

%!  settle(+Term, -Pending) is nondet.
%   Make Term what a plain call would have seen: bind its labels, and lift what is expected of its other
%   variables, for a cut or a negation must not feel that. resume/1 puts it back.
settle(Term, Pending) :- term_attvars(Term, Variables), settle_each(Variables, Pending).

settle_each([], []).
settle_each([Variable|Variables], Pending) :-
    (   get_attr(Variable, abl_lazy, Roles)
    ->  del_attr(Variable, abl_lazy),
        (   memberchk(label(_), Roles)
        ->  play(Roles, Value), Variable = Value, Pending = Rest
        ;   Pending = [Variable-Roles|Rest]
        )
    ;   Pending = Rest
    ),
    settle_each(Variables, Rest).

resume([]).
resume([Term-Roles|Pending]) :- play(Roles, Term), resume(Pending).

%!  expect(?Term, +Expectation) is semidet.
%   Fail as soon as Term cannot match. Only a ground term is sure to be judged in full.
expect(_, any) :- !.
expect(Term, Expectation) :- var(Term), !, attr_unify_hook([Expectation], Term).
expect([Item|Items], items(Expectations, End)) :- !,
    (   Expectations = [First|Rest] -> expect(Item, First), expect(Items, items(Rest, End)) ; End == open ).
expect([], items([], _)) :- !.
expect(Term, number(Wanted, _)) :- Term == Wanted, !.
expect(Term, _) :- \+ ground(Term), !.
expect(Term, number(Wanted, Error)) :-
    number_of(Term, Number),
    (   Number =:= Wanted -> true ; abs(Number) < inf, abs(Wanted) < inf, abs(Number - Wanted) =< Error ).
expect(Term, text(Wanted)) :- text_of(Term, Text), atom_string(Wanted, Text).
expect((First, Rest), items(Expectations, End)) :-
    items_of((First, Rest), Items), expect(Items, items(Expectations, End)).
