% ProbLog's library(lists). There is no cut, so the clauses of a predicate exclude each other by their tests.
:- module(lists, [member/2, memberchk/2, append/2, append/3, prefix/2, select/3, select/4, selectchk/3,
    selectchk/4, nextto/3, delete/3, nth0/3, nth0/4, nth1/3, nth1/4, last/2, proper_length/2, same_length/2,
    reverse/2, permutation/2, flatten/2, max_member/2, min_member/2, sum_list/2, max_list/2, min_list/2,
    numlist/3, is_set/1, list_to_set/2, intersection/3, union/3, subset/2, subtract/3, enum_groups/3,
    enum_groups/4, select_uniform/4, select_weighted/4, select_weighted/5]).
:- native([member/2, memberchk/2, append/2, append/3, prefix/2, select/3, select/4, selectchk/3, selectchk/4,
    nextto/3, delete/3, nth0/3, nth0/4, nth1/3, nth1/4, placed/5, last/2, proper_length/2, same_length/2,
    reverse/2, onto/3, flatten/2, leaves/3, max_member/2, min_member/2, sum_list/2, max_list/2, min_list/2,
    summed/3, extreme/4, wins/3, numlist/3, is_set/1, list_to_set/2, unseen/3, differs/2, intersection/3, union/3,
    subset/2, subtract/3, enum_groups/3, enum_groups/4, halves/3]).

member(Item, [First|Rest]) :- Item = First ; member(Item, Rest).

memberchk(Item, [First|Rest]) :- Item = First ; Item \= First, memberchk(Item, Rest).

append([], Back, Back).
append([First|Front], Back, [First|Rest]) :- append(Front, Back, Rest).

append([], []).
append([List|Lists], Whole) :- append(List, Rest, Whole), append(Lists, Rest).

prefix(Front, Whole) :- append(Front, _, Whole).

select(Item, [First|Rest], Left) :- Item = First, Left = Rest ; Left = [First|More], select(Item, Rest, More).

selectchk(Item, [First|Rest], Left) :-
    Item = First, Left = Rest ; Item \= First, Left = [First|More], selectchk(Item, Rest, More).

% Unlike Prolog's, these two say nothing about the other items.
select(Old, [A|As], New, [B|Bs]) :- Old-New = A-B ; select(Old, As, New, Bs).
selectchk(Old, [A|As], New, [B|Bs]) :- Old-New = A-B ; Old-New \= A-B, selectchk(Old, As, New, Bs).

nextto(Left, Right, List) :- append(_, [Left, Right|_], List).

delete([], _, []).
delete([First|Rest], Unwanted, Left) :-
    ( First \= Unwanted, Left = [First|More] ; \+ First \= Unwanted, Left = More ), delete(Rest, Unwanted, More).

nth0(Index, List, Item) :- placed(List, 0, Index, Item, _).
nth0(Index, List, Item, Left) :- placed(List, 0, Index, Item, Left).
nth1(Index, List, Item) :- placed(List, 1, Index, Item, _).
nth1(Index, List, Item, Left) :- placed(List, 1, Index, Item, Left).

placed([Item|Rest], Index, Index, Item, Rest).
placed([First|Rest], Here, Index, Item, [First|Left]) :-
    ( var(Index) ; nonvar(Index), Here < Index ), Next is Here + 1, placed(Rest, Next, Index, Item, Left).

last(List, Item) :- append(_, [Item], List).

proper_length(List, Count) :- is_list(List), length(List, Count).

same_length(Known, Other) :- length(Known, Count), length(Other, Count).

reverse(List, Backwards) :- onto(List, [], Backwards).

onto([], Pile, Pile).
onto([First|Rest], Pile, Whole) :- onto(Rest, [First|Pile], Whole).

permutation([], []).
permutation(List, [Item|Items]) :- List = [_|_], select(Item, List, Left), permutation(Left, Items).

flatten(Tree, List) :- leaves(Tree, Found, []), List = Found.

