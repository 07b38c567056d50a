% Answers that the well-founded semantics leaves undefined.
%
% Prolog hands such an answer out with a condition. Conjunction, disjunction and tnot/1 keep the condition,
% so the answer can be dropped at the end. A negation, a cut or findall/3 loses it, which is an error.
:- module(abl_undefined, [watch_undefined/0, surely/1, check_undefined/0, may_be_undefined/0]).
:- use_module(reach).
:- use_module(rewrite).
:- use_module(watch).
:- autoload(library(prolog_wrap), [wrap_predicate/4]).
:- autoload(library(tables), [get_calls/3, get_returns_and_tvs/3]).

:- dynamic may_be_undefined/0, exposed/2.

%!  watch_undefined is det.
%   Call it once the program's calls are traced.
watch_undefined :-
    (   source
    ->  assertz(may_be_undefined),
        forall(distinct(Head, exposure(Head, Clause)), assertz(exposed(Head, Clause))),
        forall(member(Abolish, [abolish_all_tables, abolish_private_tables, abolish_module_tables(_),
                                abolish_table_subgoals(_)]),
               wrap_predicate('$tabling':Abolish, abl, Wrapped, ( abl_undefined:refuse_exposed, Wrapped ))),
        wrap_predicate('$tabling':'$wfs_call'(_, _), abl, Asked, abl_undefined:judged(Asked))
    ;   true
    ).

source :-
    own(Head), \+ predicate_property(Head, number_of_rules(0)), clause(Head, Body), sub_term(Goal, Body),
    nonvar(Goal), memberchk(Goal, [tnot(_), not_exists(_), undefined]), !.
source :- reached(_:Goal, _, _), memberchk(Goal, [tnot(_), not_exists(_), undefined]), !.
source :-
    own(Head), member(Restraint, [max_answers(_), answer_abstract(_)]),
    predicate_property(Head, tabled(Restraint)), !.

exposure(Module:Head, Clause) :-
    (   reached(Call, _, pruned(Clause)),
        ( Call = _:not_exists(_) -> Table = system:tabled_call(_) ; Table = Call )
    ;   reached(unknown, Clause, _), ( own(Table) ; Table = system:undefined )
    ),
    Table = Module:Goal, predicate_property(Table, tabled),
    functor(Goal, Name, Arity), functor(Head, Name, Arity).

% A program that asks for an answer's condition has dealt with it.
judged(Goal) :-
    (   '$tbl_scc'(_) -> Goal ; '$tbl_delay_list'(Before), Goal, '$tbl_set_delay_list'(Before) ).

%!  surely(:Goal) is nondet.
%   The solutions that are true.
:- meta_predicate surely(0).
surely(Goal) :- ( may_be_undefined -> call_delays(Goal, Condition), Condition == true ; Goal ).

%!  check_undefined is det.
%   Throw if an undefined answer lost its condition. Dropping a table checks it, so each is read once.
check_undefined :- forall(exposed(Head, _), abolish_table_subgoals(Head)).

refuse_exposed :-
    (   exposed(Head, Clause), get_calls(Head, Table, Answer), get_returns_and_tvs(Table, Answer, u)
    ->  ( clause_place(Clause, Place) -> true ; Place = '':0 ), Head = _:Goal,
        format(string(Text),
               "~q is undefined, and a negation, condition, cut or findall here would take it for true; \c
                use tnot/1, or call_delays(Goal, true) for the true answers alone", [Goal]),
        throw(abl_fault(Place, Text, []))
    ;   true
    ).
