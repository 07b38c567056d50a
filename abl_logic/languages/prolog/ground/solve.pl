% Running a goal for all labellings at once.
%
% solve(Goal, Out, In, Paths, Cuts) binds nothing. Each path has an instance of Out; see merge.pl. Where one of
% the guards in Cuts holds, Goal has cut the clause that it stands in. In is in(Module, Order, Loose, Known).
% Loose is true while a constraint waits for variables of the goal: it is checked later than Prolog would check
% it, so only goals whose solutions do not depend on that may run.
:- module(abl_solve, [forget_calls/0, solve/5]).
:- use_module('../reach').
:- use_module(guards).
:- use_module(library).
:- use_module(merge).
:- use_module(native).
:- use_module(sums).
:- use_module(symbols).
:- use_module(tables).
:- set_prolog_flag(optimise, true).

:- dynamic known_kind/5.

forget_calls :-
    retractall(known_kind(_, _, _, _, _)), nb_setval(abl_stacks, few),
    ( nb_current(abl_remembered, Old) -> trie_destroy(Old) ; true ), trie_new(New), nb_setval(abl_remembered, New).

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
    ( atom(Module) -> solve(Goal, Out, in(Module, Order, Loose, Known), Paths, Cuts) ; opaque(goal(Module:Goal)) ).
control(A = B, Out, In, Paths, []) :- unifying(A, B, [], Out, In, Paths, _).
control(Sum is Expression, Out, In, Paths, []) :-
    var(Sum), nonvar(Expression), In = in(_, _, _, Known), sum_of(Expression, Known, Symbol), control(Sum = Symbol, Out, In, Paths, _).
control('$equal'(A, B), Out, In, Paths, []) :-
    (   ( is_symbol(A) -> Symbol = A, Other = B ; Symbol = B, Other = A ), compound(Other), \+ is_symbol(Other)
    ->  each_value(Symbol, Symbol = Other, Out, In, Paths)
    ;   solve('$blind'([A, B], A = B), Out, In, Paths, _)
    ).
control('$unbound'(Variables), Out, In, Paths, []) :-
    ( term_variables(Variables, Same), Same == Variables -> control(true, Out, In, Paths, _) ; Paths = [] ).
control('$blind'(Terms, Goal), Out, In, Paths, []) :-
    include(is_symbol, Terms, Unsorted), sort(Unsorted, Symbols), plainly(Goal, Symbols, Out, In, Paths).
control('$plain'(Goal), Out, In, Paths, []) :- symbols_in(Goal, Symbols), plainly(Goal, Symbols, Out, In, Paths).
control('$faultless'(Goal), Out, In, Paths, []) :-
    solve(Goal, Out, In, Paths, _), ( memberchk(_-error(_), Paths) -> opaque(goal(catch(Goal, _, _))) ; true ).
control('$fold'(Order, Goal, Item, Step, First, Last), Out, In, Paths, []) :-
    with_order(Order, In, Inner), finished(solve(Goal, Item, Inner, Items, _)),
    partition(is_error, Items, Errors, Found),
    foldl(folded(Step), Found, Goals, First, End), append(Goals, [End = Last], All), body(All, Out, In, Own, _),
    append(Errors, Own, Paths).
control('$where'(Guard, Then, Else), Out, In, Paths, []) :-
    single(Guard, Test), In = in(_, _, _, Known), otherwise(Test, Known, solve(Else, Out), Others),
    in_turn([Test-solve(Then, Out)|Others], In, Paths, _).