leaves(Tree, List, After) :-
    \+ is_list(Tree), List = [Tree|After]
    ; Tree == [], List = After
    ; is_list(Tree), Tree = [First|Rest], leaves(First, List, Between), leaves(Rest, Between, After).

sum_list(Numbers, Sum) :- summed(Numbers, 0, Sum).

summed([], Sum, Sum).
summed([Number|Numbers], Before, Sum) :- After is Before + Number, summed(Numbers, After, Sum).

max_list([First|Rest], Best) :- extreme(Rest, larger, First, Best).
min_list([First|Rest], Best) :- extreme(Rest, smaller, First, Best).
max_member([First|Rest], Best) :- extreme(Rest, later, First, Best).
min_member([First|Rest], Best) :- extreme(Rest, earlier, First, Best).

extreme([], _, Best, Best).
extreme([Item|Items], How, Held, Best) :-
    ( wins(How, Held, Item), Kept = Held ; \+ wins(How, Held, Item), Kept = Item ), extreme(Items, How, Kept, Best).

wins(larger, A, B) :- A > B.
wins(smaller, A, B) :- A < B.
wins(later, A, B) :- A @> B.
wins(earlier, A, B) :- A @< B.

numlist(From, To, [From|Rest]) :- From = To, Rest = [] ; From < To, Next is From + 1, numlist(Next, To, Rest).

is_set(List) :- sort(List, Distinct), same_length(List, Distinct).

list_to_set(List, Set) :- unseen(List, [], Set).

unseen([], _, []).
unseen([Item|Items], Seen, Set) :-
    ( differs(Seen, Item), Set = [Item|More] ; \+ differs(Seen, Item), Set = More ), unseen(Items, [Item|Seen], More).

differs([], _).
differs([Other|Others], Item) :- Other \== Item, differs(Others, Item).

intersection([], _, []).
intersection([Item|Items], Other, Both) :-
    ( memberchk(Item, Other), Both = [Item|More] ; \+ memberchk(Item, Other), Both = More ),
    intersection(Items, Other, More).

subtract([], _, []).
subtract([Item|Items], Other, Left) :-
    ( memberchk(Item, Other), Left = More ; \+ memberchk(Item, Other), Left = [Item|More] ),
    subtract(Items, Other, More).

union(Some, Other, Either) :- subtract(Some, Other, Only), append(Only, Other, Either).

subset(Some, Other) :- subtract(Some, Other, []).

enum_groups(Pairs, Key, Group) :- halves(Pairs, Keys, Values), '$grouped'(Keys, Values, Key, Group).
enum_groups(Keys, Values, Key, Group) :- '$grouped'(Keys, Values, Key, Group).

halves([], [], []).
halves([Pair|Pairs], [Left|Lefts], [Right|Rights]) :- arg(1, Pair, Left), arg(2, Pair, Right), halves(Pairs, Lefts, Rights).

select_uniform(Name, Items, Item, Left) :-
    length(Items, Count), Count > 0, Share is 1 / Count, findall(Share, between(1, Count, _), Weights),
    select_weighted(Name, Weights, Items, Item, Left).

select_weighted(Name, Pairs, Item, Left) :- halves(Pairs, Weights, Items), select_weighted(Name, Weights, Items, Item, Left).
select_weighted(Name, Weights, Items, Item, Left) :-
    sum_list(Weights, Total), Total > 0, drawn(Items, Weights, Total, Name, Item, Left).

% One toss for each item in turn. Draws of one name share the tosses at which the same items are left.
drawn([Item], [_|_], _, _, Item, []).
drawn([First, Second|Rest], [Weight|Weights], Total, Name, Item, Left) :-
    Chance is Weight / Total, Others = [Second|Rest],
    (   stops(Name, Chance, Weights, First, Others), Item = First, Left = Others
    ;   \+ stops(Name, Chance, Weights, First, Others), Left = [First|More], Remaining is Total - Weight,
        drawn(Others, Weights, Remaining, Name, Item, More)
    ).

Chance::stops(_, Chance, _, _, _).
