% Conditions on the labels.
%
% A *base* is a variable with numbered values: a label, or something that is derived from other bases. A
% *guard* is an ordered list of Base-Mask, and holds where each base has a value whose bit is in its mask.
% `Known` is a guard that may be taken for granted. A derived base means something only on the paths that
% made it, so a guard is always read together with those of the goals around it.
:- module(abl_guards, [forget_guards/0, fresh/1, made/3, new_base/3, define/3, definition/2, opaque/1,
                       open_values/3, narrowed/4, both/3, assuming/3, either/3, single/2, opposite/3,
                       choice/5, shared/2, all_exclusive/1, union_of/2, bits/3]).
:- set_prolog_flag(optimise, true).

:- dynamic values/2, definition/2, implies/2.

%!  definition(?Base, ?Definition) is nondet.
%   One of these, as rules.py reads them; an axis is [Base, Masks], and a cell has one mask of each axis.
%     - label
%     - cases(Cases): for each value a list of guards, any of which will do
%     - partial(Cases): likewise from the value 1 on, and 0 where no other holds
%     - cells(Axes): a value for each cell
%     - groups(Axes, Groups): for each value the numbers of its cells
%     - sum(Left, Right, Least, Bits): a value for each bit, which is the sum less Least; see sums.pl

forget_guards :-
    retractall(values(_, _)), retractall(definition(_, _)), retractall(implies(_, _)),
    ( nb_current(abl_made, Old) -> trie_destroy(Old) ; true ),
    trie_new(Made), nb_setval(abl_made, Made), flag(abl_numbers, _, 0).

fresh(Number) :- flag(abl_numbers, Number, Number + 1).

%!  opaque(+Why)
%   The goal at hand cannot be run on symbols. One around it may still be run on each of their values.
opaque(Why) :- throw(abl_opaque(Why)).

%!  made(+Key, -Value, :Make) is det.
%   Make runs once for all variants of Key.
:- meta_predicate made(+, -, 0).
made(Key, Value, Make) :-
    nb_getval(abl_made, Made), variant_sha1(Key, Hash),
    ( trie_lookup(Made, Hash, Old) -> Value = Old ; Make, trie_update(Made, Hash, Value) ).

%!  new_base(+Definition, +Count, -Base) is det.
new_base(Definition, Count, Base) :- made(Definition, Base, ( fresh(Base), define(Base, Definition, Count) )).

define(Base, Definition, Count) :-
    retractall(values(Base, _)), retractall(definition(Base, _)),
    ( Definition = sum(_, _, _, Values) -> true ; Values is (1 << Count) - 1 ),
    assertz(values(Base, Values)), assertz(definition(Base, Definition)).

%!  union_of(+Masks, -Mask) is det.
union_of(Masks, Mask) :- union_of(Masks, 0, Mask).

union_of([], Mask, Mask).
union_of([Its|Masks], Before, Mask) :- After is Before \/ Its, union_of(Masks, After, Mask).

%!  open_values(+Base, +Known, -Mask) is det.
open_values(Base, Known, Mask) :- ( memberchk(Base-Its, Known) -> Mask = Its ; values(Base, Mask) ).

%!  narrowed(+Base, +Mask, +Known, -Guard) is semidet.
%   The guard that the base is within Mask: none if that is known, and failure if it cannot be.
narrowed(Base, Mask, Known, Guard) :-
    open_values(Base, Known, Open), Left is Mask /\ Open, Left =\= 0,
    ( Left =:= Open -> Guard = [] ; Guard = [Base-Left] ).

%!  both(+Guard1, +Guard2, -Guard) is semidet.
both([], Guard, Guard) :- !.
both(Guard, [], Guard) :- !.
both([A-M|As], [B-N|Bs], [Test|Tests]) :-
    (   A < B -> Test = A-M, both(As, [B-N|Bs], Tests)
    ;   A > B -> Test = B-N, both([A-M|As], Bs, Tests)
    ;   Mask is M /\ N, Mask =\= 0, Test = A-Mask, both(As, Bs, Tests)
    ).

%!  assuming(+Guard, +Known, -More) is semidet.
assuming(Guard, Known, More) :- both(Guard, Known, Both), foldl(with_implied, Guard, Both, More).

with_implied(Base-Mask, Known, More) :-
    ( Mask == 2, implies(Base, Guard) -> both(Guard, Known, More) ; More = Known ).

%!  either(+Guards, +Known, -Guard) is det.
%   It holds where any of Guards does, of which there are some.
either([Guard], _, Guard) :- !.
either(Guards, Known, Guard) :-
    shared(Guards, Shared), own_parts(Shared, Known, Guards, Parts),
    ( Parts = [Part] -> true ; flag_for(Parts, Part) ), both(Shared, Part, Guard).

