% What the grounder needs to know of a predicate.
:- module(abl_kinds, [forget_kinds/0, kind/4, qualified/4]).
:- use_module('../reach').
:- use_module(library).

:- dynamic known_kind/5.

% An example's facts may change a kind.
forget_kinds :- retractall(known_kind(_, _, _, _, _)).

%!  qualified(+Home, +Module, +Goal, -Head) is det.
%   Goal as its clauses get it when it is called in Module.
qualified(Home, Module, Goal, Head) :-
    (   predicate_property(Home:Goal, meta_predicate(Declared))
    ->  Goal =.. [Name|Arguments], Declared =.. [_|Kinds],
        maplist(as_handed(Module), Kinds, Arguments, Handed),
        Head =.. [Name|Handed]
    ;   Head = Goal
    ).

%!  kind(+Module, +Goal, -Home, -Kind) is det.
%   It is followed by its `facts`, `clauses`, `ssu` rules or as `tabled`; or it is `other`.
kind(Module, Goal, Home, Kind) :-
    functor(Goal, Name, Arity, _),
    (   known_kind(Name, Arity, Module, Its, Own) -> true
    ;   functor(Head, Name, Arity), ignore(predicate_property(Module:Head, defined)),
        predicate_property(Module:Head, implementation_module(Real)), once(kind_of(Real:Head, Own)),
        ( module_property(Real, class(system)) -> Its = system ; Its = Real ),
        assertz(known_kind(Name, Arity, Module, Its, Own))
    ),
    Home-Kind = Its-Own.

kind_of(Home:Head, other) :-
    (   \+ by_clauses(Home:Head), ( \+ is_interpreted(Home) ; predicate_property(Home:Head, foreign) )
    ;   predicate_property(Home:Head, transparent), \+ predicate_property(Home:Head, meta_predicate(_))
    ;   predicate_property(Home:Head, det)
    ;   predicate_property(Home:Head, tabled), is_moded(Home:Head)
    ).
kind_of(Predicate, tabled) :- predicate_property(Predicate, tabled).
kind_of(Predicate, ssu) :- predicate_property(Predicate, ssu).
kind_of(Module:Head, facts) :- forall(clause(Module:Head, Body), ( Body == true, ground(Head) )).
kind_of(_, clauses).

is_moded(Module:Head) :- \+ ( catch(Module:'$table_mode'(Head, Variant, _), _, fail), Variant =@= Head ).