control('$then'([]), Out, In, Paths, []) :- control(true, Out, In, Paths, _).
control('$then'([Next|Goals]), Out, in(_, Order, Loose, Known), Paths, []) :-
    strip_module(Next, Module, Goal), spend(10), symbols_in(Goal, Symbols), relevant(Known, Symbols, Own),
    In = in(Module, Order, Loose, Own), remembered([Goal|Goals]-In, unfolded(Goal, Goals, In), Answers),
    instances(Answers, [], Out, Paths).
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
        convlist(both(Guard), OwnCuts, Made), convlist(both(Uncut), Made, Reached), append(Reached, Later, Cuts),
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
    (   symbols_in(Goals, []), \+ cuts(Goals), \+ ( sub_term(Ours, Goals), subsumes_term('$unbound'(_), Ours) ),
        conjunction(Goals, Plain), without_symbols(Module:once(Plain), Live, list, Paths)
    ->  Cuts = []
    ;   Live == [], finished(body(Goals, [], in(Module, set, false, Known), Paths, Cuts)), \+ memberchk(_-error(_), Paths)
    ->  true
    ;   finished(body(Goals, Live, in(Module, list, false, Known), All, Cuts)), first_of(All, Known, Paths)
    ).

% The variables of Goal that occur in Later.
needed(Goal, Later, Needed) :-
    term_variables(Later, Live), term_variables(Goal, Own), term_variables(Live-Own, All), append(Live, Dead, All),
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
    ->  maplist(from(Live, body(After, Out)), Marked, Tasks), in_turn(Tasks, In, Paths, _), Cuts = [Any|Earlier]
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
    strip_module(Caller:Qualified, Module, Goal), callable(Goal), kind(Module, Goal, Home, _), is_constraint(Home, Goal).

%!  called(+Goal, +Out, +In, -Paths) is det.
%   A predicate is run once for all calls that are alike, and learns only what is known of its own symbols.
called(Goal, Out, in(Module, Order, Loose, Known), Paths) :-
    spend(10), needed(Goal, Out, Needed), symbols_in(Goal, Symbols), relevant(Known, Symbols, Own),
    ( Loose == true, \+ ground(Goal) -> Still = true ; Still = false ), In = in(Module, Order, Still, Own),
    remembered(Goal-Needed-In, answers(Goal, Symbols, Needed, In), Answers), instances(Answers, Needed, Out, Paths).

plainly(Goal, Symbols, Out, in(Module, Order, _, Known), Paths) :-
    needed(Goal, Out, Needed), relevant(Known, Symbols, Own),
    remembered(plainly(Module:Goal, Symbols, Needed, Order, Own), natively(Module:Goal, Symbols, Needed, Order, Own), Answers),
    instances(Answers, Needed, Out, Paths).

relevant([], _, []) :- !.
relevant(Known, Symbols, Own) :- include(tests_one(Symbols), Known, Own).

tests_one(Symbols, Base-_) :- memberchk('$v'(Base, _, _), Symbols).

remembered(Call, Answer, Answers) :-
    variant_sha1(Call, Key), nb_getval(abl_remembered, Trie),
    (   trie_lookup(Trie, Key, Answers) -> true
    ;   watching(call(Answer, Answers), Lowest), ( Lowest == none -> trie_update(Trie, Key, Answers) ; true )
    ).

instances(Answers, Needed, Out, Paths) :-
    findall(Guard-Outcome,
            ( member(Guard-Own, Answers), ( Own = ok(Needed) -> Outcome = ok(Out) ; Own = error(_), Outcome = Own ) ),
            Paths).

answers(Goal, Symbols, Out, In, Paths) :-
    In = in(Module, Order, Loose, Known), kind(Module, Goal, Home, Kind), Plain = natively(Module:Goal, Symbols, Out, Order, Known, Paths),
    (   Loose == true, \+ memberchk(Kind, [facts, clauses, tabled]), \+ is_constraint(Home, Goal),
        \+ ( Kind == other, is_steadfast(Goal) )
    ->  opaque(constrained(Goal))
    ;   Symbols == [], ( Loose == false ; Kind == facts ), without_symbols(Module:Goal, Out, Order, Paths) -> true
    ;   Kind == facts, Symbols \= [_, _, _, _|_], estimate(Symbols, _) -> Plain
    ;   Out-Order-Loose == []-set-false, recognised(Goal, Symbols, In, Paths) -> true
    ;   way(Kind, Home, Goal, Out, In, Way)
    ->  ( Loose == true -> call(Way, Paths) ; or_else(Way, Symbols, Known, Plain, Paths) )
    ;   Plain
    ).

