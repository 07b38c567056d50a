% Following a grammar with the stack of what is still to be read, as an automaton would.
%
% Called like any predicate, a rule has a path for each place at which it may end, and joining those takes a
% compiler far longer. That way is left for rules with outputs, and for grammars that have too many stacks.
:- module(abl_grammars, [forget_grammars/0, recognised/4, stacked/4]).
:- use_module(calls).
:- use_module(clauses).
:- use_module(kinds).
:- use_module(native).
:- use_module(solve).
:- use_module(symbols).

forget_grammars :- nb_setval(abl_stacks, few).

%!  recognised(+Goal, +Symbols, +In, -Paths) is semidet.
%   For a rule that is to read all of its list.
recognised(Goal, Symbols, In, Paths) :-
    In = in(Module, _, _, _), is_rule(Module, Goal, _), functor(Goal, _, Arity), arg(Arity, Goal, Rest),
    Rest == [],
    nb_getval(abl_stacks, few), length(Symbols, Length), Most is 5000 + 150 * Length * Length,
    spending(Most, stacked([Module:Goal], [], In, Paths), Trouble),
    ( Trouble == none -> true ; nb_setval(abl_stacks, many), fail ).

is_rule(Module, Goal, Home) :-
    callable(Goal), predicate_property(Module:Goal, non_terminal), kind(Module, Goal, Home, clauses),
    \+ predicate_property(Home:Goal, meta_predicate(_)).

%!  stacked(+Stack, +Out, +In, -Paths) is det.
%   No goal of the stack cuts, or binds anything in Out.
stacked([], Out, In, Paths) :- solve(true, Out, In, Paths, _).
stacked([Next|Stack], Out, in(_, Order, Loose, Known), Paths) :-
    strip_module(Next, Module, Goal), spend(10), symbols_in(Goal, Symbols), relevant(Known, Symbols, Own),
    In = in(Module, Order, Loose, Own), remembered([Goal|Stack]-In, unfolded(Goal, Stack, In), Answers),
    instances(Answers, [], Out, Paths).

unfolded(Goal, Stack, in(Module, Order, Loose, Known), Paths) :-
    (   is_rule(Module, Goal, Home)
    ->  clauses_for(Home, Goal, Clauses), maplist(threaded_clause(Home, Stack), Clauses, Threaded),
        in_clauses(Threaded, Goal, [], in(Home, Order, Loose, Known), Paths)
    ;   threaded(Goal, Module, Stack, Body), solve(Body, [], in(Module, Order, Loose, Known), Paths, _)
    ).

threaded_clause(Module, Stack, Head-Body, Head-Threaded) :- threaded(Body, Module, Stack, Threaded).

% A body and then the stack, such that each rule that no cut follows is called with all that does.
threaded((A, B), Module, Stack, Body) :- !,
    (   cuts(B) -> threaded(B, Module, Stack, Later), Body = (A, Later)
    ;   threaded(A, Module, [Module:B|Stack], Body)
    ).
threaded((A ; B), Module, Stack, (Left ; Right)) :- !,
    threaded(A, Module, Stack, Left), threaded(B, Module, Stack, Right).
threaded((If -> Then), Module, Stack, (If -> Later)) :- !, threaded(Then, Module, Stack, Later).
threaded((If *-> Then), Module, Stack, (If *-> Later)) :- !, threaded(Then, Module, Stack, Later).
threaded(Goal, Module, Stack, Body) :-
    ( is_rule(Module, Goal, _) -> Body = '$then'([Module:Goal|Stack]) ; Body = (Goal, '$then'(Stack)) ).
