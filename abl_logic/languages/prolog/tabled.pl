% Tabling that keeps each answer's condition, and so leaves a ground program behind.
%
% A goal is a closure on two more arguments: the literals that its proof has assumed before and after.
% Literals are integers. Each stands for a value of a choice or for a node, which holds if one of its bodies
% does; 0 is true. SWI-Prolog's own tables would lose the order of answers, and cost more without cycles.
:- module(abl_tabled, [forget/0, solve/3, choose/5, negated/4, collected/7, answers/3, any_of/2, news/2]).

:- set_prolog_flag(optimise, true).
:- dynamic unfinished/2, new_choice/3.
:- multifile instance/3.  % instance(+Clause, +Key, -Heads-Description), for a choice that is new

% tables(Calls, Others, Out, Count, Low, Changes): Low is the oldest unfinished table that has been read.
:- nb_setval(abl_tables, none).

%!  forget is det.
%   Begin a new ground program.
forget :-
    (   nb_current(abl_tables, tables(Calls, Others, Memory-Out, _, _, _))
    ->  trie_destroy(Calls), trie_destroy(Others), close(Out), free_memory_file(Memory)
    ;   true
    ),
    trie_new(NewCalls), trie_new(NewOthers), new_sheet(Sheet),
    retractall(unfinished(_, _)), retractall(new_choice(_, _, _)),
    nb_setval(abl_tables, tables(NewCalls, NewOthers, Sheet, 0, inf, 0)),
    nb_setval(abl_ancestors, tabled).

new_sheet(Memory-Out) :- new_memory_file(Memory), open_memory_file(Memory, write, Out, [encoding(octet)]).

%!  news(-Nodes:string, -Choices:list) is det.
%   Since the last call: the nodes as [Atom|Bodies], one after another, and [FirstAtom, Clause, Description].
news(Nodes, Choices) :-
    nb_getval(abl_tables, Tables), arg(3, Tables, Memory-Out),
    close(Out), memory_file_to_string(Memory, Nodes), free_memory_file(Memory),
    new_sheet(Sheet), nb_setarg(3, Tables, Sheet),
    findall([First, Clause, Description], retract(new_choice(First, Clause, Description)), Choices).

%!  choose(+Clause, +Key, +Value, +Before, -After) is det.
%   Assume that the instance Key of a clause chooses its head number Value, from 0.
choose(Clause, Key, Value, Before, [Atom|Before]) :-
    nb_getval(abl_tables, Tables), arg(2, Tables, Others),
    (   trie_lookup(Others, choice(Clause, Key), First) -> true
    ;   instance(Clause, Key, Heads-Description),
        numbers(Tables, Heads + 1, First),
        trie_insert(Others, choice(Clause, Key), First),
        assertz(new_choice(First, Clause, Description))
    ),
    Atom is First + Value.

numbers(Tables, Many, First) :-
    arg(4, Tables, Count), First is Count + 1, Last is Count + Many, nb_setarg(4, Tables, Last).

%!  solve(:Goal, +Before, -After) is nondet.
%   Each distinct answer once, in the order of first proofs. Under collected/7, each proof instead.
solve(Goal, Before, After) :-
    b_getval(abl_ancestors, Ancestors),
    (   Ancestors == tabled
    ->  nb_getval(abl_tables, Tables), arg(1, Tables, Calls), term_variables(Goal, Variables),
        (   trie_lookup(Calls, Goal, Table) -> true ; evaluate(Tables, Goal, Variables, Table) ),
        (   integer(Table)
        ->  lower(Tables, Table), arg(2, Tables, Others), so_far(Others, Table, 1, Variables, Before, After)
        ;   one_of(Table, answer(Variables, Before, After))
        )
    ;   variant_hash(Goal, Hash), copy_term(Goal, Call),
        (   memberchk(Hash-Ancestor, Ancestors), Ancestor =@= Call -> throw(abl_endless(Goal)) ; true ),
        b_setval(abl_ancestors, [Hash-Call|Ancestors]),
        call(Goal, Before, After),
        b_setval(abl_ancestors, Ancestors)
    ).

one_of([First|Rest], Item) :- one_of(Rest, First, Item).
one_of(_, Item, Item).
one_of([Next|Rest], _, Item) :- one_of(Rest, Next, Item).

