% The clauses by which a labelling comes to its result, or the goal at which it fails.
:- module(abl_proof, [proof/4, entry_places/1]).
:- use_module(lazy).
:- use_module(load).
:- use_module(rewrite).
:- use_module(undefined).

%!  proof(+Labels, +Expectation, -Proved, -Steps) is det.
%   A step is [Conclusion, Premises, File, Line], after those of its premises. If there is no proof, the one
%   step is the goal that failed furthest into any attempt, in the clause that called it.
proof(Labels, Expectation, Proved, Steps) :-
    entry(Labels, Result, Goal), b_setval(abl_labels, Labels), b_setval(abl_calls, 0),
    nb_setval(abl_furthest, 0-[]),
    (   surely(opaque(Goal, kb, top, Trees, [])), expect(Result, Expectation)
    ->  Proved = true, phrase(steps(Trees), Steps)
    ;   Proved = false, nb_getval(abl_furthest, _-Steps)
    ).

entry_places(Places) :-
    entry(_, _, Goal), findall([File, Line], ( clause(Goal, _, Clause), at(Clause, File, Line) ), Places).

% A cut inside Goal ends there.
opaque(Goal, Module, Caller) --> { prolog_current_choice(Choice) }, prove(Goal, Module, Caller, Choice).

prove(Goal, Module, Caller, _) --> { var(Goal) }, !, goal(Goal, Module, Caller).
prove(Module:Goal, _, Caller, Cut) --> !, prove(Goal, Module, Caller, Cut).
prove(true, _, _, _) --> !.
prove(!, _, _, Cut) --> !, { prolog_cut_to(Cut) }.
prove((A, B), Module, Caller, Cut) --> !, prove(A, Module, Caller, Cut), prove(B, Module, Caller, Cut).
prove((If -> Then ; Else), Module, Caller, Cut) --> !,
    (   opaque(If, Module, Caller) -> prove(Then, Module, Caller, Cut) ; prove(Else, Module, Caller, Cut) ).
prove((If *-> Then ; Else), Module, Caller, Cut) --> !,
    (   opaque(If, Module, Caller) *-> prove(Then, Module, Caller, Cut) ; prove(Else, Module, Caller, Cut) ).
prove((A ; B), Module, Caller, Cut) --> !, ( prove(A, Module, Caller, Cut) ; prove(B, Module, Caller, Cut) ).
prove((If -> Then), Module, Caller, Cut) --> !, prove((If -> Then ; fail), Module, Caller, Cut).
prove((If *-> Then), Module, Caller, Cut) --> !, prove((If *-> Then ; fail), Module, Caller, Cut).
prove(Goal, Module, Caller, _) --> { unfolded(Goal, Module, Body) }, !, opaque(Body, Module, Caller).
prove(Goal, Module, Caller, _) --> { attempt(Goal, Caller) }, goal(Goal, Module, Caller).

goal(Goal, Module, _) --> { nonvar(Goal), written(Module:Goal, Home) }, !, by_clause(Goal, Home).
goal(Goal, Module, _) --> { Module:Goal }, [leaf(Goal)].

% These run by rules of their own, so only their place is known.
by_clause(Goal, Home) -->
    { member(Kind, [tabled, ssu, transparent]), predicate_property(Home:Goal, Kind) }, !,
    { Home:Goal, once(nth_clause(Home:Goal, _, Clause)) }, [node(Goal, Clause, [])].
by_clause(Goal, Home) -->
    { prolog_current_choice(Cut), clause(Home:Goal, Body, Clause),
      prove(Body, Home, Goal-Clause, Cut, Trees, []) },
    [node(Goal, Clause, Trees)].

written(Module:Goal, Home) :-
    predicate_property(Module:Goal, implementation_module(Home)), \+ \+ own(Home:Goal).

% The calls that library predicates make are followed too.
unfolded(Goal, Module, Body) :-
    compound(Goal), \+ written(Module:Goal, _), Goal =.. [Name|Arguments], unfold(Name, Arguments, Body).

unfold(once, [Goal], (Goal -> true)).
unfold(call, [Closure|Extra], Goal) :-
    callable(Closure), Closure \= _:_, Closure =.. Start, append(Start, Extra, Whole), Goal =.. Whole.
unfold(phrase, [Body, List], Goal) :-
    nonvar(Body), dcg_translate_rule((body --> Body), (body(Start, End) :- Rest)),
    Goal = (Start = List, End = [], Rest).
unfold(maplist, [Closure|Lists], Goal) :-
    member(Known, Lists), is_list(Known), !,
    (   Known == [] -> maplist(=([]), Lists), Goal = true
    ;   maplist(split, Lists, Firsts, Rests), Call =.. [call, Closure|Firsts],
        More =.. [maplist, Closure|Rests], Goal = (Call, More)
    ).
unfold(foldl, [Closure, List, First, Last], Goal) :-
    is_list(List),
    (   List = [Item|Items] -> Goal = (call(Closure, Item, First, Next), foldl(Closure, Items, Next, Last))
    ;   Last = First, Goal = true ).

split([First|Rest], First, Rest).

attempt(Goal, Caller) :-
    b_getval(abl_calls, Before), Calls is Before + 1, b_setval(abl_calls, Calls),
    nb_getval(abl_furthest, Furthest-_),
    (   Calls > Furthest, Caller = Head-Clause, Goal \== fail, at(Clause, File, Line)
    ->  maplist(text, [Head, Goal], [Conclusion, Premise]),
        nb_setval(abl_furthest, Calls-[[Conclusion, [Premise], File, Line]])
    ;   true
    ).

steps([]) --> [].
steps([leaf(_)|Trees]) --> steps(Trees).
steps([node(Goal, Clause, Below)|Trees]) -->
    steps(Below),
    (   { at(Clause, File, Line) }
    ->  { text(Goal, Conclusion), maplist(arg(1), Below, Goals), maplist(text, Goals, Premises) },
        [[Conclusion, Premises, File, Line]]
    ;   []
    ),
    steps(Trees).

at(Clause, File, Line) :- clause_property(Clause, file(File)), clause_property(Clause, line_count(Line)).

text(Term, Text) :-
    copy_term_nat(Term, Copy), term_variables(Copy, Variables), maplist(=('$VAR'('_')), Variables),
    format(string(Text), "~W", [Copy, [quoted(true), numbervars(true), max_depth(50)]]).
