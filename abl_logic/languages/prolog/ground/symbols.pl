% Values that depend on the labels.
%
% A *symbol* is the ground term '$v'(Base, Table, Size). It stands for one of the ground values in its table
% of Mask-Value: that whose mask holds the value of the base. Terms hold symbols where plain Prolog has
% values. Size is about how many values it has.
:- module(abl_symbols, [forget_symbols/0, is_symbol/1, new_label/2, is_label/1, new_sum/2, is_sum/3,
                        table_of/2, selected/3, symbols_in/2, bases_of/2, axes/3, ways/2, holes/4, cell/2,
                        instance/5, skeleton/3, unified//2]).
:- use_module(guards).
:- set_prolog_flag(optimise, true).

:- dynamic rows/2, deferred/3, label/1.

forget_symbols :- retractall(rows(_, _)), retractall(deferred(_, _, _)), retractall(label(_)).

is_symbol(Term) :- nonvar(Term), Term = '$v'(_, _, _).

%!  new_label(+Base-Values, -Symbol) is det.
new_label(Base-Values, Symbol) :-
    length(Values, Count), define(Base, label, Count), bits(Values, 1, Masks),
    pairs_keys_values(Pairs, Masks, Values), symbol(Base, Pairs, Symbol),
    ( Symbol = '$v'(_, Table, _) -> assertz(label(Table)) ; true ).

is_label('$v'(_, Table, _)) :- label(Table).

new_sum(Definition, '$v'(Base, Base, Size)) :-
    Definition = sum(_, _, _, Bits), Size is popcount(Bits), new_base(Definition, Size, Base).

is_sum('$v'(Base, Base, _), Least, Bits) :- definition(Base, sum(_, _, Least, Bits)).

% For Mask-Value pairs. If they all have one value, it is that.
symbol(Base, Pairs, Symbol) :-
    transpose_pairs(Pairs, ByValue), group_pairs_by_key(ByValue, Groups), maplist(row, Groups, Rows),
    (   Rows = [_-Symbol] -> true
    ;   length(Rows, Size), Symbol = '$v'(Base, Table, Size),
        made(rows(Base, Rows), Table, ( fresh(Table), assertz(rows(Table, Rows)) ))
    ).

row(Value-Masks, Mask-Value) :- union_of(Masks, Mask).

%!  selected(+Base, +Options, -Symbol) is det.
%   For each option(Mask, Leaf, Guard), it is Leaf where Base is within Mask; Guard is then known to hold.
%   Its table waits until it is wanted, as that of an item in a list that is only counted never is.
selected(Base, Options, Symbol) :-
    (   \+ ( member(option(_, '$v'(Its, _, _), _), Options), Its \== Base ),
        cases(Base, Options, Cases), Cases \== []
    ->  findall(Mask-Value, member(Value-[_-Mask], Cases), Pairs), symbol(Base, Pairs, Symbol)
    ;   maplist(own_test, Options, Kept), foldl(larger, Options, 2, Size), Symbol = '$v'(New, New, Size),
        made(selected(Base, Kept), New, ( fresh(New), assertz(deferred(New, Base, Kept)) ))
    ).

own_test(option(Mask, Leaf, Guard), option(Mask, Leaf, Own)) :-
    ( Leaf = '$v'(Base, _, _), memberchk(Base-Its, Guard) -> Own = [Base-Its] ; Own = [] ).

larger(option(_, Leaf, _), Before, After) :-
    ( Leaf = '$v'(_, _, Size) -> After is max(Before, Size) ; After = Before ).

cases(Base, Options, Cases) :-
    findall(Value-Guard,
            ( member(option(Mask, Leaf, Known), Options), value_of(Leaf, Known, Own, Value),
              both([Base-Mask], Own, Guard) ),
            Cases).

value_of(Leaf, Known, Guard, Value) :-
    (   Leaf = '$v'(Base, _, _)
    ->  table_of(Leaf, Rows), member(Mask-Value, Rows), narrowed(Base, Mask, Known, Guard)
    ;   Guard = [], Value = Leaf
    ).

%!  table_of(+Symbol, -Rows) is det.
table_of('$v'(_, Table, _), Rows) :- rows(Table, Rows), !.
table_of(Symbol, Rows) :-
    is_sum(Symbol, Least, Bits), !, High is msb(Bits),
    findall(Mask-Value,
            ( between(0, High, Bit), getbit(Bits, Bit) =:= 1, Mask is 1 << Bit, Value is Least + Bit ), Rows).
table_of('$v'(New, New, _), Rows) :-
    deferred(New, Base, Options), !,
    cases(Base, Options, Cases), keysort(Cases, Sorted), group_pairs_by_key(Sorted, Groups),
    pairs_keys_values(Groups, Values, Guards), length(Values, Count), define(New, cases(Guards), Count),
    bits(Values, 1, Masks), pairs_keys_values(Rows, Masks, Values), assertz(rows(New, Rows)).

%!  symbols_in(+Term, -Symbols:ordset) is det.
symbols_in(Term, Symbols) :- symbols_in(Term, All, []), sort(All, Symbols).

symbols_in(Term) -->
    (   { \+ compound(Term) } -> []
    ;   { Term = [Item|Items] } -> symbols_in(Item), symbols_in(Items)
    ;   { Term = '$v'(_, _, _) } -> [Term]
    ;   { compound_name_arguments(Term, _, Arguments) }, symbols_in(Arguments)
    ).

bases_of(Symbols, Bases) :- maplist(arg(1), Symbols, All), sort(All, Bases).

%!  axes(+Symbols:ordset, +Known, -Axes) is det.
%   For each base, Base-Rows: the sets of its values that the symbols do not tell apart, as Mask-Values.
axes(Symbols, Known, Axes) :-
    map_list_to_pairs(arg(1), Symbols, Pairs), group_pairs_by_key(Pairs, Groups),
    maplist(axis(Known), Groups, Axes).

axis(Known, Base-Symbols, Base-Rows) :-
    maplist(table_of, Symbols, Tables), open_values(Base, Known, Open),
    findall(Mask-Values, common_row(Tables, Open, Mask, Values), Unsorted), keysort(Unsorted, Rows).

common_row([], Mask, Mask, []).
common_row([Rows|Tables], Open, Mask, [Value|Values]) :-
    member(Its-Value, Rows), Left is Its /\ Open, Left =\= 0, common_row(Tables, Left, Mask, Values).

%!  ways(+Axes, -Cells) is det.
ways(Axes, Cells) :- foldl(times_rows, Axes, 1, Cells).

times_rows(_-Rows, Before, After) :- length(Rows, Length), After is Before * Length.

%!  holes(+Symbols:ordset, +Term, -Instance, -Holes) is det.
%   Instance has a variable for each of the symbols, and shares the others of Term. Holes has them by base.
holes(Symbols, Term, Instance, Holes) :-
    pairs_keys(Pairs, Symbols), replaced(Term, Pairs, Instance), maplist(by_base, Pairs, ByBase),
    group_pairs_by_key(ByBase, Groups), pairs_values(Groups, Holes).

by_base('$v'(Base, _, _)-Hole, Base-Hole).

replaced(Term, Holes, New) :-
    (   \+ compound(Term) -> New = Term
    ;   Term = [Item|Items] -> New = [First|Rest], replaced(Item, Holes, First), replaced(Items, Holes, Rest)
    ;   Term = '$v'(_, _, _) -> ( memberchk(Term-Hole, Holes) -> New = Hole ; New = Term )
    ;   compound_name_arguments(Term, Name, Old), replaced(Old, Holes, Arguments),
        compound_name_arguments(New, Name, Arguments)
    ).

%!  cell(+Axes, ?Holes) is nondet.
cell([], []).
cell([_-Rows|Axes], [Values|Holes]) :- member(_-Values, Rows), cell(Axes, Holes).

%!  instance(+Symbols:ordset, +Axes, +Term, -Guard, -Instance) is nondet.
%   Term with values in place of those symbols, in every way.
instance(Symbols, Axes, Term, Guard, Instance) :-
    holes(Symbols, Term, Instance, Holes), maplist(tested, Axes, Holes, Guard).

tested(Base-Rows, Values, Base-Mask) :- member(Mask-Values, Rows).

%!  skeleton(+Term, -Skeleton-Holes, -Leaves) is det.
%   Skeleton has a variable in Holes for each symbol and constant of Term, but for the end of a list.
skeleton(Term, Skeleton-Holes, Leaves) :- skeleton(Term, Skeleton, Holes, [], Leaves, []).

skeleton(Term, Skeleton, Holes, H, Leaves, L) :-
    (   ( var(Term) ; Term == [] ) -> Skeleton = Term, Holes = H, Leaves = L
    ;   Term = [Item|Items]
    ->  Skeleton = [First|Rest], skeleton(Item, First, Holes, H1, Leaves, L1),
        skeleton(Items, Rest, H1, H, L1, L)
    ;   ( atomic(Term) ; Term = '$v'(_, _, _) ) -> Holes = [Skeleton|H], Leaves = [Term|L]
    ;   is_dict(Term) -> Skeleton = Term, Holes = H, Leaves = L
    ;   compound_name_arguments(Term, Name, Old), skeleton(Old, Arguments, Holes, H, Leaves, L),
        compound_name_arguments(Skeleton, Name, Arguments)
    ).

%!  unified(?A, ?B)// is semidet.
%   Unify as far as that does not depend on the labels. What is left are the goals that decide the rest.
unified(A, B) -->
    (   { A = B } -> []
    ;   { A = '$v'(_, _, _) ; B = '$v'(_, _, _) } -> ['$equal'(A, B)]
    ;   { A = [X|Xs] } -> { B = [Y|Ys] }, unified(X, Y), unified(Xs, Ys)
    ;   { compound(A), compound(B), compound_name_arguments(A, Name, As),
          compound_name_arguments(B, Name, Bs) },
        unified(As, Bs)
    ).
