% A copy of the program that can run on unbound labels, with exactly the answers of the original.
%
% Unification, conjunction, disjunction and predicates with no cut mean the same whenever a label is bound.
% Any other goal first binds the labels that it can reach, and then runs as it was written.
:- module(abl_rewrite, [rewrite/1, lazy_call/1, own/1, original/2]).
:- use_module(lazy).
:- use_module(pure).

:- dynamic own/1, copy/3, original/2.

%!  own(?Module:Head) is nondet.
%   The predicates that the user's files define.

%!  original(?Copy, ?Clause) is nondet.

%!  rewrite(+Labels) is det.
%   Labels is `compound` if a label could itself be a list, which the list predicates would generate for ever.
rewrite(Labels) :-
    nb_setval(abl_labels_are, Labels),
    (   impure_call(_)
    ->  true
    ;   forall(( own(Predicate), logical(Predicate) ), name_copy(Predicate)),
        forall(( copy(Head, Module, Copy), clause(Module:Head, Body, Clause) ),
               copy_clause(Module, Copy, Body, Clause))
    ).

logical(Predicate) :-
    \+ ( member(Property, [dynamic, tabled, ssu, transparent]), predicate_property(Predicate, Property) ),
    \+ ( clause(Predicate, Body), sub_term(Cut, Body), ( Cut == ! ; Cut == ($) ) ).

name_copy(Module:Head) :-
    Head =.. [Name|Arguments],
    format(atom(Renamed), "~w:~w", [Module, Name]),
    Copy =.. [Renamed|Arguments],
    assertz(copy(Head, Module, abl_copy:Copy)).

copy_clause(Module, Copy, Body, Clause) :-
    lazy(Body, Module, Lazy),
    assertz((Copy :- Lazy), Reference),
    assertz(original(Reference, Clause)).

%!  lazy_call(+Module:Goal) is nondet.
lazy_call(Qualified) :-
    strip_module(Qualified, Module, Goal), must_be(callable, Goal), lazy(Goal, Module, Lazy), Lazy.

lazy(Goal, Module, abl_rewrite:apply(Module:Goal, [])) :- var(Goal), !.
lazy(Module:Goal, _, Lazy) :- atom(Module), !, lazy(Goal, Module, Lazy).
lazy(true, _, true) :- !.
lazy(A = B, _, A = B) :- !.
lazy((A, B), Module, (LazyA, LazyB)) :- !, lazy(A, Module, LazyA), lazy(B, Module, LazyB).
lazy((If -> Then ; Else), Module, (Settle, (Module:If -> Resume, LazyThen ; Resume, LazyElse))) :-
    !, brackets(If, Settle, Resume), lazy(Then, Module, LazyThen), lazy(Else, Module, LazyElse).
lazy((A ; B), Module, (LazyA ; LazyB)) :- A \= (_ *-> _), !, lazy(A, Module, LazyA), lazy(B, Module, LazyB).
lazy(Goal, Module, Copy) :-
    predicate_property(Module:Goal, implementation_module(Home)), through(Home, Goal, Module, Copy), !.
lazy(Goal, Module, (Settle, Module:Goal, Resume)) :- brackets(Goal, Settle, Resume).

brackets(Goal, abl_lazy:settle(Variables, Pending), abl_lazy:resume(Pending)) :-
    term_variables(Goal, Variables).

% The predicates that unbound labels may pass through.
through(Home, Goal, _, Copy) :- copy(Goal, Home, Copy), !.
through(Home, Goal, Module, Lazy) :-
    ( memberchk(Home, [apply, clpfd, dif, lists]) ; module_property(Home, class(system)) ), !,
    \+ own(Home:Goal), nb_getval(abl_labels_are, atomic), Goal =.. [Name|Arguments],
    library(Name, Arguments, Module:Goal, Lazy).

library(Name, Arguments, Goal, Goal) :-
    length(Arguments, Arity),
    memberchk(Name/Arity, [append/2, append/3, reverse/2, member/2, select/3, last/2, same_length/2,
                           transpose/2, dif/2, all_different/1, all_distinct/1]).
library(Name, Arguments, Goal, (Settle, Goal, Resume)) :-
    memberchk(Name-Arguments, [length-[_, Number], nth0-[Number, _, _], nth1-[Number, _, _]]),
    brackets(Number, Settle, Resume).
library(call, [Closure|Extra], Module:_, abl_rewrite:apply(Module:Closure, Extra)).
library(phrase, [Body, List], Module:_, abl_rewrite:apply_grammar(Module:Body, List, [])).
library(phrase, [Body, List, Rest], Module:_, abl_rewrite:apply_grammar(Module:Body, List, Rest)).
library(maplist, [Closure|Lists], Module:_, abl_rewrite:map(Lists, Module:Closure)).
library(foldl, [Closure|Arguments], Module:_, abl_rewrite:fold(Lists, Module:Closure, First, Last)) :-
    append(Lists, [First, Last], Arguments).

apply(Qualified, Extra) :-
    strip_module(Qualified, Module, Closure),
    (   callable(Closure), \+ ( sub_term(Cut, Closure), Cut == ! )
    ->  Closure =.. Start, append(Start, Extra, Whole), Goal =.. Whole, lazy_call(Module:Goal)
    ;   settle(Closure-Extra, Pending), Goal =.. [call, Module:Closure|Extra], Goal, resume(Pending)
    ).

apply_grammar(Module:Body, List, Rest) :-
    (   var(Body) -> settle(Body, _), must_be(nonvar, Body) ; true ),
    dcg_translate_rule((body --> Body), Rule),  % It caches by its output, which must therefore be unbound.
    Rule = (body(List, Rest) :- Goal),
    apply(Module:Goal, []).

map(Lists, _) :- maplist(=([]), Lists).
map(Lists, Closure) :- maplist(split, Lists, Firsts, Rests), apply(Closure, Firsts), map(Rests, Closure).

fold(Lists, _, Value, Value) :- maplist(=([]), Lists).
fold(Lists, Closure, First, Last) :-
    maplist(split, Lists, Firsts, Rests), append(Firsts, [First, Next], Extra),
    apply(Closure, Extra), fold(Rests, Closure, Next, Last).

split([First|Rest], First, Rest).
