% Reading what a knowledge base declares.
:- module(abl_declare, [describe/2, digest/1, structure/1, choices/2, values/2]).
:- use_module(facts).
:- use_module(load).
:- use_module(pure).
:- use_module(rewrite).
:- use_module(undefined).
:- use_module(watch).

:- dynamic values/2.

%!  values(?Concept, -Values:compound) is nondet.

%!  describe(+Labels, -Description) is det.
%   Labels is a list of values, or `declared` for those of concept/2. Description is as `Program` in
%   declare.py.
describe(Given, [Concepts, Attributes, Lengths, Structure, HasResult, Places, Files, Warnings, Impure,
                 Defined, ByFacts]) :-
    structure(Structure), Structure = [Shows|_],
    % Beside concepts, attribute/1 may be the program's own business.
    (   Given == declared, ( \+ defined(concept(_, _), _) ; memberchk([_, attributes], Shows) )
    ->  declared(attribute(A), A, optional, Attributes)
    ;   Attributes = []
    ),
    (   Given == declared
    ->  ( Attributes == [] -> Example = "concept(digit, D) :- between(0, 9, D)." ; Example = optional ),
        declared(concept(C, V), C-V, Example, Pairs), declared(inputs(N), N, "inputs(2).", Lengths)
    ;   findall(label-V, member(V, Given), Pairs), declared(inputs(N), N, optional, Lengths)
    ),
    in_groups(Pairs, Groups), findall([C, Vs], member(C-Vs, Groups), Concepts),
    forall(member(C-Vs, Groups), ( Values =.. [values|Vs], assertz(values(C, Values)) )),
    (   forall(member(_-V, Pairs), atomic(V)) -> rewrite(atomic) ; rewrite(compound) ),
    (   entry(_, Result, _), Result == '$none' -> HasResult = false ; HasResult = true ),
    findall([Name, File, Line],
            (   member(Name/Arity, [concept/2, attribute/1, inputs/1, shows/2, unknown/2, prior/3,
                                    hypothesis/2]),
                functor(Head, Name, Arity),
                ( defined(Head, Goal) -> place(Goal, File:Line) ; File = '', Line = 0 )
            ), Places),
    findall(File, ( distinct(File, own_file(File)), \+ nb_getval(abl_file, File) ), Files),
    findall([File, Line, Text], complaint(warning, File:Line, Text), Warnings),
    (   impure_call(Call) -> format(string(Impure), "~w is not known to be pure", [Call])
    ;   Impure = ""
    ),
    findall(Text,
            ( takes_facts(_:Head), functor(Head, Name, Arity), format(string(Text), "~q/~w", [Name, Arity]) ),
            Defined),
    findall(Name, by_facts(Name), ByFacts).

%!  digest(-Digest) is det.
digest(Digest) :-
    findall(Module, ( own(Module:_) ; Module = kb ), All), sort(All, Modules),
    findall(Module:Name/Arity-Clauses,
            ( member(Module, Modules), current_predicate(Module:Name/Arity), \+ sub_atom(Name, 0, _, _, $),
              functor(Head, Name, Arity), \+ predicate_property(Module:Head, imported_from(_)),
              findall(Head-Body, catch(clause(Module:Head, Body), _, fail), Clauses) ),
            Predicates),
    findall(Key-Value,
            ( nb_current(Key, Value), \+ sub_atom(Key, 0, _, _, $), \+ sub_atom(Key, 0, _, _, abl_) ),
            Globals),
    msort(Predicates, Sorted), current_prolog_flag(version, Version),
    copy_term_nat(Sorted-Globals-Version, Plain),
    variant_sha1(Plain, Digest).

%!  structure(-Structure) is det.
%   What an example's facts may change: shows/2, the unknowns and hypotheses, and their priors.
structure([Shows, Unknowns, Priors]) :-
    declared(shows(I, C), [I, C], optional, Shows), choices(Choices, Learned),
    maplist(written, Choices, Unknowns),
    ( reads_chosen -> declared(prior(N, V, W), [N, V, W], optional, All) ; All = [] ),
    findall([N, V, W], ( member([N, V, W], All), \+ memberchk(N-_, Learned) ), Priors).

written(choice(Name, Kind, Values), [Name, Values, Written]) :-
    findall([A, B], ( Kind == hypothesis, member(Value, Values), maplist(quoted, [Name, Value], [A, B]) ),
            Written).

quoted(Term, Text) :-
    format(string(Text), "~W", [Term, [quoted(true), priority(999), spacing(next_argument)]]).

%!  choices(-Choices, -Learned) is det.
%   Each choice(Name, Kind, Values) is a variable. Learned has Name-Value for the hypotheses that no longer
%   are. To a program that does not read chosen/2, these predicates are its own.
choices(Choices, Learned) :-
    (   reads_chosen
    ->  declared(learned(N, V), N-V, optional, Given), of_kind(unknown, Unknowns),
        of_kind(hypothesis, Hypotheses),
        findall(N-V, ( member(N-V, Given), memberchk(choice(N, _, _), Hypotheses) ), Learned),
        findall(choice(N, K, Vs), ( member(choice(N, K, Vs), Hypotheses), \+ memberchk(N-_, Learned) ), Open),
        append(Unknowns, Open, Choices)
    ;   Choices = [], Learned = []
    ).

of_kind(Kind, Choices) :-
    Head =.. [Kind, Name, Value], declared(Head, Name-Value, optional, Pairs), in_groups(Pairs, Groups),
    findall(choice(Name, Kind, Values), member(Name-Values, Groups), Choices).

% In the order of their first solutions.
in_groups(Pairs, Groups) :-
    pairs_keys(Pairs, All), list_to_set(All, Keys), sort(1, @=<, Pairs, Sorted),
    group_pairs_by_key(Sorted, ByKey), list_to_assoc(ByKey, Values),
    findall(Key-Its, ( member(Key, Keys), get_assoc(Key, Values, Its) ), Groups).

declared(Head, Template, Example, Solutions) :-
    functor(Head, Name, Arity), nb_getval(abl_patience, Seconds),
    (   defined(Head, Goal)
    ->  place(Goal, Place),
        within(Seconds, findall(Template, limit(100001, distinct(Template, surely(Goal))), Solutions),
               Finished),
        (   Finished == true, ground(Solutions), length(Solutions, Count), Count =< 100000 -> true
        ;   fault(Place,
                  "~w/~w must have at most 100,000 solutions, and leave no variable unbound"-[Name, Arity])
        )
    ;   Place = '':0, Solutions = []
    ),
    (   Solutions == [], Example \== optional
    ->  fault(Place, "~w/~w must be declared, as in: ~w"-[Name, Arity, Example])
    ;   true
    ).
