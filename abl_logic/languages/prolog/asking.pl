% A program whose result also says whether some goals hold, each in a part of its own.
:- module(abl_asking, [asking/2]).
:- use_module(facts).
:- use_module(load).

%!  asking(+Texts, +Entry) is det.
%   It defines kb:'asked goals'/2. In a goal, Labels and Result stand for those of Entry.
asking(Texts, entry(Labels, Result, Goal)) :-
    ( Result == '$none' -> Whole = 0 ; Whole = Result ),
    foldl(test(Labels, Whole), Texts, Truths, Goal, Body),
    assertz(kb:('asked goals'(Labels, [Whole|Truths]) :- Body)).

test(Labels, Result, Text, Truth, Before, (Before, ( \+ \+ Goal -> Truth = 1 ; Truth = 0 ))) :-
    (   read_one(Text, Bare, Names),
        ( defined(Bare, Goal) ; reads_chosen, Bare = chosen(_, _), Goal = kb:Bare )
    ->  ignore(memberchk('Labels' = Labels, Names)), ignore(memberchk('Result' = Result, Names))
    ;   format(string(Why),
               "~w is not one call of a predicate that the file defines, such as reach(Labels, a, b)",
               [Text]),
        throw(abl_refused(Why))
    ).
