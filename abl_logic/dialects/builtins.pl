% ProbLog's builtins. They are all that a program can reach of SWI-Prolog.
:- module(abl_builtins, [is_builtin/1]).
:- use_module(arithmetic).
:- use_module('../languages/prolog/tabled_clauses').

:- dynamic unknown_fails/0, probability/3.  % probability(Clause, Head, Term), for clause/3

%!  is_builtin(+Head) is semidet.
is_builtin(Head) :-
    functor(Head, Name, Arity), functor(Goal, Name, Arity),
    ( Name == call, Arity > 0 ; code_for(Goal, 0, _) ; Name \== forall, simpler(Goal, _) ), !.

abl_tabled_clauses:builtin(Goal, Place, Code) :- code_for(Goal, Place, Code), !.
abl_tabled_clauses:rewritten(Goal, _, Simpler) :- simpler(Goal, Simpler), !.
abl_tabled_clauses:undefined(Name/Arity, Place, Code) :-
    (   refused(Name, Arity) -> Code = throw(abl_refused(Name/Arity, Place))
    ;   unknown_fails -> Code = fail
    ;   Code = throw(abl_unknown(Name/Arity, Place))
    ).

refused(Name, Arity) :-
    memberchk(Name-Arities,
              [subquery-[2, 3, 5], subquery_in_scope-[3, 4, 6], create_scope-[2], find_scope-[2], possible-[1],
               call_in_scope-_, try_call-_, sample_uniform1-[3], seq-[1], cmd_args-[1], nocache-[2], consult-[1],
               use_module-[1, 2], module-[2], unknown-[1], numbervars-[2, 3], varnumbers-[2], set_state-[1],
               reset_state-[0], check_state-[1], print_state-[0], condition-[1], probabilityX-[1], trace-[0],
               notrace-[0], dbg_printdb-[0], '[|]'-[2], (::)-[2]]),
    memberchk(Arity, Arities).

simpler(not(Goal), \+ Goal).
simpler(once(Goal), call(Goal)).  % Every answer counts, as there is no first one in all worlds.
simpler(forall(Each, Test), \+ (Each, \+ Test)).
simpler(findall(Item, Goal, List), ('$list'(List), '$collect'(proof, Item, Goal, List))).
simpler(all_or_none(Item, Goal, List), ('$list'(List), '$collect'(answer(Goal), Item, Goal, List))).
simpler(all(Item, Goal, List), ('$list'(List), List = [_|_], '$collect'(answer(Goal), Item, Goal, List))).
simpler(Goal, Call) :- Goal =.. [call_nc, Closure|More], Call =.. [call, Closure|More].

code_for(true, _, true).
code_for(fail, _, fail).
code_for(false, _, fail).
code_for(X is Expression, Place, Code) :-
    Slow = abl_arithmetic:evaluated(Expression, Place, X),
    (   on_integers(Expression, Native, Tests) -> Code = (Tests -> Y is Native, X = Y ; Slow) ; Code = Slow ).
code_for(Goal, Place, Code) :-
    Goal =.. [Name, X, Y], memberchk(Name, [<, >, =<, >=, =:=, =\=]),
    Values =.. [Name, A, B], Slow = (abl_arithmetic:value(X, Place, A), abl_arithmetic:value(Y, Place, B), Values),
    (   on_integers(X - Y, Left - Right, Tests) -> Fast =.. [Name, Left, Right], Code = (Tests -> Fast ; Slow)
    ;   Code = Slow
    ).
code_for(Goal, _, Goal) :-
    functor(Goal, Name, Arity),
    memberchk(Name/Arity, [(=)/2, (\=)/2, (==)/2, (\==)/2, var/1, nonvar/1, number/1, integer/1, float/1,
                           compound/1, ground/1, subsumes_term/2]).
code_for(Goal, Place, abl_builtins:checked(Goal, Place)) :-
    functor(Goal, Name, Arity), functor(Any, Name, Arity), ( clause(run(Any), _) -> true ).
code_for(Goal, _, true) :-  % Grounding may repeat or skip a goal, so what it would print means nothing.
    functor(Goal, Name, Arity),
    ( Goal == nl -> true ; Arity > 0, memberchk(Name, [write, writeln, writenl, debugprint]) ).
code_for(Goal, Place, throw(abl_raised(Parts, Place))) :- Goal =.. [error|Parts], Parts \== [].

checked(Goal, Place) :- catch(run(Goal), error(_, _), throw(abl_mode(Goal, Place))).

need(Test) :- ( Test -> true ; throw(error(mode, _)) ).

