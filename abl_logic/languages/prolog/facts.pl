% The facts that an example brings. They are read as data, and never run.
:- module(abl_facts, [find_takers/0, takes_facts/1, by_facts/1, set_facts/1, read_one/3]).
:- use_module(load).
:- use_module(reach).
:- use_module(rewrite).

:- dynamic takes_facts/1, by_facts/1, added/1.

%!  takes_facts(?Module:Head) is nondet.
%   It is dynamic, and the program itself does not change it.

%!  by_facts(?Name) is nondet.
%   The declarations that may depend on facts.

find_takers :-
    forall(( own(Module:Head), predicate_property(Module:Head, dynamic), \+ made_later(Head),
             \+ memberchk(Head, [concept(_, _), attribute(_), inputs(_), hypothesis(_, _)]) ),
           assertz(takes_facts(Module:Head))),
    forall(( takes_facts(_), member(Head, [shows(_, _), unknown(_, _), prior(_, _, _), hypothesis(_, _)]),
             ( Head = shows(_, _) ; reads_chosen ), defined(Head, Goal), trace_calls(Goal),
             once(( reached(Call, _, _), ( Call == unknown ; takes_facts(Call) ) )) ),
           ( functor(Head, Name, _), assertz(by_facts(Name)) )).

%!  set_facts(+Texts) is det.
%   In their order, after the file's own, and in place of those of the example before.
set_facts([]) :- \+ added(_), !.
set_facts(Texts) :-
    forall(retract(added(Clause)), erase(Clause)), abolish_all_tables,
    forall(member(Text, Texts), ( fact(Text, Fact), assertz(Fact, Clause), assertz(added(Clause)) )).

fact(Text, Module:Fact) :-
    (   read_one(Text, Fact, _), ground(Fact) -> true
    ;   refuse("the fact ~w is not one ground term, such as edge(a, 1)"-[Text])
    ),
    (   takes_facts(Module:Fact) -> true
    ;   findall(Name/Arity, ( takes_facts(_:Head), functor(Head, Name, Arity) ), Known),
        refuse("the fact ~w is of no dynamic predicate; those are ~q"-[Text, Known])
    ).

%!  read_one(+Text, -Term, -Names) is semidet.
%   A full stop may follow it.
read_one(Text, Term, Names) :-
    member(End, ["\n.", ""]), string_concat(Text, End, Whole), Options = [module(kb), quasi_quotations([])],
    catch(setup_call_cleanup(open_string(Whole, In),
                             ( read_term(In, Term, [variable_names(Names)|Options]),
                               read_term(In, Next, Options) ),
                             close(In)),
          error(_, _), fail),
    Next == end_of_file, callable(Term), \+ ( sub_term(Part, Term), subsumes_term('$v'(_, _, _), Part) ), !.

refuse(Format-Arguments) :- format(string(Text), Format, Arguments), throw(abl_refused(Text)).