% A table is its answers, or its number while it is unfinished.
evaluate(Tables, Goal, Variables, Table) :-
    Tables = tables(Calls, Others, _, _, Outer, _),
    numbers(Tables, 1, Number), trie_insert(Calls, Goal, Number), nb_setarg(5, Tables, inf),
    findall(Variables-Body, call(Goal, [], Body), Proofs),
    (   arg(5, Tables, inf)
    ->  distinct(Proofs, Table), trie_update(Calls, Goal, Table)
    ;   forall(one_of(Proofs, Answer-Body), added(Tables, Others, Number, Answer, Body, _)),
        asserta(unfinished(Number, Goal)),
        saturate(Tables, Number, forward),
        trie_lookup(Calls, Goal, Table)
    ),
    lower(Tables, Outer).

lower(Tables, Number) :- arg(5, Tables, Low), ( Number @< Low -> nb_setarg(5, Tables, Number) ; true ).

distinct([], []).
distinct([Answer-Body|Proofs], Answers) :-
    (   ( Proofs == [] ; Answer == [] )
    ->  bodies(Proofs, Bodies), answer(Answer, [Body|Bodies], Only), Answers = [Only]
    ;   trie_new(Seen), ranked([Answer-Body|Proofs], Seen, 0, Ranked), trie_destroy(Seen),
        keysort(Ranked, Sorted), runs(Sorted, Runs), grouped(Runs, Answers)
    ).

bodies([], []).
bodies([_-Body|Proofs], [Body|Bodies]) :- bodies(Proofs, Bodies).

ranked([], _, _, []).
ranked([Answer-Body|Proofs], Seen, Count, [Rank-(Answer-Body)|Ranked]) :-
    (   trie_lookup(Seen, Answer, Rank) -> Next = Count
    ;   Rank = Count, Next is Count + 1, trie_insert(Seen, Answer, Rank)
    ),
    ranked(Proofs, Seen, Next, Ranked).

grouped([], []).
grouped([_-Answer-Bodies|Runs], [Found|Answers]) :- answer(Answer, Bodies, Found), grouped(Runs, Answers).

% Key-First-Bodies for each run of Key-(First-Body). No step binds a variable to the rest of the list, as an occurs
% check would then walk it every time.
runs([], []).
runs([Key-(First-Body)|Pairs], [Key-First-[Body|Bodies]|Runs]) :- runs(Pairs, Key, Bodies, Runs).

runs([Key-(_-Body)|Pairs], Key, [Body|Bodies], Runs) :- !, runs(Pairs, Key, Bodies, Runs).
runs(Pairs, _, [], Runs) :- runs(Pairs, Runs).

answer(Answer, Bodies, answer(Answer, Before, After)) :-
    any_of(Bodies, Literal), ( Literal == 0 -> After = Before ; After = [Literal|Before] ).

%!  any_of(+Bodies, -Literal) is det.
%   For at least one body.
any_of([[Literal]], Literal) :- !.
any_of(Bodies, 0) :- memberchk([], Bodies), !.
any_of(Bodies, Atom) :- nb_getval(abl_tables, Tables), numbers(Tables, 1, Atom), record(Tables, Atom, Bodies).

record(Tables, Atom, Bodies) :-
    sort(Bodies, Sorted), length(Bodies, Many), arg(3, Tables, _-Out),
    (   length(Sorted, Many) -> write(Out, [Atom|Bodies]) ; write(Out, [Atom|Sorted]) ), put_char(Out, ',').

% The oldest table of a cycle runs them all again until nothing is added. Turning round each time lets answers
% cross a chain in one pass, whichever way they flow.
saturate(Tables, Leader, _) :- arg(5, Tables, Low), Low < Leader, !.
saturate(Tables, Leader, Direction) :-
    Tables = tables(_, Others, _, _, _, Changes),
    members(Leader, Members), ( Direction == forward -> Turn = backward, sort(1, @<, Members, Ordered)
                              ; Turn = forward, sort(1, @>, Members, Ordered) ),
    findall(Atom-(Number-Body),
            (   one_of(Ordered, Number-Goal), term_variables(Goal, Variables), call(Goal, [], Body),
                added(Tables, Others, Number, Variables, Body, Atom)
            ), Rules),
    (   arg(6, Tables, Changes), members(Leader, Still), Still =@= Members, arg(5, Tables, Low), Low >= Leader
    ->  keysort(Rules, Sorted), runs(Sorted, Runs), forall(one_of(Runs, Atom-_-Bodies), record(Tables, Atom, Bodies)),
        forall(one_of(Members, Number-Goal), finish(Tables, Number, Goal)),
        nb_setarg(5, Tables, inf)
    ;   saturate(Tables, Leader, Turn)
    ).

members(Leader, Members) :-
    findall(Number-Goal, ( unfinished(Number, Goal), ( Number >= Leader -> true ; !, fail ) ), Members).

