% From a program's clauses to code for tabled.pl. Only its own predicates and a dialect's builtins can be called.
%
% A predicate is `native` where tabling would change nothing, and then runs as plain Prolog.
:- module(abl_tabled_clauses, [install/2, code/5, called/5, source/3]).
:- use_module(tabled).

:- dynamic kind/4, source/3.  % kind(Name, Arity, Kind, NameInCode), source(Head, Body, Place)
:- multifile
    builtin/3,     % builtin(+Goal, +Place, -Code): it makes no choice
    rewritten/3,   % rewritten(+Goal, +Place, -Simpler)
    undefined/3.   % undefined(+Name/Arity, +Place, -Code)

%!  install(+Clauses, +Natives) is det.
%   In place of the last program. Each is clause(Head, Body, Place); Natives are Name/Arity to take on trust.
install(Clauses, Natives) :-
    forall(retract(kind(_, Arity, Kind, Inner)),
           ( extra(Kind, More), Whole is Arity + More, functor(Head, Inner, Whole), retractall(abl_program:Head) )),
    retractall(source(_, _, _)),
    keyed(Clauses, Keyed), keysort(Keyed, Sorted), predicates(Sorted, Predicates),
    forall(member(Name/Arity-Rules, Predicates),
           (   ( Rules == [] ; memberchk(Name/Arity, Natives) ) -> declare(Name/Arity, native) ; true )),
    findall(Predicate-Kind,
            (   member(Predicate-Rules, Predicates), Predicate = Name/Arity, \+ kind(Name, Arity, _, _),
                ( is_shallow(Rules, Predicate) -> Kind = native ; Kind = tabled )
            ), Kinds),
    forall(member(Predicate-Kind, Kinds), declare(Predicate, Kind)),
    forall(member(Clause, Clauses), add(Clause)).

extra(native, 0).
extra(tabled, 2).

keyed([], []).
keyed([clause(Head, Body, _)|Clauses], [Name/Arity-(Head-Body)|Keyed]) :-
    functor(Head, Name, Arity), keyed(Clauses, Keyed).

predicates([], []).
predicates([Key-Clause|Keyed], [Key-Rules|Predicates]) :-
    rules([Key-Clause|Keyed], Key, Rules, Rest), predicates(Rest, Predicates).

rules([Key-(Head-Body)|Keyed], Key, Rules, Rest) :- !,
    ( Body == true -> Rules = More ; Rules = [Head-Body|More] ), rules(Keyed, Key, More, Rest).
rules(Rest, _, [], Rest).

declare(Name/Arity, Kind) :- atomic_list_concat([Name, /, Arity], Inner), assertz(kind(Name, Arity, Kind, Inner)).

% Repeated answers would multiply from call to call. So it may only read facts, or else walk down one term.
is_shallow(Rules, Name/Arity) :-
    findall(Rule, ( member(Rule, Rules), Rule = _-Body, \+ is_plain(Body) ), Others),
    (   Others == [] -> true
    ;   Others = [Head-Body], calls(Body, [Call], []), nonvar(Call), functor(Call, Name, Arity),
        compound(Head), arg(At, Head, Whole), compound(Whole), arg(At, Call, Part), var(Part),
        arg(_, Whole, Inside), Inside == Part
    ).

% The goals of a conjunction that may have several answers.
calls(Goal) --> { nonvar(Goal), Goal = (Left, Right) }, !, calls(Left), calls(Right).
calls(Goal) --> { nonvar(Goal), \+ functor(Goal, between, 3), \+ functor(Goal, clause, _), builtin(Goal, 0, _) }, !.
calls(Goal) --> [Goal].

is_plain(Goal) :- var(Goal), !, fail.
is_plain((Left, Right)) :- !, is_plain(Left), is_plain(Right).
is_plain((Left ; Right)) :- !, is_plain(Left), is_plain(Right).
is_plain(\+ Goal) :- !, is_plain(Goal).
is_plain(Goal) :- callable(Goal), functor(Goal, Name, Arity), kind(Name, Arity, Kind, _), !, Kind == native.
is_plain(Goal) :- builtin(Goal, 0, _), !.

add(clause(Head, Body, Place)) :-
    assertz(source(Head, Body, Place)),
    inner(Head, Kind, Inner), code(Body, Place, Code, Before, After),
    (   Kind == native -> Whole = Inner ; extended(Inner, [Before, After], Whole) ),
    assertz(abl_program:(Whole :- Code)).

inner(Goal, Kind, Inner) :-
    Goal =.. [Name|Arguments], length(Arguments, Arity), kind(Name, Arity, Kind, InnerName), !,
    Inner =.. [InnerName|Arguments].

extended(Goal, More, Whole) :- Goal =.. Parts, append(Parts, More, All), Whole =.. All.

%!  code(+Goal, +Place, -Code, ?Before, ?After) is det.
%   Code, to be run in abl_program, extends the literals Before to After. They are one if Goal makes no choice.
code(Goal, Place, Code, Before, After) :-
    var(Goal), !, code(call(Goal), Place, Code, Before, After).
code((Left, Right), Place, (LeftCode, RightCode), Before, After) :- !,
    code(Left, Place, LeftCode, Before, Between), code(Right, Place, RightCode, Between, After).
code((Left ; Right), Place, Code, Before, After) :- !,
    code(Left, Place, LeftCode, Before, LeftAfter), code(Right, Place, RightCode, Before, RightAfter),
    (   LeftAfter == Before, RightAfter == Before -> After = Before, Code = (LeftCode ; RightCode)
    ;   Code = (LeftCode, After = LeftAfter ; RightCode, After = RightAfter)
    ).
code(\+ Goal, Place, Code, Before, After) :- !,
    code(Goal, Place, Inner, [], Body),
    (   Body == [] -> After = Before, Code = (\+ Inner)
    ;   Code = abl_tabled:negated((abl_program:Inner)-Body, Place, Before, After)
    ).
code('$choose'(Key, Value), Place, abl_tabled:choose(Place, Key, Value, Before, After), Before, After) :- !.
code('$collect'(Each, Template, Goal, List), Place, Code, Before, After) :- !,
    code(Goal, Place, Inner, [], Body),
    Code = abl_tabled:collected(Each, Template, (abl_program:Inner)-Body, Place, List, Before, After).
code(Goal, _, Code, Before, After) :-
    inner(Goal, Kind, Inner), !,
    (   Kind == native -> Code = Inner, After = Before
    ;   Code = abl_tabled:solve(abl_program:Inner, Before, After)
    ).
code(Goal, Place, Code, Before, Before) :- builtin(Goal, Place, Code), !.
code(Goal, Place, Code, Before, After) :- rewritten(Goal, Place, Simpler), !, code(Simpler, Place, Code, Before, After).
code(Goal, Place, abl_tabled_clauses:called(Closure, More, Place, Before, After), Before, After) :-
    Goal =.. [call, Closure|More], !.
code(Goal, Place, Code, Before, Before) :- functor(Goal, Name, Arity), undefined(Name/Arity, Place, Code), !.

called(Closure, More, Place, Before, After) :-
    (   callable(Closure) -> true ; throw(abl_not_callable(Closure, Place)) ),
    extended(Closure, More, Goal), code(Goal, Place, Code, Before, Extended), abl_program:Code, After = Extended.
