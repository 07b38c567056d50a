% The requests that grounder.py makes. Each gets a JSON list: a fault or false, and then the reply.
:- module(abl_dialects, [serve/2]).
:- use_module(arithmetic).
:- use_module(builtins).
:- use_module('../languages/prolog/tabled').
:- use_module('../languages/prolog/tabled_clauses').
:- use_module('../languages/prolog/values').

:- dynamic outside/4.  % outside(Clause, Key, Heads, Arguments)
:- dynamic narrowed/1, lacking/1.  % narrowed(Trie): from a choice's argument to the heads that it may choose

serve(Request, JSON) :-
    catch(( once(reply(Request, Reply)), Message = [false|Reply] ), Exception, failure(Exception, Message)),
    with_output_to(string(JSON), emit(Message)).

failure(Exception, [[Kind, Place, Sent]]) :-
    (   fault(Exception, Kind, Place, Term) -> true
    ;   Kind = other, Place = -1, format(string(Term), "~p", [Exception])
    ),
    sent(Term, Sent).

fault(abl_unknown(Predicate, Place), control, Place, Predicate) :- memberchk(Predicate, [!/0, (->)/2, (*->)/2]).
fault(abl_unknown(Predicate, Place), unknown, Place, Predicate).
fault(abl_evidence(Value), evidence, -1, Value).
fault(abl_refused(Predicate, Place), refused, Place, Predicate).
fault(abl_redefined(Predicate, Place), redefined, Place, Predicate).
fault(abl_cycle(Kind, Place), Kind, Place, []).
fault(abl_not_callable(Goal, Place), callable, Place, Goal).
fault(abl_mode('$list'(Term), Place), list, Place, Term).
fault(abl_mode(Goal, Place), mode, Place, Goal).
fault(abl_raised(Parts, Place), raised, Place, Parts).
fault(abl_open(Place), open, Place, []).
fault(abl_arithmetic(_, Term, Place), tensor, Place, []) :- sub_term(Part, Term), subsumes_term(tensor(_), Part).
fault(abl_arithmetic(instantiation_error, Term, Place), unbound, Place, Term).
fault(abl_arithmetic(type_error(evaluable, Function), _, Place), function, Place, Function).
fault(abl_arithmetic(_, Term, Place), arithmetic, Place, Term).
fault(error(occurs_check(_, _), _), occurs, -1, []).
fault(error(resource_error(_), _), overflow, -1, []).

reply(load(Text, Natives, UnknownFails), []) :-
    set_prolog_flag(stack_limit, 1 073 741 824), set_prolog_flag(optimise, true),
    set_prolog_flag(float_overflow, infinity), set_prolog_flag(occurs_check, error),
    retractall(outside(_, _, _, _)), retractall(abl_builtins:probability(_, _, _)),
    retractall(abl_builtins:unknown_fails), ( UnknownFails == true -> assertz(abl_builtins:unknown_fails) ; true ),
    terms(Text, Terms), sorted_out(Terms, none, Clauses), install(Clauses, Natives), reply(forget, _).
reply(forget, []) :- forget, forall(retract(narrowed(Trie)), trie_destroy(Trie)), retractall(lacking(_)).
reply(offer(Text), []) :-
    terms(Text, Pairs), trie_new(Trie), assertz(narrowed(Trie)),
    forall(member(Argument-Heads, Pairs), trie_insert(Trie, Argument, Heads)).
reply(lacking, Reply) :- findall(Sent, ( lacking(Argument), sent(Argument, Sent) ), Reply).
reply(instances(Text), Reply) :- terms(Text, [Goal]), instances(Goal, Answers), with_news([Answers], Reply).
reply(values(Text), Numbers) :-
    terms(Text, Terms), findall(Number, ( member(Place-Term, Terms), value(Term, Place, Number) ), Numbers).
reply(goals(Text), Reply) :-
    terms(Text, Goals), findall(Literals, ( member(Goal, Goals), any(Goal, Literals) ), Found), with_news(Found, Reply).
reply(queries, Reply) :-
    findall(Answers, ( said(query(Goal)), instances(Goal, Answers) ), Queries), with_news(Queries, Reply).
reply(evidence, Reply) :-
    findall(Answers, ( observed(Goal), instances(Goal, Answers) ), Evidence), with_news(Evidence, Reply).

with_news(Found, ['$raw'(Nodes), Choices, Found]) :- news(Nodes, Choices).

