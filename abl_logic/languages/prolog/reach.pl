% Every call that a goal can lead to, found from the program's text.
:- module(abl_reach, [trace_calls/1, reached/3, by_clauses/1, as_handed/4]).

:- dynamic reached/3.

%!  reached(?Call, ?Clause, ?Context) is nondet.
%   Clause makes Call, which is Module:Goal, or `unknown` for a goal that is only built while running.
%   Context is pruned(By) below a negation, condition, cut or collection in the clause By; else `open`.

trace_calls(Module:Goal) :- retractall(reached(_, _, _)), trie_new(Seen), body(Goal, Module, top, open, Seen).

%!  by_clauses(+Module:Goal) is semidet.
%   Its clauses say all that it does: it is no part of SWI-Prolog, and no foreign code.
by_clauses(Module:Goal) :-
    module_property(Module, class(user)), predicate_property(Module:Goal, defined),
    \+ predicate_property(Module:Goal, foreign).

body(Goal, _, Clause, Context, _) :- var(Goal), !, assertz(reached(unknown, Clause, Context)).
body(Module:Goal, _, Clause, Context, Seen) :- !,
    (   atom(Module) -> body(Goal, Module, Clause, Context, Seen) ; body(_, user, Clause, Context, Seen) ).
body(Goal, _, _, _, _) :- \+ callable(Goal), !.
body(Goal, Module, Clause, Context, Seen) :- control(Goal, Pruned, Open), !,
    forall(member(Part, Pruned), body(Part, Module, Clause, pruned(Clause), Seen)),
    forall(member(Part, Open), body(Part, Module, Clause, Context, Seen)).
body(Goal, Module, Clause, Context, Seen) :-
    predicate_property(Module:Goal, implementation_module(Home)),
    (   by_clauses(Home:Goal) -> clauses(Goal, Module, Home, Clause, Context, Seen)
    ;   ( first_time(Goal-Home, Context, Seen) -> assertz(reached(Home:Goal, Clause, Context)) ; true ),
        functor(Goal, Name, _, _), within(Name, Clause, Context, Inner),
        forall(argument_goal(Goal, Module, Called), body(Called, Module, Clause, Inner, Seen))
    ).

% The parts of which only some solutions count, and the others.
control((A, B), Pruned, Open) :- ( cuts(B) -> Pruned = [A], Open = [B] ; Pruned = [], Open = [A, B] ).
control((A ; B), [], [A, B]).
control((If -> Then), [If], [Then]).
control((If *-> Then), [If], [Then]).
control(_^Goal, [], [Goal]).

cuts(Goal) :- Goal == !, !.
cuts(Goal) :-
    compound(Goal), Goal =.. [Name, A, B], memberchk(Name, [',', ;, ->, *->]), ( cuts(A) ; cuts(B) ), !.

within(Name, _, Context, Context) :-
    memberchk(Name, [call, maplist, foldl, phrase, >>, catch, tnot, not_exists]), !.
within(Name, _, _, open) :- memberchk(Name, [call_delays, call_residual_program]), !.
within(_, Clause, _, pruned(Clause)).

% A predicate is followed once for each choice of the closures that it is handed.
clauses(Goal, Module, Home, Clause, Context, Seen) :-
    Goal =.. [Name|Arguments], maplist(closure_or_free(Module), Arguments, Kept),
    (   predicate_property(Home:Goal, meta_predicate(Declared))
    ->  Declared =.. [_|Kinds], maplist(as_handed(Module), Kinds, Kept, Handed), Callers = [Home]
    ;   Handed = Kept,
        (   predicate_property(Home:Goal, transparent) -> Callers = [Home, Module] ; Callers = [Home] )
    ),
    Head =.. [Name|Handed],
    (   \+ first_time(Head-Callers, Context, Seen) -> true
    ;   trie_property(Seen, value_count(Count)), Count > 100 000 -> body(_, Home, Clause, Context, Seen)
    ;   assertz(reached(Home:Head, Clause, Context)),
        forall(( member(Caller, Callers), rule_of(Home:Head, Body, Its) ),
               body(Body, Caller, Its, Context, Seen))
    ).

as_handed(Module, Kind, Argument, Handed) :-
    (   nonvar(Argument), ( integer(Kind) ; memberchk(Kind, [:, ^, //]) )
    ->  strip_module(Module:Argument, Its, Bare), Handed = Its:Bare
    ;   Handed = Argument
    ).

rule_of(Head, Body, Clause) :- \+ predicate_property(Head, number_of_rules(0)), clause(Head, Body, Clause).
rule_of(Module:Head, Body, Clause) :-  % How a table with modes combines its answers.
    predicate_property(Module:Head, tabled), current_predicate(Module:'$table_update'/4),
    clause(Module:'$table_update'(_, _, _, _), Body, Clause).

first_time(Call, Context, Seen) :- functor(Context, Kind, _), trie_insert(Seen, Call-Kind).

closure_or_free(Module, Argument, Kept) :-
    (   strip_module(Module:Argument, Its, Closure), callable(Closure), Closure \= [_|_],
        term_size(Closure, Size), Size < 200,
        functor(Closure, Name, Given, _), between(0, 7, More), Arity is Given + More,
        functor(Head, Name, Arity), predicate_property(Its:Head, visible)
    ->  Kept = Argument
    ;   true
    ).

argument_goal(Lambda, _, Goal) :- Lambda =.. [>>, Parameters, Body|Extra], !,
    (   ( Parameters = _/List -> true ; List = Parameters ), is_list(List)
    ->  length(List, Bound), length(Extra, Given), More is max(0, Given - Bound), extended(More, Body, Goal)
    ;   true
    ).
argument_goal(Goal, Module, Called) :-
    predicate_property(Module:Goal, meta_predicate(Kinds)), arg(At, Kinds, Kind), arg(At, Goal, Closure),
    (   integer(Kind) -> extended(Kind, Closure, Called)
    ;   Kind == ^ -> Called = Closure
    ;   Kind == //
    ->  ( var(Closure) -> true ; dcg_translate_rule((body --> Closure), Rule), Rule = (_ :- Called) )
    ;   Kind == (:), functor(Goal, Name, _), memberchk(Name, [tnot, call_delays]), At == 1, Called = Closure
    ).

extended(_, Closure, _) :- var(Closure), !.
extended(Count, Module:Closure, Module:Goal) :- !, extended(Count, Closure, Goal).
extended(Count, Closure, Goal) :-
    callable(Closure), Closure =.. Start, length(More, Count), append(Start, More, Whole), Goal =.. Whole.
