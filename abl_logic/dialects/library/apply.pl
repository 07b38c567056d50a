% ProbLog's library(apply). The goal may be probabilistic, so each of its outcomes has a clause.
:- module(apply, [include/3, exclude/3, partition/4, partition/5, convlist/3, foldl_noinit/3,
    maplist/2, maplist/3, maplist/4, maplist/5, foldl/4, foldl/5, foldl/6, foldl/7,
    scanl/4, scanl/5, scanl/6, scanl/7]).

include(Test, List, Passed) :- partition(Test, List, Passed, _).
exclude(Test, List, Failed) :- partition(Test, List, _, Failed).

partition(_, [], [], []).
partition(Test, [Item|Items], Passed, Failed) :-
    (   call(Test, Item), Passed = [Item|Yes], Failed = No
    ;   \+ call(Test, Item), Passed = Yes, Failed = [Item|No]
    ),
    partition(Test, Items, Yes, No).

partition(_, [], [], [], []).
partition(Compare, [Item|Items], Less, Equal, Greater) :-
    (   call(Compare, Item, '<'), [Less, Equal, Greater] = [[Item|Ls], Es, Gs]
    ;   call(Compare, Item, '='), [Less, Equal, Greater] = [Ls, [Item|Es], Gs]
    ;   call(Compare, Item, '>'), [Less, Equal, Greater] = [Ls, Es, [Item|Gs]]
    ),
    partition(Compare, Items, Ls, Es, Gs).

convlist(_, [], []).
convlist(Goal, [Item|Items], Results) :-
    ( call(Goal, Item, Result), Results = [Result|More] ; \+ call(Goal, Item, _), Results = More ),
    convlist(Goal, Items, More).

foldl_noinit(_, [], []).
foldl_noinit(Goal, [Start|Items], End) :- foldl(Goal, Items, Start, End).

maplist(_, []).
maplist(Goal, [A|As]) :- call(Goal, A), maplist(Goal, As).
maplist(_, [], []).
maplist(Goal, [A|As], [B|Bs]) :- call(Goal, A, B), maplist(Goal, As, Bs).
maplist(_, [], [], []).
maplist(Goal, [A|As], [B|Bs], [C|Cs]) :- call(Goal, A, B, C), maplist(Goal, As, Bs, Cs).
maplist(_, [], [], [], []).
maplist(Goal, [A|As], [B|Bs], [C|Cs], [D|Ds]) :- call(Goal, A, B, C, D), maplist(Goal, As, Bs, Cs, Ds).

foldl(_, [], End, End).
foldl(Goal, [A|As], Start, End) :-
    call(Goal, A, Start, Next), foldl(Goal, As, Next, End).
foldl(_, [], [], End, End).
foldl(Goal, [A|As], [B|Bs], Start, End) :-
    call(Goal, A, B, Start, Next), foldl(Goal, As, Bs, Next, End).
foldl(_, [], [], [], End, End).
foldl(Goal, [A|As], [B|Bs], [C|Cs], Start, End) :-
    call(Goal, A, B, C, Start, Next), foldl(Goal, As, Bs, Cs, Next, End).
foldl(_, [], [], [], [], End, End).
foldl(Goal, [A|As], [B|Bs], [C|Cs], [D|Ds], Start, End) :-
    call(Goal, A, B, C, D, Start, Next), foldl(Goal, As, Bs, Cs, Ds, Next, End).

scanl(_, [], _, []).
scanl(Goal, [A|As], Start, [Next|Later]) :-
    call(Goal, A, Start, Next), scanl(Goal, As, Next, Later).
scanl(_, [], [], _, []).
scanl(Goal, [A|As], [B|Bs], Start, [Next|Later]) :-
    call(Goal, A, B, Start, Next), scanl(Goal, As, Bs, Next, Later).
scanl(_, [], [], [], _, []).
scanl(Goal, [A|As], [B|Bs], [C|Cs], Start, [Next|Later]) :-
    call(Goal, A, B, C, Start, Next), scanl(Goal, As, Bs, Cs, Next, Later).
scanl(_, [], [], [], [], _, []).
scanl(Goal, [A|As], [B|Bs], [C|Cs], [D|Ds], Start, [Next|Later]) :-
    call(Goal, A, B, C, D, Start, Next), scanl(Goal, As, Bs, Cs, Ds, Next, Later).
