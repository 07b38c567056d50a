% Running a goal for all labellings at once.
%
% solve(Goal, Out, In, Paths, Cuts) binds nothing. Each path has an instance of Out; see merge.pl. Where one
% of the guards in Cuts holds, Goal has cut the clause that it stands in. In is in(Module, Order, Loose,
% Known). Loose is true while a constraint waits for variables of the goal: it is checked later than Prolog
% would check it, so only goals whose solutions do not depend on that may run.
%
% Besides those that library.pl describes, these goals are ours:
%   - '$equal'(A, B): they unify, and one is a symbol
%   - '$unbound'(Variables): they are still distinct variables
%   - '$plain'(Goal): Goal is run on each value of its symbols
%   - '$where'(Guard, Then, Else)
%   - '$then'(Stack): see grammars.pl
:- module(abl_solve, [solve/5, in_turn/4, unifying/7, goals//1, needed/3, cuts/1]).
:- use_module(calls).
:- use_module(grammars).
:- use_module(guards).
:- use_module(kinds).
:- use_module(library).
:- use_module(merge).
:- use_module(sums).
:- use_module(symbols).
:- use_module(tables).
:- set_prolog_flag(optimise, true).

solve(Goal, _, _, [[]-error([])], []) :- \+ callable(Goal), !.
solve(Goal, Out, In, Paths, Cuts) :- is_symbol(Goal), !, solve(call(Goal), Out, In, Paths, Cuts).
solve(Goal, Out, In, Paths, Cuts) :- control(Goal, Out, In, Paths, Cuts), !.
solve(Goal, Out, In, Paths, []) :- called(Goal, Out, In, Paths).

control(true, Out, _, Paths, []) :- findall([]-ok(Out), true, Paths).
control(fail, _, _, [], []).
control(!, Out, In, Paths, Cuts) :- body([!], Out, In, Paths, Cuts).
control((A, B), Out, In, Paths, Cuts) :- goals((A, B), Goals, []), body(Goals, Out, In, Paths, Cuts).
control((A ; B), Out, In, Paths, Cuts) :-
    (   nonvar(A), A = (If -> Then) -> branches(first, If, Then, B, Out, In, Paths, Cuts)
    ;   nonvar(A), A = (If *-> Then) -> branches(all, If, Then, B, Out, In, Paths, Cuts)
    ;   in_turn([[]-solve(A, Out), []-solve(B, Out)], In, Paths, Cuts)
    ).
control((If -> Then), Out, In, Paths, Cuts) :- branches(first, If, Then, fail, Out, In, Paths, Cuts).
control((If *-> Then), Out, In, Paths, Cuts) :- branches(all, If, Then, fail, Out, In, Paths, Cuts).
control(\+ Goal, Out, In, Paths, []) :- branches(first, Goal, fail, true, Out, In, Paths, _).
control(Module:Goal, Out, in(_, Order, Loose, Known), Paths, Cuts) :-
    (   atom(Module) -> solve(Goal, Out, in(Module, Order, Loose, Known), Paths, Cuts)
    ;   opaque(goal(Module:Goal))
    ).
control(A = B, Out, In, Paths, []) :- unifying(A, B, [], Out, In, Paths, _).
control(Sum is Expression, Out, In, Paths, []) :-
    var(Sum), nonvar(Expression), In = in(_, _, _, Known), sum_of(Expression, Known, Symbol),
    control(Sum = Symbol, Out, In, Paths, _).
control('$equal'(A, B), Out, In, Paths, []) :-
    (   ( is_symbol(A) -> Symbol = A, Other = B ; Symbol = B, Other = A ), compound(Other),
        \+ is_symbol(Other)
    ->  each_value(Symbol, Symbol = Other, Out, In, Paths)
    ;   solve('$blind'([A, B], A = B), Out, In, Paths, _)
    ).
control('$unbound'(Variables), Out, In, Paths, []) :-
    ( term_variables(Variables, Same), Same == Variables -> control(true, Out, In, Paths, _) ; Paths = [] ).
control('$blind'(Terms, Goal), Out, In, Paths, []) :-
    include(is_symbol, Terms, Unsorted), sort(Unsorted, Symbols), plainly(Goal, Symbols, Out, In, Paths).
control('$plain'(Goal), Out, In, Paths, []) :-
    symbols_in(Goal, Symbols), plainly(Goal, Symbols, Out, In, Paths).
control('$faultless'(Goal), Out, In, Paths, []) :-
    solve(Goal, Out, In, Paths, _),
    ( memberchk(_-error(_), Paths) -> opaque(goal(catch(Goal, _, _))) ; true ).
control('$fold'(Order, Goal, Item, Step, First, Last), Out, In, Paths, []) :-
    with_order(Order, In, Inner), finished(solve(Goal, Item, Inner, Items, _)),
    partition(is_error, Items, Errors, Found),
    foldl(folded(Step), Found, Goals, First, End), append(Goals, [End = Last], All),
    body(All, Out, In, Own, _),
    append(Errors, Own, Paths).
control('$where'(Guard, Then, Else), Out, In, Paths, []) :-
    single(Guard, Test), In = in(_, _, _, Known), otherwise(Test, Known, solve(Else, Out), Others),
    in_turn([Test-solve(Then, Out)|Others], In, Paths, _).
control('$then'(Stack), Out, In, Paths, []) :- stacked(Stack, Out, In, Paths).
control(Call, Out, In, Paths, []) :-
    compound(Call), compound_name_arguments(Call, call, [Closure|Extra]), In = in(Caller, _, _, _),
    strip_module(Caller:Closure, Module, Bare),
    (   is_symbol(Bare) -> each_value(Bare, Call, Out, In, Paths)
    ;   callable(Bare), ( Extra == [] ; Bare \= _:_ )
    ->  ( Extra == [] -> Goal = Bare ; Bare =.. Start, append(Start, Extra, Whole), Goal =.. Whole ),
        solve(Module:Goal, Out, In, Paths, _)
    ;   Paths = [[]-error([])]
    ).

goals(Goal) --> { var(Goal) }, !, [call(Goal)].
goals((A, B)) --> !, goals(A), goals(B).
goals(true) --> !.
goals(Goal) --> [Goal].

conjunction([], true).
conjunction([Goal|Goals], (Goal, Rest)) :- conjunction(Goals, Rest).

with_order(Order, in(Module, _, Loose, Known), in(Module, Order, Loose, Known)).

is_error(_-error(_)).

folded(Step, Guard-ok(Item), '$where'(Guard, call(Step, Item, Before, After), After = Before), Before, After).

each_value(Symbol, Goal, Out, In, Paths) :-
    In = in(_, _, _, Known), axes([Symbol], Known, Axes),
    findall(Guard-solve(Instance, Out), instance([Symbol], Axes, Goal, Guard, Instance), Tasks),
    in_turn(Tasks, In, Paths, _).

% What negates or counts solutions needs them all.
finished(Goal) :- watching(Goal, Lowest), ( Lowest == none -> true ; opaque(tabled) ).

unifying(A, B, Goals, Out, In, Paths, Cuts) :-
    (   findall(P-C, ( unified(A, B, All, Goals), body(All, Out, In, P, C) ), [Paths-Cuts]) -> true
    ;   Paths = [], Cuts = []
    ).

%!  in_turn(+Tasks, +In, -Paths, -Cuts) is det.
%   Each is Guard-Closure, and runs where its guard holds and none before it has cut.
in_turn(Tasks, In, Paths, Cuts) :-
    in_turn(Tasks, [], In, Lists, Cuts), In = in(_, Order, _, Known),
    ( Lists = [Paths] -> true ; append(Lists, All), merged(Order, All, Known, Paths) ).

in_turn([], _, _, [], []).
in_turn([Guard-Task|Tasks], Uncut, In, Lists, Cuts) :-
    In = in(Module, Order, Loose, Known),
    (   both(Guard, Uncut, Its), assuming(Its, Known, More)
    ->  ( call(Task, in(Module, Order, Loose, More), Own, OwnCuts) -> true ; opaque(goal(Task)) ),
        convlist(path_under(Its), Own, Paths), ( Paths == [] -> Lists = Rest ; Lists = [Paths|Rest] ),
        convlist(both(Guard), OwnCuts, Made), convlist(both(Uncut), Made, Reached),
        append(Reached, Later, Cuts),
        (   Made == [] -> in_turn(Tasks, Uncut, In, Rest, Later)
        ;   Tasks \== [], either(Made, Known, Cut), opposite(Cut, Known, Not), both(Uncut, Not, Next)
        ->  in_turn(Tasks, Next, In, Rest, Later)
        ;   Rest = [], Later = []
        )
    ;   in_turn(Tasks, Uncut, In, Lists, Cuts)
    ).

path_under(Guard, Own-Outcome, Both-Outcome) :- both(Guard, Own, Both).

% A task that goes on from a path, whose outcome has the values of Variables.
from(Variables, Task, Guard-Outcome, Guard-resumed(Outcome, Variables, Task)).

resumed(error(_), _, _, _, [[]-error([])], []).
resumed(ok(Values), Variables, Task, In, Paths, Cuts) :-
    findall(P-C, ( Variables = Values, once(call(Task, In, P, C)) ), [Paths-Cuts]).

otherwise(Test, Known, Task, Tasks) :- ( opposite(Test, Known, Not) -> Tasks = [Not-Task] ; Tasks = [] ).

branches(Which, If, Then, Else, Out, In, Paths, Cuts) :-
    In = in(_, _, Loose, Known), ( Loose == true, \+ ground(If) -> opaque(constrained(If)) ; true ),
    needed(If, Then-Out, Live), goals(If, Goals, []),
    (   Which == first -> first(Goals, Live, In, Found, _)
    ;   before([Then], In, Inner), finished(body(Goals, Live, Inner, Found, _))
    ),
    (   marked(Found, Known, Any, Marked)
    ->  maplist(from(Live, solve(Then, Out)), Marked, Thens), otherwise(Any, Known, solve(Else, Out), Elses),
        append(Thens, Elses, Tasks), in_turn(Tasks, In, Paths, Cuts)
    ;   solve(Else, Out, In, Paths, Cuts)
    ).

% Each path is made to show that it excludes the opposite of Any.
marked(Paths, Known, Any, Marked) :-
    any_path(Paths, Known, Any),
    ( Paths = [_-Outcome] -> Marked = [Any-Outcome] ; convlist(path_under(Any), Paths, Marked) ).

% Which solution is the first matters only if something is read of it, or if another is an error.
first(Goals, Live, in(Module, _, _, Known), Paths, Cuts) :-
    (   symbols_in(Goals, []), \+ cuts(Goals),
        \+ ( sub_term(Ours, Goals), subsumes_term('$unbound'(_), Ours) ),
        conjunction(Goals, Plain), without_symbols(Module:once(Plain), Live, list, Paths)
    ->  Cuts = []
    ;   Live == [], finished(body(Goals, [], in(Module, set, false, Known), Paths, Cuts)),
        \+ memberchk(_-error(_), Paths)
    ->  true
    ;   finished(body(Goals, Live, in(Module, list, false, Known), All, Cuts)), first_of(All, Known, Paths)
    ).

% The variables of Goal that occur in Later.
needed(Goal, Later, Needed) :-
    term_variables(Later, Live), term_variables(Goal, Own), term_variables(Live-Own, All),
    append(Live, Dead, All),
    term_variables(Dead-Own, Again), append(Dead, Needed, Again).

cuts(Goal) :- Goal == !, !.
cuts(Goal) :-
    compound(Goal), compound_name_arguments(Goal, Name, [A, B]),
    ( memberchk(Name, [',', ;, '[|]']) -> ( cuts(A) ; cuts(B) ) ; memberchk(Name, [->, *->, :]), cuts(B) ), !.

before(Goals, In, Inner) :- ( cuts(Goals) -> with_order(list, In, Inner) ; Inner = In ).

body(Goals, Out, In, Paths, Cuts) :-
    append(Before, [Cut|After], Goals), Cut == !, !,
    In = in(_, _, Loose, Known), ( Loose == true -> opaque(constrained(!)) ; true ),
    needed(Before, After-Out, Live), first(Before, Live, In, Found, Earlier),
    (   marked(Found, Known, Any, Marked)
    ->  maplist(from(Live, body(After, Out)), Marked, Tasks), in_turn(Tasks, In, Paths, _),
        Cuts = [Any|Earlier]
    ;   Paths = [], Cuts = Earlier
    ).
body([], Out, In, Paths, Cuts) :- !, control(true, Out, In, Paths, Cuts).
body(Goals, Out, In, Paths, Cuts) :-
    findall(P-C, once(sequence(Goals, [], [], [[]-ok([])], Out, In, P, C)), [Paths-Cuts]).

%!  sequence(+Goals, +Waiting, +Variables, +Before, +Out, +In, -Paths, -Cuts) is det.
%   All paths take a goal together, and are joined on the variables that are still needed. A constraint that
%   cannot be decided yet waits, and is tried again after each goal.
sequence(_, _, _, [], _, _, [], []) :- !.
sequence([], [], _, Paths, _, _, Paths, []) :- !.
sequence(Goals, Waiting, Variables, [Guard-ok(Values)], Out, In, Paths, Cuts) :- Variables \== [], !,
    Variables = Values, sequence(Goals, Waiting, [], [Guard-ok([])], Out, In, Paths, Cuts).
sequence([], Waiting, Variables, Before, Out, In, Paths, Cuts) :- !,
    together([true|Waiting], [], Variables, Before, Out, In, Paths, Cuts).
sequence([Goal|Goals], Waiting, Variables, Before, Out, In, Paths, Cuts) :-
    reverse(Waiting, Again), append(Again, Goals, Rest),
    ( Rest == [] -> Live = Out ; term_variables(Rest-Out, Live) ),
    maplist(from(Variables, beside(Waiting, Goal, Live)), Before, Tasks), before(Goals, In, Inner),
    catch(in_turn(Tasks, Inner, After, Own), abl_opaque(Why), true),
    (   var(Why), ( Waiting == [] ; Own == [] )
    ->  sequence(Rest, [], Live, After, Out, In, Paths, Later), append(Own, Later, Cuts)
    ;   constraint(Goal, In) -> sequence(Goals, [Goal|Waiting], Variables, Before, Out, In, Paths, Cuts)
    ;   Waiting \== [], \+ cuts(Goal), In = in(_, _, false, _)
    ->  together([Goal|Waiting], Goals, Variables, Before, Out, In, Paths, Cuts)
    ;   ignore(Why = constrained(!)), opaque(Why)
    ).

% Plain Prolog may decide constraints that are each open by themselves.
together(Reversed, Goals, Variables, Before, Out, In, Paths, Cuts) :-
    reverse(Reversed, All), conjunction(All, Together),
    sequence(['$plain'(Together)|Goals], [], Variables, Before, Out, In, Paths, Cuts).

beside(Waiting, Goal, Out, in(Module, Order, Loose, Known), Paths, Cuts) :-
    ( Waiting \== [], needed(Goal, Waiting, [_|_]) -> Now = true ; Now = Loose ),
    solve(Goal, Out, in(Module, Order, Now, Known), Paths, Cuts).

constraint(Qualified, in(Caller, _, _, _)) :-
    strip_module(Caller:Qualified, Module, Goal), callable(Goal), kind(Module, Goal, Home, _),
    is_constraint(Home, Goal).
