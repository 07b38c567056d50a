% Joining the paths of a goal, which is what keeps them few.
%
% A *path* is Guard-Outcome, and an outcome is ok(Term) or error([]). Under any one labelling, the paths whose
% guards hold are Prolog's solutions. With the order `set` that is all; otherwise they come as often as in
% Prolog, and in its order. Paths that *exclude* each other can be joined, with symbols for what differs.
:- module(abl_merge, [merged/4, joined/3, first_of/3, any_path/3, by_outcome/2, spelt_out/4]).
:- use_module(guards).
:- use_module(symbols).
:- set_prolog_flag(optimise, true).

%!  merged(+Order, +Paths, +Known, -Fewer) is det.
merged(_, Paths, _, Paths) :- Paths \= [_, _|_], !.
merged(_, Paths, Known, Fewer) :-
    pairs_keys(Paths, Guards), all_exclusive(Guards), !, joined(Paths, Known, Fewer).
merged(set, Paths, Known, Fewer) :- !,
    by_outcome(Paths, Cases), by_shape(Cases, Shapes), foldl(overlapping(Known), Shapes, Fewer, []).
merged(_, Paths, Known, Fewer) :-
    runs(Paths, [], Runs), maplist(joined_run(Known), Runs, Lists), append(Lists, Fewer).

runs([], Run, [Run]).
runs([Guard-Outcome|Paths], Run, Runs) :-
    (   member(Other-_, Run), both(Guard, Other, _)
    ->  Runs = [Run|Rest], runs(Paths, [Guard-Outcome], Rest)
    ;   runs(Paths, [Guard-Outcome|Run], Runs)
    ).

joined_run(Known, Run, Paths) :- joined(Run, Known, Paths).

%!  by_outcome(+Paths, -Cases) is det.
%   A case is Guards-Outcome, for the paths whose outcomes are variants.
by_outcome(Paths, Cases) :-
    map_list_to_pairs(outcome_key, Paths, Keyed), grouped(Keyed, Groups), maplist(case, Groups, Cases).

outcome_key(_-Outcome, Key) :- ( ground(Outcome) -> Key = Outcome ; variant_sha1(Outcome, Key) ).

case(Paths, Guards-Outcome) :- Paths = [_-Outcome|_], pairs_keys(Paths, Guards).

grouped(Pairs, Groups) :-
    keysort(Pairs, Sorted), group_pairs_by_key(Sorted, Keyed), pairs_values(Keyed, Groups).

% Each is Skeleton-Members, and a member is Guards-Leaves.
by_shape(Cases, Shapes) :-
    maplist(shape_key, Cases, Keyed), grouped(Keyed, Groups), maplist(shape, Groups, Shapes).

shape_key(Guards-Outcome, Key-(Skeleton-(Guards-Leaves))) :-
    skeleton(Outcome, Skeleton, Leaves), variant_sha1(Skeleton, Key).

shape(Group, Skeleton-Members) :- Group = [Skeleton-_|_], pairs_values(Group, Members).

%!  joined(+Paths, +Known, -Fewer) is det.
%   For paths whose guards show that they exclude each other: one for each shape, of which that is still so.
joined(Paths, Known, Fewer) :-
    (   Paths = [_, _|_], by_outcome(Paths, Cases), by_shape(Cases, Shapes), \+ same_length(Shapes, Paths)
    ->  by_choice(Shapes, Known, Fewer)
    ;   Fewer = Paths
    ).

by_choice([Skeleton-[Guards-Leaves]], Known, [Guard-Outcome]) :- !,
    either(Guards, Known, Guard), copy_term(Skeleton, Outcome-Leaves).
by_choice(Shapes, Known, Paths) :-
    pairs_values(Shapes, Lists), append(Lists, Members), pairs_keys(Members, Cases),
    choice(Cases, Known, Some, Base, Masks), foldl(shape_path(Known, Base), Shapes, Own, Masks, []),
    (   Own = [_-Outcome] -> Paths = [Some-Outcome] ; convlist(within(Some), Own, Paths) ).

within(Some, Own-Outcome, Guard-Outcome) :- both(Some, Own, Guard).

shape_path(Known, Base, Skeleton-Members, [Base-Mask]-Outcome, All, Rest) :-
    same_length(Members, Masks), append(Masks, Rest, All), union_of(Masks, Mask),
    pairs_keys_values(Members, Cases, Rows), maplist(certain(Known), Cases, Certain),
    copy_term(Skeleton, Outcome-Holes), select_each(Holes, Rows, Base, Masks, Certain).

certain(Known, Guards, Certain) :-
    ( Guards = [Guard], assuming(Guard, Known, Both) -> Certain = Both ; Certain = Known ).

select_each([], _, _, _, _).
select_each([Hole|Holes], Rows, Base, Masks, Certain) :-
    (   all_begin(Rows, Hole, Rests) -> true
    ;   options(Rows, Masks, Certain, Options, Rests), selected(Base, Options, Hole)
    ),
    select_each(Holes, Rests, Base, Masks, Certain).