run('$list'(List)) :- need(( var(List) ; run(is_list(List)) )).
run(atom(X)) :- ( atom(X) -> true ; X == [] ).
run(atomic(X)) :- atomic(X), \+ string(X).
run(primitive(X)) :- run(atomic(X)).
run(simple(X)) :- ( var(X) -> true ; run(atomic(X)) ).
run(callable(X)) :- ( callable(X) -> true ; X == [] ).
run(rational(_)) :- fail.
run(dbreference(_)) :- fail.
run(is_list(X)) :- nonvar(X), '$skip_list'(_, X, Tail), ( var(Tail) -> true ; Tail == [] ).
run(subsumes_chk(General, Specific)) :- subsumes_term(General, Specific).
run(X @< Y) :- order(<, X, Y).
run(X @> Y) :- order(>, X, Y).
run(X @=< Y) :- \+ order(>, X, Y).
run(X @>= Y) :- \+ order(<, X, Y).
run(compare(Order, X, Y)) :- need(( var(Order) ; memberchk(Order, [<, =, >]) )), order(Order, X, Y).
run(sort(List, Sorted)) :-
    need(is_list(List)), findall(Key-At, ( nth1(At, List, Item), rank(Item, Key) ), Keyed),
    (   ground(Keyed) -> sort(1, @<, Keyed, Ordered), Items =.. [items|List], picked(Ordered, Items, Found)
    ;   predsort(order, List, Found)
    ),
    Sorted = Found.
run(length(List, Length)) :- need(( is_list(List) ; integer(Length) )), length(List, Length).
run(between(Low, High, X)) :- need(integer(High)), between(Low, High, X).
run(succ(A, B)) :- run(plus(A, 1, B)).
run(plus(A, B, C)) :- need(\+ ( member(X, [A, B, C]), float(X) )), plus(A, B, C).
run(Term =.. [Name|Arguments]) :- named(Term, Name, Inner), Term =.. [Inner|Arguments], named(Term, Name, Inner).
run(functor(Term, Name, Arity)) :- named(Term, Name, Inner), functor(Term, Inner, Arity), named(Term, Name, Inner).
run(arg(At, Term, Argument)) :- need(( integer(At), nonvar(Term) )), compound(Term), arg(At, Term, Argument).
run(atom_number(Atom, Number)) :-
    (   var(Atom) -> need(number(Number)), atom_number(Atom, Number)
    ;   atom_number(Atom, Read), ( Read =:= truncate(Read), var(Number) -> Number is truncate(Read) ; Number = Read )
    ).
run(clause(Head, Body)) :- run(clause(Head, Body, _)).
run(clause(Head, Body, Probability)) :-
    source(Head, Whole, Clause),
    (   Whole = (Rule, '$choose'(Key, At)) -> Body = Rule, probability(Clause, Key, All), nth0(At, All, Probability)
    ;   Body = Whole, Probability = 1.0
    ).
run('$joined'(Separator, Parts, Atom)) :-
    need(( ground(Parts), forall(member(Part, [Separator|Parts]), atomic(Part)) )),
    atomic_list_concat(Parts, Separator, Whole), Atom = Whole.
run('$characters'(Atom, Characters)) :- need(( atom(Atom) ; string(Atom) )), atom_chars(Atom, Characters).
run('$grouped'(Keys, Values, Key, Group)) :-
    pairs_keys_values(Pairs, Keys, Values), list_to_set(Keys, Distinct), member(Each, Distinct),
    findall(Value, ( member(Other-Value, Pairs), Other == Each ), Found), Key-Group = Each-Found.

% A list's cell is '.' in ProbLog.
named(Term, Name, Inner) :-
    (   Name == '.', \+ atom(Term) -> Inner = '[|]'
    ;   nonvar(Term), Term = [_|_] -> Name = '.', Inner = '[|]'
    ;   Name = Inner
    ).

order(Order, X, Y) :- rank(X, Left), rank(Y, Right), compare(Found, Left, Right), Order = Found.

% Strings come before atoms, and the empty list is an atom like any other.
rank(X, X) :- ( var(X) ; number(X) ), !.
rank(X, text(X)) :- string(X), !.
rank(X, term(Arity, Name, Ranks)) :-
    run(X =.. [Functor|Arguments]), atom_string(Functor, Name), length(Arguments, Arity), ranks(Arguments, Ranks).

ranks([], []).
ranks([X|Xs], [Rank|Ranks]) :- rank(X, Rank), ranks(Xs, Ranks).

picked([], _, []).
picked([_-At|Ordered], Items, [Item|Found]) :- arg(At, Items, Item), picked(Ordered, Items, Found).