% A grammar is followed with the stack of what is still to be read, if few such stacks come about. The paths of one
% call of a rule would have every place at which it may end, and joining those takes a compiler far longer.
recognised(Goal, Symbols, In, Paths) :-
    In = in(Module, _, _, _), is_rule(Module, Goal, _), functor(Goal, _, Arity), arg(Arity, Goal, Rest), Rest == [],
    \+ nb_current(abl_stacks, many), length(Symbols, Length),
    b_getval(abl_deadline, Outer), get_flag(abl_spent, Spent), Own is min(Outer, Spent + 5000 + 150 * Length * Length),
    catch(( b_setval(abl_deadline, Own), control('$then'([Module:Goal]), [], In, Paths, _), b_setval(abl_deadline, Outer) ),
          Thrown, true),
    (   var(Thrown) -> true
    ;   ( Thrown = abl_opaque(_) ; Thrown == abl_slow(Own), Own < Outer ) -> nb_setval(abl_stacks, many), fail
    ;   throw(Thrown)
    ).

is_rule(Module, Goal, Home) :-
    callable(Goal), predicate_property(Module:Goal, non_terminal), kind(Module, Goal, Home, Kind), Kind == clauses,
    \+ predicate_property(Home:Goal, meta_predicate(_)).

unfolded(Goal, Goals, in(Module, Order, Loose, Known), Paths) :-
    (   is_rule(Module, Goal, Home)
    ->  general(Goal, Head), findall(Head-Body, clause(Home:Head, Body), Clauses),
        maplist(threaded_clause(Home, Goals), Clauses, Threaded), maplist(clause_task(Goal, []), Threaded, Tasks),
        in_turn(Tasks, in(Home, Order, Loose, Known), Paths, _)
    ;   threaded(Goal, Module, Goals, Body), solve(Body, [], in(Module, Order, Loose, Known), Paths, _)
    ).

threaded_clause(Module, Goals, Head-Body, Head-Threaded) :- threaded(Body, Module, Goals, Threaded).

% Body and then Goals, such that each rule that no cut follows is called with all that does.
threaded((A, B), Module, Goals, Body) :- !,
    (   cuts(B) -> threaded(B, Module, Goals, Later), Body = (A, Later) ; threaded(A, Module, [Module:B|Goals], Body) ).
threaded((A ; B), Module, Goals, (Left ; Right)) :- !, threaded(A, Module, Goals, Left), threaded(B, Module, Goals, Right).
threaded((If -> Then), Module, Goals, (If -> Later)) :- !, threaded(Then, Module, Goals, Later).
threaded((If *-> Then), Module, Goals, (If *-> Later)) :- !, threaded(Then, Module, Goals, Later).
threaded(Goal, Module, Goals, Body) :-
    ( is_rule(Module, Goal, _) -> Body = '$then'([Module:Goal|Goals]) ; Body = (Goal, '$then'(Goals)) ).

% It fails if the goal reads an unknown.
without_symbols(Goal, Out, Order, Paths) :- catch(by_cells(Goal, [], Out, Order, [], Paths), abl_reads(_), fail).

% Following a goal may be impossible, or take longer than running it on each value of a few symbols: as when
% it loops on values that are each possible, but not together.
or_else(Way, Symbols, Known, Plain, Paths) :-
    b_getval(abl_deadline, Outer), get_flag(abl_spent, Spent),
    ( Symbols \== [], estimate(Symbols, Ways), Own is Spent + 5000 + 4 * Ways, Own < Outer -> true ; Own = Outer ),
    catch(( b_setval(abl_deadline, Own), call(Way, Paths), b_setval(abl_deadline, Outer) ), Thrown, true),
    (   var(Thrown) -> true
    ;   Thrown = abl_opaque(_) -> ( few_cells(Symbols, Known), catch(Plain, abl_opaque(_), fail) -> true ; throw(Thrown) )
    ;   Thrown == abl_slow(Own), Own < Outer -> ( few_cells(Symbols, Known) -> Plain ; call(Way, Paths) )
    ;   throw(Thrown)
    ).

