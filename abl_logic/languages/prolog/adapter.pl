% The requests that Python makes. Each gets a JSON list: a fault or false, and then the reply.
:- module(abl_adapter, [serve/2]).
:- use_module(declare).
:- use_module(facts).
:- use_module(labels).
:- use_module(lazy).
:- use_module(load).
:- use_module(proof).
:- use_module(pure).
:- use_module(rewrite).
:- use_module(undefined).
:- use_module(values).
:- use_module(watch).
:- autoload('ground/program', [ground_program/5]).

:- dynamic found/2.

serve(Request, JSON) :-
    nb_setval(abl_bound, inf),
    catch(( once(reply(Request, Reply)), check_undefined, Message = [false|Reply] ),
          Exception, failure(Exception, Message)),
    with_output_to(string(JSON), emit(Message)).

failure(abl_refused(Text), [[Text]]) :- !.
failure(Exception, [[File, Line, Text, Labels]]) :-
    explained(Exception, abl_fault(Place, Text, Labels)),
    (   Exception = error(_, _), retraced(Labels, Better) -> Better = File:Line
    ;   Place = _:0, entry(_, _, Goal) -> place(Goal, File:Line)
    ;   Place = File:Line
    ).

% A clause's frame is gone during its last call, so to find it, run the labelling again with frames kept.
retraced(Labels, Place) :-
    Labels \== [], first_labelling(Labels, Complete), entry(Complete, _, Goal),
    nb_getval(abl_patience, Seconds),
    setup_call_cleanup(set_prolog_flag(last_call_optimisation, false),
                       catch(within(Seconds, forall(Goal, true), _), Exception, true),
                       set_prolog_flag(last_call_optimisation, true)),
    nonvar(Exception), explained(Exception, abl_fault(Place, _, _)), Place \= _:0.

reply(load(File, Text, Constants, Labels, NeedsEntry, Asked, Patience, Seconds), Description) :-
    set_prolog_flag(stack_limit, 268 435 456),
    set_prolog_flag(encoding, utf8),
    nb_setval(abl_patience, Patience),
    load_kb(File, Text, Constants, NeedsEntry, Asked, Seconds),
    describe(Labels, Description).
reply(digest, [Digest]) :- digest(Digest).
reply(structure(Facts), Structure) :- set_facts(Facts), structure(Structure).
reply(declare(Variables, Facts), []) :- set_facts(Facts), declare(Variables).
reply(ground(MayList, Most, Seconds), Reply) :-
    domains(Domains), ( ( impure_call(_) ; may_be_undefined ) -> How = listed ; How = followed ),
    (   How == listed, MayList == false
    ->  ( impure_call(_) -> Reply = [""] ; Reply = ["an answer may be undefined"] )
    ;   ground_program(Domains, How, Most, Seconds, Reply)
    ).
reply(probe(Count, Seconds), [Tried, Accepted, Results]) :-
    domains(Domains), set_random(seed(0)), get_time(Start), nb_getval(abl_patience, Patience),
    retractall(found(_, _)),
    within(Patience,
           (   between(1, Count, Try),
               maplist(random_member, Values, Domains), labelling(Values, Labels),
               (   plain_result(Labels, Result) -> assertz(found(accepted, Result))
               ;   assertz(found(rejected, Try)) ),
               get_time(Now), Now - Start > Seconds
           ), _),
    aggregate_all(count, found(_, _), Done), Tried is max(1, Done),
    aggregate_all(count, found(accepted, _), Accepted),
    findall(Result, limit(100, found(accepted, Result)), Results).
reply(results(Columns, Seconds), [Finished, Results]) :-
    by_columns(Columns, Labels), reply(forward(Labels, Seconds), [Finished, Results]).
reply(forward(Labels, Seconds), [Finished, Results]) :-
    within(Seconds, findall(Result, distinct(Result, plain_result(Labels, Result)), Results), Finished),
    ignore(Results = []).
reply(query(Text, Most, Seconds), [Finished, Solutions]) :-
    term_string(Goal, Text, [module(kb), variable_names(Names)]),
    findall(Name, member(Name=_, Names), Keys), maplist(arg(2), Names, Values),
    within(Seconds, findall([Keys, Values], limit(Most, surely(kb:Goal)), Solutions), Finished),
    ignore(Solutions = []).
