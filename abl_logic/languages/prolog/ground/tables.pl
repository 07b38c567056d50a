% Tabled predicates. Each answer gets a flag, and a recursion among calls becomes one among the flags' rules.
:- module(abl_tables, [forget_tables/0, tabled/4, watching/2]).
:- use_module(guards).
:- use_module(merge).
:- use_module(symbols).

:- dynamic status/2, answer/4.

forget_tables :- retractall(status(_, _)), retractall(answer(_, _, _, _)), nb_setval(abl_lowest, none).

%!  watching(:Goal, -Lowest) is semidet.
%   Lowest numbers the oldest unfinished table that Goal read. If it is `none`, the answers of Goal are final.
:- meta_predicate watching(0, -), tabled(+, 1, +, -).
watching(Goal, Lowest) :-
    nb_getval(abl_lowest, Outer), nb_setval(abl_lowest, none),
    call_cleanup(( Goal -> nb_getval(abl_lowest, Lowest) ), lower(Outer)).

lower(Number) :- nb_getval(abl_lowest, Old), ( Number @< Old -> nb_setval(abl_lowest, Number) ; true ).

%!  tabled(+Call, :Evaluate, +Known, -Paths) is det.
tabled(Call, Evaluate, Known, Paths) :-
    variant_sha1(Call, Key),
    (   status(Key, Status) -> ( Status = open(Number) -> lower(Number) ; true )
    ;   fresh(Number), nb_getval(abl_lowest, Outer),
        catch(rounds(Key, Number, Evaluate, Known, Outer, Direct), Thrown,
              ( close_from(Number, _), throw(Thrown) ))
    ),
    ( nonvar(Direct) -> Paths = Direct ; findall([Flag-2]-Outcome, answer(Key, _, Flag, Outcome), Paths) ).

% The oldest call of a recursion runs again until no call in it has a new answer.
rounds(Key, Number, Evaluate, Known, Outer, Direct) :-
    assertz(status(Key, open(Number))), get_flag(abl_answers, Before),
    watching(call(Evaluate, Paths), Lowest),
    (   Lowest == none -> retract(status(Key, _)), Direct = Paths
    ;   note(Key, Paths, Known),
        (   Lowest < Number -> true
        ;   close_from(Number, Keys), nb_setval(abl_lowest, Outer),
            (   get_flag(abl_answers, Before) -> forall(member(Each, Keys), assertz(status(Each, complete)))
            ;   rounds(Key, Number, Evaluate, Known, Outer, Direct)
            )
        )
    ).

close_from(Number, Keys) :-
    findall(Key, ( status(Key, open(Its)), Its >= Number, retract(status(Key, _)) ), Keys).

% A computed symbol may be new in every round, while its values are not.
note(Key, Paths, Known) :-
    maplist(with_values(Known), Paths, Lists), append(Lists, Plain), by_outcome(Plain, Cases),
    forall(member(Guards-Outcome, Cases),
           (   variant_sha1(Key-Outcome, Hash),
               (   answer(_, Hash, Flag, _) -> true
               ;   fresh(Flag), assertz(answer(Key, Hash, Flag, Outcome)), flag(abl_answers, Count, Count + 1)
               ),
               define(Flag, partial([Guards]), 2)
           )).

with_values(Known, Path, Paths) :-
    symbols_in(Path, Symbols), exclude(is_label, Symbols, Computed),
    ( spelt_out(Known, Computed, Path, Paths) -> true ; opaque(tabled) ).