terms(Text, Terms) :- setup_call_cleanup(open_string(Text, In), read_all(In, Terms), close(In)).

read_all(In, Terms) :-
    read_term(In, Term, []), ( Term = item(Item) -> Terms = [Item|More], read_all(In, More) ; Terms = [] ).

sorted_out([], _, []).
sorted_out([clause(Head, Body, Place)|Terms], Last, [clause(Head, Body, Place)|Clauses]) :- !,
    functor(Head, Name, Arity),
    (   Last \== Name/Arity, is_builtin(Head) -> throw(abl_redefined(Name/Arity, Place)) ; true ),
    sorted_out(Terms, Name/Arity, Clauses).
sorted_out([Term|Terms], Last, Clauses) :-
    (   Term = probability(_, _, _) -> assertz(abl_builtins:Term) ; assertz(Term) ), sorted_out(Terms, Last, Clauses).

abl_tabled:instance(Clause, Key, Heads-Description) :-
    (   ground(Key) -> true ; throw(abl_open(Clause)) ),
    (   outside(Clause, Key, Heads, Arguments) -> sent_all(Arguments, Description)
    ;   abl_builtins:probability(Clause, Key, Terms), length(Terms, Heads),
        findall(Number, ( member(Term, Terms), value(Term, Clause, Exact), Number is float(Exact) ), Description)
    ).

abl_tabled_clauses:builtin('$offered'(Argument, Head), _, abl_dialects:offered(Argument, Head)).

offered(Argument, Head) :-
    (   narrowed(Trie), ground(Argument)
    ->  (   trie_lookup(Trie, Argument, Heads) -> memberchk(Head, Heads)
        ;   trie_insert(Trie, Argument, []), assertz(lacking(Argument)), fail
        )
    ;   true
    ).

% A query's literal, in a list that is empty if it has no proof.
any(Goal, Literals) :- solutions([], Goal, Answers), findall(Literal, member(_-Literal, Answers), Literals).

solutions(Template, Goal, Answers) :-
    answers(Template, (abl_tabled_clauses:called(Goal, [], -1, [], Body))-Body, Answers).

said(Statement) :- \+ \+ source(Statement, _, _), solutions(Statement, Statement, Answers), member(Statement-_, Answers).

observed(Goal) :-
    (   said(evidence(Goal))
    ;   said(evidence(Atom, Value)), Value \== none,
        ( Value == true -> Goal = Atom ; Value == false -> Goal = (\+ Atom) ; throw(abl_evidence(Value)) )
    ).

% Each is [Term, Literals]. What has no answer stands for itself.
instances(Goal, Instances) :-
    (   nonvar(Goal), Goal = (\+ Atom)
    ->  solutions(Atom, Atom, Answers), findall(Goal-Opposite, ( member(Atom-Literal, Answers), Opposite = not(Literal) ), Found),
        Otherwise = [0]
    ;   solutions(Goal, Goal, Found), Otherwise = []
    ),
    (   Found == [] -> sent(Goal, Sent), Instances = [[Sent, Otherwise]]
    ;   findall([Sent, Literals], ( member(Term-Literal, Found), sent(Term, Sent), literals(Literal, Literals) ), Instances)
    ).

literals(not(0), []) :- !.
literals(not(Literal), [Opposite]) :- !, Opposite is -Literal.
literals(Literal, [Literal]).

% A term as what emit/1 can carry without changing its meaning.
sent(Term, Sent) :- term_variables(Term, Variables), sent(Term, Variables, Sent).

sent_all(Terms, Sent) :- sent(Terms, [_|Sent]).

sent(Term, Variables, [1, At]) :- var(Term), !, once(( nth0(At, Variables, Variable), Variable == Term )).
sent(Term, _, Term) :- number(Term), !.
sent(Term, _, [0, Term]) :- string(Term), !.
sent(Term, _, Text) :- atom(Term), !, atom_string(Term, Text).
sent(Term, Variables, [Name|Sent]) :-
    (   is_list(Term) -> Name = "[]", Parts = Term
    ;   Term = [_|_] -> Name = "[|]", cells(Term, Parts)
    ;   Term =.. [Functor|Parts], atom_string(Functor, Name)
    ),
    findall(Each, ( member(Part, Parts), sent(Part, Variables, Each) ), Sent).

cells(List, Parts) :- ( nonvar(List), List = [Item|Rest] -> Parts = [Item|More], cells(Rest, More) ; Parts = [List] ).