reply(proof(Columns, Expectation, Seconds), [Finished, Proved, Steps, Entry]) :-
    by_columns(Columns, Labels), entry_places(Entry),
    within(Seconds, proof(Labels, Expectation, Proved, Steps), Finished).
reply(table(Most, Seconds), [Finished, '$raw'(Rows), Results]) :-
    domains(Domains), maplist(free_options, Domains, Options),
    trie_new(Numbers), Counts = counts(0, 0), retractall(found(_, _)),
    new_memory_file(Memory), open_memory_file(Memory, write, Out, [encoding(octet)]),
    within(Seconds,
           (   solution(Options, 0, any, Columns, Result),
               (   trie_lookup(Numbers, Result, Number) -> true
               ;   next(1, Counts, Number), trie_insert(Numbers, Result, Number),
                   assertz(found(Number, Result))
               ),
               write(Out, Columns-Number),
               next(2, Counts, Most)
           ), InTime),
    close(Out), memory_file_to_string(Memory, Rows), free_memory_file(Memory),
    (   InTime == true, arg(2, Counts, Listed), Listed =< Most -> Finished = true ; Finished = false ),
    findall(Result, retract(found(_, Result)), Results).
reply(first(Costs, Allowance, Expectation, Most, Seconds), [Finished, Solutions]) :-
    options(Costs, Options), trie_new(Seen), Counts = counts(1), retractall(found(_, _)),
    within(Seconds,
           (   solution(Options, Allowance, Expectation, Columns, _), trie_insert(Seen, Columns),
               Columns =.. [_|Solution], assertz(found(0, Solution)),
               next(1, Counts, Most)
           ), Finished),
    findall(Solution, retract(found(_, Solution)), Solutions).
reply(best(Costs, Allowance, Expectation, Most, Seconds), [Finished, Solutions]) :-
    options(Costs, Options), trie_new(Seen), nb_setval(abl_best, []),
    within(Seconds,
           (   solution(Options, Allowance, Expectation, Columns, _), trie_insert(Seen, Columns),
               keep(Columns, Most), fail
           ), Finished),
    nb_getval(abl_best, Best),
    findall(Solution, ( member(_-Columns, Best), Columns =.. [_|Solution] ), Solutions).

% Branch and bound: once there are enough solutions, the dearest one bounds the search. Ties go to the first.
keep(Columns, Most) :-
    b_getval(abl_search, search(_, _, Cost, _)), nb_getval(abl_best, Before),
    append(Before, [Cost-Columns], All), keysort(All, Sorted), length(Full, Most),
    (   append(Full, _, Sorted) -> nb_setval(abl_best, Full), last(Full, Bound-_), nb_setval(abl_bound, Bound)
    ;   nb_setval(abl_best, Sorted)
    ).

solution(Options, Allowance, Expectation, Columns, Result) :-
    new_labels(Options, Allowance, Variables, Columns),
    labelling(Variables, Labels), b_getval(abl_chosen, Chosen), settle(Chosen, _),
    entry(Labels, Result, Goal),
    expect(Result, Expectation),
    surely(lazy_call(Goal)),
    settle(Labels, _),
    bound(Result, Goal),
    expect(Result, Expectation).

plain_result(Labels, Result) :-
    b_setval(abl_labels, Labels), entry(Labels, Result, Goal), surely(Goal), bound(Result, Goal).

bound(Result, _) :- ground(Result), !.
bound(_, Goal) :- place(Goal, Place), fault(Place, "logic_forward left its result unbound"-[]).

% Count one more, and give the count before.
next(At, Counts, Count) :-
    arg(At, Counts, Before), After is Before + 1, nb_setarg(At, Counts, After), Count = Before.

by_columns(Columns, Labels) :-
    domains(Domains), maplist(nth0, Columns, Domains, Values), labelling(Values, Labels).

options(Costs, Options) :- domains(Domains), maplist(options, Domains, Costs, Options).

options(Domain, Costs, Options) :- maplist(option(Domain), Costs, Options).

option(Domain, [Cost, Change, Column], o(Cost, Change, Column, Value)) :- nth0(Column, Domain, Value).

free_options(Domain, Options) :- findall(o(0, 0, Column, Value), nth0(Column, Domain, Value), Options).