flag_for(Guards, [Base-2]) :-
    new_base(partial([Guards]), 2, Base),
    ( Guards = [Guard], \+ implies(Base, _) -> assertz(implies(Base, Guard)) ; true ).

%!  single(+Guard, -Same) is det.
%   The same condition in at most one test, so that it and its opposite are seen to cover all.
single(Guard, Same) :- ( Guard = [_, _|_] -> flag_for([Guard], Same) ; Same = Guard ).

%!  opposite(+Guard, +Known, -Opposite) is semidet.
opposite(Guard, Known, Opposite) :-
    single(Guard, [Base-Mask]), Others is \Mask, narrowed(Base, Others, Known, Opposite).

%!  choice(+Cases, +Known, -Guard, -Base, -Masks) is det.
%   Of several cases, each a list of guards, no two hold together. Where Guard holds one does, and Base says
%   which.
choice(Cases, Known, Guard, Base, Masks) :-
    append(Cases, Guards), shared(Guards, Shared),
    maplist(own_parts(Shared, Known), Cases, Own), append(Own, Parts), fewest(Parts, Known, Any),
    length(Cases, Count),
    (   maplist(only_test(Base), Own, Masks), Any = [Some] -> true
    ;   Any = [Some] -> new_base(cases(Own), Count, Base), bits(Own, 1, Masks)
    ;   All is Count + 1, new_base(partial(Own), All, Base), bits(Own, 2, Masks), narrowed(Base, \1, [], Some)
    ),
    both(Shared, Some, Guard).

%!  bits(+Items, +First, -Masks) is det.
bits([], _, []).
bits([_|Items], Mask, [Mask|Masks]) :- Next is Mask << 1, bits(Items, Next, Masks).

only_test(Base, [[Base-Mask]], Mask).

%!  shared(+Guards, -Tests) is det.
shared([First|Guards], Shared) :- shared(Guards, First, Shared).

shared([Guard|Guards], Before, Shared) :- Before \== [], !,
    ord_intersection(Before, Guard, After), shared(Guards, After, Shared).
shared(_, Shared, Shared).

own_parts([], Known, Guards, Parts) :- !, fewest(Guards, Known, Parts).
own_parts(Shared, Known, Guards, Parts) :- maplist(without(Shared), Guards, Own), fewest(Own, Known, Parts).

without(Shared, Guard, Own) :- ord_subtract(Guard, Shared, Own).

% Neighbours that differ in one test are joined, which undoes the forks of a decision tree.
fewest(Guards, Known, Fewest) :-
    sort(Guards, Sorted), join_all(Sorted, Known, [], Joined),
    ( memberchk([], Joined) -> Fewest = [[]] ; Fewest = Joined ).

join_all([], _, Joined, Joined).
join_all([Guard|Guards], Known, Before, Joined) :-
    (   Before = [Last|Earlier], joined(Last, Guard, Known, Wider)
    ->  join_all([Wider|Guards], Known, Earlier, Joined)
    ;   join_all(Guards, Known, [Guard|Before], Joined)
    ).

joined([Base-M|As], [Base-N|Bs], Known, Guard) :-
    (   As == Bs
    ->  Mask is M \/ N, open_values(Base, Known, Open),
        ( Open /\ Mask =:= Open -> Guard = As ; Guard = [Base-Mask|As] )
    ;   M == N, Guard = [Base-M|Rest], joined(As, Bs, Known, Rest)
    ).

%!  all_exclusive(+Guards) is semidet.
%   Their tests show that no two hold together. Sorting them by a base that all test saves trying each pair.
all_exclusive([]) :- !.
all_exclusive([_]) :- !.
all_exclusive(Guards) :-
    Guards = [First, Second|_], \+ both(First, Second, _),
    (   member(Base-_, First), maplist(by_mask(Base), Guards, Pairs), keysort(Pairs, Sorted),
        group_pairs_by_key(Sorted, Groups), Groups = [_, _|_], pairs_keys_values(Groups, Masks, Parts),
        foldl(disjoint, Masks, 0, _)
    ->  maplist(all_exclusive, Parts)
    ;   \+ ( append(_, [Guard|Later], Guards), member(Other, Later), both(Guard, Other, _) )
    ).

by_mask(Base, Guard, Mask-Guard) :- memberchk(Base-Mask, Guard).

disjoint(Mask, Before, After) :- Mask /\ Before =:= 0, After is Mask \/ Before.