added(Tables, Others, Table, Answer, Body, Atom) :-
    (   trie_lookup(Others, answer(Table, Answer), Atom) -> true
    ;   numbers(Tables, 1, Atom), trie_insert(Others, answer(Table, Answer), Atom),
        ( trie_lookup(Others, count(Table), Count) -> At is Count + 1 ; At = 1 ),
        trie_update(Others, count(Table), At), trie_insert(Others, nth(Table, At), Answer-Atom),
        changed(Tables)
    ),
    (   Body == [], trie_insert(Others, certain(Atom), true) -> changed(Tables) ; true ).

changed(Tables) :- arg(6, Tables, Before), After is Before + 1, nb_setarg(6, Tables, After).

% It also gives those that are added meanwhile.
so_far(Others, Table, At, Answer, Before, After) :-
    trie_lookup(Others, nth(Table, At), Found-Atom),
    (   Answer = Found, ( trie_lookup(Others, certain(Atom), _) -> After = Before ; After = [Atom|Before] )
    ;   Next is At + 1, so_far(Others, Table, Next, Answer, Before, After)
    ).

finish(tables(Calls, Others, _, _, _, _), Number, Goal) :-
    findall(answer(Answer, Before, After), so_far(Others, Number, 1, Answer, Before, After), Answers),
    trie_update(Calls, Goal, Answers), once(retract(unfinished(Number, _))).

% What needs all the answers of a goal cannot be part of a cycle with it.
whole(Mode, Template, Goal, Fault, Found) :-
    nb_getval(abl_tables, Tables), arg(5, Tables, Outer), nb_setarg(5, Tables, inf),
    findall(Template, ( b_setval(abl_ancestors, Mode), Goal ), Found),
    (   arg(5, Tables, inf) -> nb_setarg(5, Tables, Outer) ; throw(Fault) ).

%!  negated(:Goal-Body, +Place, +Before, -After) is semidet.
%   Goal leaves its literals in Body.
negated(Goal-Body, Place, Before, After) :-
    whole(tabled, Body, Goal, abl_cycle(negation, Place), Bodies),
    (   Bodies == [] -> After = Before ; shared(Bodies, Literal), refuted(Literal, Before, After) ).

shared(Bodies, Literal) :-
    nb_getval(abl_tables, Tables), arg(2, Tables, Others),
    (   trie_lookup(Others, any(Bodies), Literal) -> true
    ;   any_of(Bodies, Literal), trie_insert(Others, any(Bodies), Literal)
    ).

assumed(0, Before, Before) :- !.
assumed(Literal, Before, Before) :- memberchk(Literal, Before), !.
assumed(Literal, Before, [Literal|Before]) :- Opposite is -Literal, \+ memberchk(Opposite, Before).

refuted(Literal, Before, After) :- Literal \== 0, Opposite is -Literal, assumed(Opposite, Before, After).

%!  answers(+Template, :Goal-Body, -Answers) is det.
%   Instance-Literal for each distinct answer, outside of any cycle.
answers(Template, Goal, Answers) :- found(answer, Template, Goal, _, Answers).

%!  collected(+Each, +Template, :Goal-Body, +Place, ?List, +Before, -After) is nondet.
%   Each list that some world gives, with an item for each `proof`, or for each `answer(Variables)`.
collected(proof, Template, Goal, Place, List, Before, After) :-
    found(proof, Template, Goal, Place, Items), sublist(Items, List, Before, After).
collected(answer(Variables), Template, Goal, Place, List, Before, After) :-
    found(answer, Template-Variables, Goal, Place, Found),
    findall(Item-Literal, one_of(Found, Item-_-Literal), Items), sublist(Items, List, Before, After).

found(answer, Template, Goal-Body, Place, Items) :-
    whole(tabled, Template-Body, Goal, abl_cycle(collection, Place), Proofs), distinct(Proofs, Answers),
    findall(Item-Literal, ( one_of(Answers, answer(Item, [], Held)), any_of([Held], Literal) ), Items).
found(proof, Template, Goal-Body, Place, Items) :-
    b_getval(abl_ancestors, Outer), ( Outer == tabled -> Ancestors = [] ; Ancestors = Outer ),
    catch(whole(Ancestors, Template-Body, Goal, abl_cycle(collection, Place), Proofs),
          abl_endless(_), throw(abl_cycle(proofs, Place))),
    findall(Item-Literal, ( one_of(Proofs, Item-Held), shared([Held], Literal) ), Items).

sublist([], [], Before, Before).
sublist([Item-Literal|Items], List, Before, After) :-
    (   assumed(Literal, Before, Between), List = [Item|Rest], sublist(Items, Rest, Between, After)
    ;   refuted(Literal, Before, Between), sublist(Items, List, Between, After)
    ).