all_begin([], _, []).
all_begin([[Leaf|Rest]|Rows], Leaf, [Rest|Rests]) :- all_begin(Rows, Leaf, Rests).

options([], [], [], [], []).
options([[Leaf|Rest]|Rows], [Mask|Masks], [Guard|Guards], [option(Mask, Leaf, Guard)|Options],
        [Rest|Rests]) :-
    options(Rows, Masks, Guards, Options, Rests).

% Of one shape, with no order. Where several may hold, their values may be fewer than their symbols.
overlapping(Known, Skeleton-Members, Paths, Rest) :-
    foldl(classed(8), Members, [], Classes), length(Classes, Count),
    (   Count > 1, as_values(Skeleton-Members, Count, Known, Cases)
    ->  maplist(any_case(Known), Cases, Own)
    ;   maplist(class_path(Skeleton, Known), Classes, Own)
    ),
    append(Own, Rest, Paths).

class_path(Skeleton, Known, Class, Path) :- by_choice([Skeleton-Class], Known, [Path]).

any_case(Known, Guards-Outcome, Guard-Outcome) :- either(Guards, Known, Guard).

% Only the latest few classes are tried, as there may be one for each member.
classed(Tries, Member, Before, After) :-
    ( fitted(Tries, Member, Before, After) -> true ; After = [[Member]|Before] ).

fitted(Tries, Guards-Leaves, [Class|Classes], After) :-
    (   \+ ( member(Others-_, Class), member(Guard, Guards), member(Other, Others), both(Guard, Other, _) )
    ->  After = [[Guards-Leaves|Class]|Classes]
    ;   Tries > 1, Left is Tries - 1, After = [Class|Rest], fitted(Left, Guards-Leaves, Classes, Rest)
    ).

% Computed symbols differ on every path, so that no two later calls would be alike. Labels do not.
as_values(Skeleton-Members, Count, Known, Cases) :-
    pairs_values(Members, [First|Rows]), foldl(maplist(common), Rows, First, Common),
    maplist(differing(Common), [First|Rows], Lists), append(Lists, Symbols), Symbols \== [],
    maplist(member_values(Skeleton, Known), Members, Lists, Spelt), append(Spelt, Paths),
    by_outcome(Paths, Cases),
    ( maplist(is_label, Symbols) -> length(Cases, Fewer), Fewer =< Count ; true ).

common(Leaf, Before, After) :- ( Leaf == Before -> After = Leaf ; true ).

differing(Common, Leaves, Symbols) :-
    foldl(if_differing, Common, Leaves, Differing, []), symbols_in(Differing, Symbols),
    Symbols \= [_, _, _, _|_].

if_differing(Common, Leaf) --> ( { var(Common) } -> [Leaf] ; [] ).

member_values(Skeleton, Known, Guards-Leaves, Symbols, Paths) :-
    either(Guards, Known, Guard), copy_term(Skeleton, Outcome-Leaves),
    spelt_out(Known, Symbols, Guard-Outcome, Paths).

%!  spelt_out(+Known, +Symbols, +Path, -Paths) is semidet.
%   With values in place of these symbols, if they are few.
spelt_out(Known, Symbols, Guard-Outcome, Paths) :-
    (   assuming(Guard, Known, Certain)
    ->  axes(Symbols, Certain, Axes), ways(Axes, Ways), ( Axes = [_] -> true ; Ways =< 200 ),
        findall(Both-Instance, ( instance(Symbols, Axes, Outcome, Own, Instance), both(Guard, Own, Both) ),
                Paths)
    ;   Paths = []
    ).

%!  first_of(+Paths, +Known, -Firsts) is det.
%   Each of Firsts holds where its outcome is that of the first path that holds.
first_of(Paths, Known, Firsts) :-
    (   pairs_keys(Paths, Guards), all_exclusive(Guards) -> Firsts = Paths
    ;   unless_earlier(Paths, [], Known, Alone), by_outcome(Alone, Cases), by_shape(Cases, Shapes),
        ( Shapes == [] -> Firsts = [] ; by_choice(Shapes, Known, Firsts) )
    ).

unless_earlier([], _, _, []).
unless_earlier([Guard-Outcome|Paths], None, Known, Alone) :-
    (   both(Guard, None, Its)
    ->  Alone = [Its-Outcome|Rest],
        (   opposite(Guard, Known, Not), both(None, Not, Neither)
        ->  single(Neither, Next), unless_earlier(Paths, Next, Known, Rest)
        ;   Rest = []
        )
    ;   unless_earlier(Paths, None, Known, Alone)
    ).

%!  any_path(+Paths, +Known, -Guard) is semidet.
%   At most one test, which holds where some path does.
any_path(Paths, Known, Guard) :-
    pairs_keys(Paths, Guards), Guards \== [], either(Guards, Known, Any), single(Any, Guard).
