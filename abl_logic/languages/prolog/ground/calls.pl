% Calling a predicate on symbols: which way it is run, and remembering what it gave.
:- module(abl_calls, [forget_calls/0, called/4, plainly/5, without_symbols/4, remembered/3, relevant/3,
                      instances/4]).
:- use_module(clauses).
:- use_module(grammars).
:- use_module(guards).
:- use_module(kinds).
:- use_module(library).
:- use_module(native).
:- use_module(solve).
:- use_module(symbols).
:- use_module(tables).
:- set_prolog_flag(optimise, true).

:- meta_predicate remembered(+, 1, -).

forget_calls :-
    ( nb_current(abl_remembered, Old) -> trie_destroy(Old) ; true ), trie_new(New),
    nb_setval(abl_remembered, New).

%!  called(+Goal, +Out, +In, -Paths) is det.
%   A predicate is run once for all calls that are alike, and learns only what is known of its own symbols.
called(Goal, Out, in(Module, Order, Loose, Known), Paths) :-
    spend(10), needed(Goal, Out, Needed), symbols_in(Goal, Symbols), relevant(Known, Symbols, Own),
    ( Loose == true, \+ ground(Goal) -> Still = true ; Still = false ), In = in(Module, Order, Still, Own),
    remembered(Goal-Needed-In, answers(Goal, Symbols, Needed, In), Answers),
    instances(Answers, Needed, Out, Paths).

plainly(Goal, Symbols, Out, in(Module, Order, _, Known), Paths) :-
    needed(Goal, Out, Needed), relevant(Known, Symbols, Own),
    remembered(plainly(Module:Goal, Symbols, Needed, Order, Own),
               natively(Module:Goal, Symbols, Needed, Order, Own), Answers),
    instances(Answers, Needed, Out, Paths).

relevant([], _, []) :- !.
relevant(Known, Symbols, Own) :- include(tests_one(Symbols), Known, Own).

tests_one(Symbols, Base-_) :- memberchk('$v'(Base, _, _), Symbols).

remembered(Call, Answer, Answers) :-
    variant_sha1(Call, Key), nb_getval(abl_remembered, Trie),
    (   trie_lookup(Trie, Key, Found) -> true
    ;   catch(watching(call(Answer, Found), Lowest), abl_opaque(Why), copy_term_nat(opaque(Why), Found)),
        ( integer(Lowest) -> true ; trie_update(Trie, Key, Found) )
    ),
    ( Found = opaque(Reason) -> opaque(Reason) ; Answers = Found ).

instances(Answers, Needed, Out, Paths) :-
    findall(Guard-Outcome,
            ( member(Guard-Own, Answers),
              ( Own = ok(Needed) -> Outcome = ok(Out) ; Own = error(_), Outcome = Own ) ),
            Paths).

answers(Goal, Symbols, Out, In, Paths) :-
    In = in(Module, Order, Loose, Known), kind(Module, Goal, Home, Kind),
    Plain = natively(Module:Goal, Symbols, Out, Order, Known, Paths),
    (   Loose == true, \+ memberchk(Kind, [facts, clauses, tabled]), \+ is_constraint(Home, Goal),
        \+ ( Kind == other, is_steadfast(Goal) )
    ->  opaque(constrained(Goal))
    ;   Symbols == [], ( Loose == false ; Kind == facts ),
        without_symbols(Module:Goal, Out, Order, Paths) -> true
    ;   Kind == facts, Symbols \= [_, _, _, _|_], estimate(Symbols, _) -> Plain
    ;   Out-Order-Loose == []-set-false, recognised(Goal, Symbols, In, Paths) -> true
    ;   way(Kind, Home, Goal, Out, In, Way)
    ->  ( Loose == true -> call(Way, Paths) ; or_else(Way, Symbols, Known, Plain, Paths) )
    ;   Plain
    ).

% It fails if the goal reads an unknown.
without_symbols(Goal, Out, Order, Paths) :-
    catch(by_cells(Goal, [], Out, Order, [], Paths), abl_reads(_), fail).

% Following a goal may be impossible, or take longer than running it on each value of a few symbols: as when
% it loops on values that are each possible, but not together.
or_else(Way, Symbols, Known, Plain, Paths) :-
    ( Symbols \== [], estimate(Symbols, Ways) -> Most is 5000 + 4 * Ways ; Most = inf ),
    spending(Most, call(Way, Paths), Trouble),
    (   Trouble == none -> true
    ;   few_cells(Symbols, Known), catch(Plain, abl_opaque(_), fail) -> true
    ;   Trouble == slow -> call(Way, Paths)
    ;   throw(Trouble)
    ).

way(other, Home, Goal, Out, In, by_body(Body, Out, In)) :-
    !, In = in(Module, _, _, _), defined_as(Home, Goal, Module, Body).
way(Kind, Home, Goal, Out, in(Module, Order, Loose, Known), Way) :-
    qualified(Home, Module, Goal, Head), In = in(Home, Order, Loose, Known),
    ( Kind == tabled -> Way = by_table(Head, Out, In) ; Way = by_rules(Head, Out, In) ).

by_body(Body, Out, In, Paths) :- solve(Body, Out, In, Paths, _).

% A table has each answer once, in an order of its own.
by_table(Goal, Out, in(Module, Order, Loose, Known), Paths) :-
    In = in(Module, set, Loose, Known), ( Order == set -> Kept = Out ; term_variables(Goal, Kept) ),
    tabled(Goal-Kept-In, by_rules(Goal, Kept, In), Known, Answers),
    (   Order == set -> Paths = Answers
    ;   pairs_keys(Answers, Guards), ( all_exclusive(Guards) ; Order == bag, symbols_in(Answers, []) )
    ->  instances(Answers, Kept, Out, Paths)
    ;   opaque(tabled)
    ).
