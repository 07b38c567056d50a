% A whole knowledge base, grounded: its solutions, and the definitions of the bases that they rest on.
:- module(abl_program, [ground_program/5]).
:- use_module(library(time)).
:- use_module('../labels').
:- use_module('../load').
:- use_module('../undefined').
:- use_module(calls).
:- use_module(grammars).
:- use_module(guards).
:- use_module(kinds).
:- use_module(merge).
:- use_module(native).
:- use_module(solve).
:- use_module(symbols).
:- use_module(tables).

%!  ground_program(+Domains, +How, +Most, +Seconds, -Reply) is det.
%   Domains has the values of each variable. How is `followed`, or `listed` for a program that keeps state.
%   Reply is [Why] if it cannot be grounded, and otherwise as `Grounded` in instance.py.
ground_program(Domains, How, Most, Seconds, Reply) :-
    b_setval(abl_grounding, true), forget_guards, forget_symbols, forget_tables, forget_calls, forget_kinds,
    forget_grammars, flag(abl_spent, _, 0), b_setval(abl_deadline, Most),
    maplist(numbered, Domains, Numbered), maplist(new_label, Numbered, Values),
    get_time(Start), ignore(catch(call_with_time_limit(Seconds, grounded(Values, How, Found)), Thrown, true)),
    get_time(End),
    (   End - Start >= Seconds -> Reply = ["grounding it takes too long"]  % The program may have caught that.
    ;   nonvar(Found) -> Reply = Found
    ;   nonvar(Thrown), why(Thrown, Why) -> Reply = [Why]
    ;   Reply = ["it cannot be followed"]
    ).

numbered(Values, Base-Values) :- fresh(Base).

grounded(Values, How, [Solutions, Exclusive, Faults, Definitions]) :-
    labelling(Values, Labels), entry(Labels, Result, Goal),
    ( How == listed -> Whole = '$plain'(abl_undefined:surely(Goal)) ; Whole = Goal ),
    once(solve(Whole, Result, in(kb, set, false, []), Paths, _)),
    partition(has_result, Paths, Good, Bad), pairs_keys(Bad, Faulty), maplist(tests, Faulty, Faults),
    pairs_keys(Good, Guards), ( all_exclusive(Guards) -> Exclusive = true ; Exclusive = false ),
    foldl(solution, Good, Solutions, Read, []), append([Guards, Faulty, Read], All), append(All, Tests),
    pairs_keys(Tests, Bases), trie_new(Seen), definitions(Bases, Seen, Definitions).

has_result(_-ok(Result)) :- ground(Result).

solution(Guard-ok(Result), [Tests, Parts]) --> { tests(Guard, Tests) }, parts(Guard, Result, Parts).

% A list or tuple is [IsTuple, Items]. Anything else is [Cases], each a guard and a value.
parts(Known, Term, [IsTuple, Parts]) -->
    { items(Term, IsTuple, Items) }, !, foldl(parts(Known), Items, Parts).
parts(Known, Term, [Cases], Read, Rest) :-
    symbols_in(Term, Symbols), ( few_cells(Symbols, Known) -> true ; opaque(result) ),
    axes(Symbols, Known, Axes),
    findall([Tests, Value], ( instance(Symbols, Axes, Term, Guard, Value), tests(Guard, Tests) ), Cases),
    Read = [Axes|Rest].

items(List, false, List) :- is_list(List).
items((First, Rest), true, [First|Items]) :-
    (   Rest = (_, _) -> items(Rest, true, Items)
    ;   \+ ( is_symbol(Rest), table_of(Rest, Rows), memberchk(_-(_, _), Rows) ), Items = [Rest]
    ).

tests(Guard, Tests) :- maplist(test, Guard, Tests).

test(Base-Mask, [Base, Mask]).

definitions([], _, []).
definitions([Base|Bases], Seen, Definitions) :-
    (   trie_insert(Seen, Base), definition(Base, Definition), Definition \== label
    ->  written(Definition, Written, Read), sort(Read, Distinct), append(Distinct, Bases, Later),
        Definitions = [[Base|Written]|Rest], definitions(Later, Seen, Rest)
    ;   definitions(Bases, Seen, Definitions)
    ).

written(cells(Axes), [cells, Axes], Read) :- maplist(nth0(0), Axes, Read).
written(groups(Axes, Groups), [groups, Axes, '$json'(Groups)], Read) :- maplist(nth0(0), Axes, Read).
written(sum(Left, Right, Least, Values), [sum, [Left, Right], Least, Values], [A, B]) :-
    Left = [A|_], Right = [B|_].
written(Definition, [Kind, Written], Read) :-
    Definition =.. [Kind, Cases], memberchk(Kind, [cases, partial]), maplist(maplist(tests), Cases, Written),
    append(Cases, Guards), append(Guards, Tests), pairs_keys(Tests, Read).

why(abl_slow(_), "its ground program is too large").
why(error(resource_error(_), _), "following it overflows the stack").
why(abl_opaque(result), "its result has too many values; give it in parts, as a list").
why(abl_opaque(tabled), "it reads a table before that is complete, or in an order").
why(abl_opaque(many(What, Goal)), Why) :-
    ( What == cells -> Word = cases ; Word = What ), about(Goal, "~w has too many ~w", [Word], Why).
why(abl_opaque(endless(Goal)), Why) :- about(Goal, "~w may not end", [], Why).
why(abl_opaque(constrained(Goal)), Why) :- about(Goal, "~w meets a constraint that is still open", [], Why).
why(abl_opaque(goal(Goal)), Why) :- about(Goal, "~w cannot be followed", [], Why).

about(Qualified, Format, More, Text) :-
    strip_module(Qualified, _, Goal),
    (   ( Goal = once(Inner) ; Goal = surely(Inner) ; Goal = (b_setval(_, _), Inner) ; Goal = (Inner, _) )
    ->  about(Inner, Format, More, Text)
    ;   functor(Goal, Name, Arity, _), format(string(Named), "~w/~w", [Name, Arity]),
        format(string(Text), Format, [Named|More])
    ).