way(other, Home, Goal, Out, In, by_body(Body, Out, In)) :- !, In = in(Module, _, _, _), defined_as(Home, Goal, Module, Body).
way(Kind, Home, Goal, Out, in(Module, Order, Loose, Known), Way) :-
    qualified(Home, Module, Goal, Head), In = in(Home, Order, Loose, Known),
    ( Kind == tabled -> Way = by_table(Head, Out, In) ; Way = from_clauses(Kind, Head, Out, In) ).

by_body(Body, Out, In, Paths) :- solve(Body, Out, In, Paths, _).

from_clauses(ssu, Goal, Out, In, Paths) :- !,
    In = in(Module, _, _, _), term_variables(Goal, Variables), functor(Goal, Name, Arity), functor(General, Name, Arity),
    findall(Rule, rule(Module:General, Rule), Rules), maplist(rule_task(Goal, Variables, Out), Rules, Tasks),
    append(Tasks, [[]-resumed(error(_), _, _)], All), in_turn(All, In, Paths, _).
from_clauses(_, Goal, Out, In, Paths) :-
    In = in(Module, _, _, _), general(Goal, Head), findall(Head-Body, clause(Module:Head, Body), Clauses),
    maplist(clause_task(Goal, Out), Clauses, Tasks), in_turn(Tasks, In, Paths, _).

clause_task(Goal, Out, Head-Body, []-unifying(Goal, Head, Goals, Out)) :- goals(Body, Goals, []).

rule_task(Goal, Variables, Out, Rule, []-unifying(Goal, Head, ['$unbound'(Variables)|Goals], Out)) :-
    strip_module(Rule, _, Bare),
    (   Bare = ((Qualified, Guard) => Body) -> goals((Guard, !, Body), Goals, [])
    ;   Bare = (Qualified => Body) -> goals((!, Body), Goals, [])
    ;   Bare = ?=>(Qualified, Body), goals(Body, Goals, [])
    ),
    strip_module(Qualified, _, Head).

% Enough of a goal to pick its clauses by.
general(Goal, Head) :- Goal =.. [Name|Arguments], maplist(outermost, Arguments, General), Head =.. [Name|General].

outermost(Argument, General) :-
    (   atomic(Argument) -> General = Argument
    ;   ( var(Argument) ; is_symbol(Argument) ) -> true
    ;   compound_name_arity(Argument, Name, Arity), compound_name_arity(General, Name, Arity)
    ).

% A table has each answer once, in an order of its own.
by_table(Goal, Out, in(Module, Order, Loose, Known), Paths) :-
    In = in(Module, set, Loose, Known), ( Order == set -> Kept = Out ; term_variables(Goal, Kept) ),
    tabled(Goal-Kept-In, from_clauses(clauses, Goal, Kept, In), Known, Answers),
    (   Order == set -> Paths = Answers
    ;   pairs_keys(Answers, Guards), ( all_exclusive(Guards) ; Order == bag, symbols_in(Answers, []) )
    ->  instances(Answers, Kept, Out, Paths)
    ;   opaque(tabled)
    ).

qualified(Home, Module, Goal, Head) :-
    (   predicate_property(Home:Goal, meta_predicate(Declared))
    ->  Goal =.. [Name|Arguments], Declared =.. [_|Kinds], maplist(as_handed(Module), Kinds, Arguments, Handed),
        Head =.. [Name|Handed]
    ;   Head = Goal
    ).

% How a predicate is followed: by its `facts`, `clauses`, `ssu` rules or as `tabled`; or it is `other`.
kind(Module, Goal, Home, Kind) :-
    functor(Goal, Name, Arity, _),
    (   known_kind(Name, Arity, Module, Home, Kind) -> true
    ;   functor(Head, Name, Arity), ignore(predicate_property(Module:Head, defined)),
        predicate_property(Module:Head, implementation_module(Its)), once(kind_of(Its:Head, Kind)),
        ( module_property(Its, class(system)) -> Home = system ; Home = Its ),
        assertz(known_kind(Name, Arity, Module, Home, Kind))
    ).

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
