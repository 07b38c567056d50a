% Following the clauses of a predicate.
%
% The last calls of its clauses wait until their paths have been joined. Otherwise a loop that updates its
% state in two ways would go on from a different state for each way in which it has gone so far.
:- module(abl_clauses, [by_rules/4, clauses_for/3, in_clauses/5]).
:- use_module(guards).
:- use_module(kinds).
:- use_module(native).
:- use_module(solve).
:- use_module(symbols).

%!  by_rules(+Goal, +Out, +In, -Paths) is det.
%   A last call cannot wait if a constraint does.
by_rules(Goal, Out, In, Paths) :-
    In = in(Module, _, Loose, _),
    (   Loose == false, catch(one_step(Goal, Out, In, Steps, _), abl_opaque(constrained(_)), fail)
    ->  to_the_end(Steps, In, Paths)
    ;   clauses_for(Module, Goal, Clauses), in_clauses(Clauses, Goal, Out, In, Paths)
    ).

%!  clauses_for(+Module, +Goal, -Clauses) is det.
%   Each is Head-Body. A rule with => becomes the clause that does the same.
clauses_for(Module, Goal, Clauses) :-
    (   kind(Module, Goal, _, ssu)
    ->  functor(Goal, Name, Arity), functor(General, Name, Arity),
        findall(Rule, rule(Module:General, Rule), Rules),
        term_variables(Goal, Variables), maplist(as_clause(Variables), Rules, Own),
        append(Own, [General-throw(no_matching_rule)], Clauses)
    ;   Goal =.. [Name|Arguments], maplist(outermost, Arguments, Outlines), General =.. [Name|Outlines],
        findall(General-Body, clause(Module:General, Body), Clauses)
    ).

as_clause(Variables, Rule, Head-('$unbound'(Variables), Goals)) :-
    strip_module(Rule, _, Bare),
    (   Bare = ((Qualified, Guard) => Body) -> Goals = (Guard, !, Body)
    ;   Bare = (Qualified => Body) -> Goals = (!, Body)
    ;   Bare = ?=>(Qualified, Goals)
    ),
    strip_module(Qualified, _, Head).

% Enough of an argument to pick clauses by.
outermost(Argument, Outline) :-
    (   atomic(Argument) -> Outline = Argument
    ;   ( var(Argument) ; is_symbol(Argument) ) -> true
    ;   compound_name_arity(Argument, Name, Arity), compound_name_arity(Outline, Name, Arity)
    ).

%!  in_clauses(+Clauses, +Goal, +Out, +In, -Paths) is det.
in_clauses(Clauses, Goal, Out, In, Paths) :-
    maplist(task(Goal, Out), Clauses, Tasks), in_turn(Tasks, In, Paths, _).

task(Goal, Out, Head-Body, []-unifying(Goal, Head, Goals, Out)) :- goals(Body, Goals, []).

% A step is a path with the outcome Out-Next. Next is [] if it is done, and else a list of the call that is
% left.
one_step(Goal, Out, In, Steps, []) :-
    In = in(Module, _, _, _), spend(10), clauses_for(Module, Goal, Clauses),
    maplist(without_last(Module, Next), Clauses, Shorter), in_clauses(Shorter, Goal, Out-Next, In, Steps).

without_last(Module, Next, Head-Body, Head-Shorter) :- up_to_last(Body, Module, Next, Shorter).

up_to_last(Goal, _, Next, (Goal, Next = [])) :- var(Goal), !.
up_to_last((A, B), Module, Next, (A, Shorter)) :- !, up_to_last(B, Module, Next, Shorter).
up_to_last((A ; B), Module, Next, (Left ; Right)) :- !,
    up_to_last(A, Module, Next, Left), up_to_last(B, Module, Next, Right).
up_to_last((If -> Then), Module, Next, (If -> Shorter)) :- !, up_to_last(Then, Module, Next, Shorter).
up_to_last((If *-> Then), Module, Next, (If *-> Shorter)) :- !, up_to_last(Then, Module, Next, Shorter).
up_to_last(Goal, Module, Next, Shorter) :-
    (   compound(Goal), Goal \= _:_, kind(Module, Goal, Module, Kind), memberchk(Kind, [clauses, ssu])
    ->  Shorter = (Next = [Goal])
    ;   Shorter = (Goal, Next = [])
    ).

% Calls that hold only labels are remembered, and so can go each its own way. Of others, the one with most
% labels still to read takes a step, so that it may catch up with the rest.
to_the_end(Steps, In, Paths) :-
    convlist(left_to_do, Steps, Calls),
    (   Calls = [_, _|_], memberchk(_-true, Calls)
    ->  max_member(Most-_, Calls), length(Steps, Count), spend(Count),
        foldl(stepping(Most), Steps, Tasks, first, _),
        in_turn(Tasks, In, Later, _), to_the_end(Later, In, Paths)
    ;   maplist(finishing, Steps, Tasks), in_turn(Tasks, In, Paths, _)
    ).

left_to_do(_-ok(_-[Goal]), Count-HasOthers) :-
    symbols_in(Goal, Symbols), partition(is_label, Symbols, Labels, Others), length(Labels, Count),
    ( Others == [] -> HasOthers = false ; HasOthers = true ).

stepping(Most, Guard-Outcome, Guard-(abl_clauses:Task), Before, After) :-
    (   Before == first, left_to_do(Guard-Outcome, Most-_)
    ->  Outcome = ok(Out-[Goal]), Task = next_step(Goal, Out), After = found
    ;   Task = as_it_is(Outcome), After = Before
    ).

next_step(Goal, Out, In, Steps, Cuts) :-
    In = in(Module, _, _, _), qualified(Module, Module, Goal, Head),
    (   catch(one_step(Head, Out, In, Steps, Cuts), abl_opaque(_), fail) -> true
    ;   solve(Goal, Out-[], In, Steps, Cuts)
    ).

finishing(Guard-Outcome, Guard-Task) :-
    (   Outcome = ok(Out-[Goal]) -> Task = solve(Goal, Out)
    ;   Outcome = ok(Out-[]) -> Task = abl_clauses:as_it_is(ok(Out))
    ;   Task = abl_clauses:as_it_is(Outcome)
    ).

as_it_is(Outcome, _, [[]-Outcome], []).
