% Built-in predicates in terms that the grounder can follow. Any other is run on each value of its symbols.
%
% A definition may use these goals of solve.pl:
%   - '$blind'(Terms, Goal): Goal looks only at the symbols among Terms, and binds only new variables
%   - '$faultless'(Goal): Goal, which must raise no error
%   - '$fold'(Order, Goal, Template, Step, First, Last): foldl/4 over the solutions of Goal
:- module(abl_library, [defined_as/4, is_interpreted/1, is_constraint/2, is_steadfast/1]).
:- use_module(guards).
:- use_module(symbols).

%!  is_interpreted(+Module) is semidet.
%   Its clauses can be followed as they are: none keeps any state.
is_interpreted(Module) :-
    memberchk(Module, [abl_library, apply, assoc, dcg_basics, dcg_high_order, error, lists, ordsets, pairs]).

%!  is_constraint(+Home, +Goal) is semidet.
is_constraint(Home, Goal) :-
    memberchk(Home, [clpfd, dif]), functor(Goal, Name, _), \+ sub_atom(Name, 0, _, _, fd_),
    \+ memberchk(Name, [transpose, label, labeling, indomain]).

%!  is_steadfast(+Goal) is semidet.
%   A built-in goal whose solutions are the same whether a constraint on its variables comes before or after.
is_steadfast(Goal) :-
    functor(Goal, Name, _),
    memberchk(Name,
              [is, <, >, =<, >=, =:=, =\=, between, succ, plus, divmod, length, phrase, transpose, chosen]).

%!  defined_as(+Home, +Goal, +Module, -Body) is semidet.
%   Goal is called in Module, and so is Body.
defined_as(system, Goal, Module, Body) :- system(Goal, Module, Body), !.
defined_as(abl_chosen, chosen(Name, Value), _, lists:member(Name-Value, Pairs)) :-
    b_getval(abl_chosen, All), ( symbols_in(Name, []) -> include(may_be(Name), All, Pairs) ; Pairs = All ).
defined_as(aggregate, aggregate_all(What, Goal, Result), _, (Body, Own = Result)) :-
    nonvar(What), aggregate(What, Goal, Own, Body), !.
defined_as(yall, Call, _, Body) :-
    Call =.. [>>, Parameters, Lambda|Arguments], lambda(Parameters, Lambda, Arguments, Body).
defined_as(dif, dif(A, B), _, A \= B) :- ground(A-B).
defined_as(clpfd, Goal, _, Body) :- finite_domain(Goal, Body), !.

may_be(Name, Other-_) :- \+ Name \= Other.

system(A \= B, _, \+ A = B).
system(A == B, _, \+ \+ (A = B, '$unbound'(Variables))) :- term_variables(A-B, Variables).
system(A \== B, _, \+ A == B).
system(not(Goal), _, \+ Goal).
system(once(Goal), _, (Goal -> true)).
system(ignore(Goal), _, (Goal -> true ; true)).
system(forall(Case, Test), _, \+ (call(Case), \+ Test)).
system(catch(Goal, _, _), _, '$faultless'(Goal)).
system(findall(Item, Goal, List), _, findall(Item, Goal, List, [])).
system(findall(Item, Goal, List, End), _,
       ('$fold'(list, Goal, Item, abl_library:add, Own, Last), Own-Last = List-End)).
system(bagof(Item, Goal, List), _, (findall(Item, Bare, Own), Own = [_|_], Own = List)) :-
    closed(Item, Goal, Bare).
system(setof(Item, Goal, Set), _, (Body, Own = [_|_], Own = Set)) :-
    closed(Item, Goal, Bare), aggregate(set(Item), Bare, Own, Body).
system(phrase(Body, List), Module, Goal) :- system(phrase(Body, List, []), Module, Goal).
system(phrase(Body, List, Rest), _, Goal) :-
    may_be_list(List), may_be_list(Rest), grammar(Body, List, Rest, Goal).
system(memberchk(Item, List), _, (lists:member(Item, List) -> true)) :- is_list(List).
system(msort(List, Sorted), _, (abl_library:in_order(List, Own), Own = Sorted)) :-
    is_list(List), ground(List).
system(sort(List, Set), _, (msort(List, Sorted), abl_library:unique(Sorted, Own), Own = Set)) :-
    is_list(List), ground(List).
system(Goal, _, true) :- memberchk(Goal, [write(_), writeln(_), writeq(_), format(_, _)]).  % Nobody reads it.
system(Goal, _, Body) :- structural(Goal, Body).
system(Value is Expression, _, Body) :-
    ( many_bases(Value-Expression) -> true ; var(Value), adds_apart(Expression) ),
    (   nonvar(Value) -> Body = (Own is Expression, Own = Value)
    ;   compound(Expression), \+ memberchk(Expression, [[_|_], roundtoward(_, _)]),
        by_parts(Expression, Simple, Body, Value is Simple)
    ).
system(Test, _, Body) :- comparison(_, Test, _, _), many_bases(Test), by_parts(Test, Simple, Body, Simple).

may_be_list(Term) :- \+ \+ memberchk(Term, [[], [_|_]]).

% A symbol among its parts would be taken for the name of a rule.
grammar(Body, List, Rest, Goal) :-
    strip_module(Body, _, Bare), nonvar(Bare),
    (   is_symbol(Bare) -> Goal = call(Body, List, Rest)
    ;   \+ symbolic_rule(Bare), dcg_translate_rule((body --> Body), Rule), Rule = (body(Start, End) :- Own),
        Goal = (Start = List, End = Rest, call(Own))
    ).

symbolic_rule(Body) :-
    compound(Body),
    (   is_symbol(Body) -> true
    ;   Body = [_|_] -> \+ is_list(Body)
    ;   Body =.. [Name|Parts], memberchk(Name, [',', ;, '|', ->, *->, \+, :]), member(Part, Parts),
        symbolic_rule(Part)
    ).

% With no free variable, by which the solutions would be grouped.
closed(Item, Goal, Bare) :-
    nonvar(Goal),
    (   Goal = Bound^Inner -> closed(Item-Bound, Inner, Bare)
    ;   Goal \= _:_, Bare = Goal, term_variables(Item, Own), term_variables(Own-Goal, All),
        same_length(Own, All)
    ).

aggregate(count, Goal, Count, '$fold'(bag, Goal, 1, abl_library:added, 0, Count)).
aggregate(sum(Term), Goal, Sum, '$fold'(list, Goal, Term, abl_library:added, 0, Sum)).
aggregate(bag(Item), Goal, List, findall(Item, Goal, List)).
aggregate(set(Item), Goal, Set,
          ('$fold'(set, Goal, Item, abl_library:add_ground, List, End), End = [], sort(List, Set))).
aggregate(What, Goal, Best,
          ('$fold'(list, Goal, Term, abl_library:better(Name), none, Best), Best \== none)) :-
    What =.. [Name, Term], memberchk(Name, [max, min]).

add(Item, [Item|Rest], Rest).

add_ground(Item, [Item|Rest], Rest) :- ( ground(Item) -> true ; opaque(goal(setof(_, _, _))) ).

added(Term, Before, After) :- After is Before + Term.

better(Name, Number, Before, After) :-
    ( number(Number) -> true ; opaque(goal(aggregate_all(_, _, _))) ),
    (   Before == none -> After = Number
    ;   Name == max -> After is max(Before, Number)
    ;   After is min(Before, Number)
    ).

% By exchanges, which leave the shape of the list the same whatever its items are.
in_order([], []).
in_order([Item|Items], Sorted) :- in_order(Items, Rest), inserted(Rest, Item, Sorted).

inserted([], Item, [Item]).
inserted([Other|Others], Item, [Least|Rest]) :-
    ( Item @=< Other -> Least = Item, Next = Other ; Least = Other, Next = Item ),
    inserted(Others, Next, Rest).

unique([], []).
unique([Item|Items], Set) :- unique(Items, Rest), ( Items = [Item|_] -> Set = Rest ; Set = [Item|Rest] ).

lambda(Parameters, Lambda, Arguments, (Own = Given, Call)) :-
    nonvar(Parameters), ( Parameters = Free/List -> true ; Free = [], List = Parameters ), is_list(List),
    copy_term(Free-List-Lambda, Free-Own-Goal), same_length(Own, Given), append(Given, Extra, Arguments),
    Call =.. [call, Goal|Extra].

structural(Goal, '$blind'([], Goal)) :- memberchk(Goal, [var(_), nonvar(_), ground(_)]).
structural(Goal, '$blind'([Term], Goal)) :-
    Goal =.. [Name, Term],
    memberchk(Name, [atom, atomic, number, integer, float, string, compound, callable]).
structural(is_list(List), '$blind'([End], is_list(List))) :- end_of(List, End).
structural(length(List, Length), '$blind'([End, Length], length(List, Length))) :- end_of(List, End).
structural('$skip_list'(Length, List, Rest),
           ('$blind'([End], '$skip_list'(L, List, R)), L-R = Length-Rest)) :-
    end_of(List, End).
structural('$seek_list'(At, List, Left, Rest),
           ('$blind'([At, End], '$seek_list'(At, List, L, R)), L-R = Left-Rest)) :-
    end_of(List, End).
structural(functor(Term, Name, Arity), '$blind'([Term, Name, Arity], functor(Term, Name, Arity))).
structural(arg(At, Term, Argument), ('$blind'([At, Term], arg(At, Term, Own)), Own = Argument)).
structural(Term =.. List, ('$blind'([Term], Term =.. Own), Own = List)) :- nonvar(Term).
structural(Term =.. List, ('$blind'([Name], Own =.. List), Own = Term)) :- is_list(List), List = [Name|_].
structural(copy_term(Term, Copy), Own = Copy) :- copy_term(Term, Own).

end_of(List, End) :- '$skip_list'(_, List, End).

% An operation on two symbols at a time has far fewer cases than one on all.
many_bases(Term) :- symbols_in(Term, Symbols), bases_of(Symbols, [_, _, _|_]).

% Its two sides can then be added as sums.pl does.
adds_apart(Expression) :-
    nonvar(Expression), ( Expression = A + B ; Expression = A - B ), !,
    maplist(symbols_in, [A, B], Symbols), maplist(bases_of, Symbols, [[Left], [Right]]), Left \== Right.

by_parts(Term, Simple, Body, Last) :-
    \+ is_symbol(Term), Term =.. [Name|Parts], foldl(part, Parts, Values, Body, Last), Values \== Parts,
    Simple =.. [Name|Values].

part(Part, Value, Body, Rest) :-
    ( compound(Part), \+ is_symbol(Part) -> Body = (Value is Part, Rest) ; Value = Part, Body = Rest ).

% Once its variables are known, a constraint is arithmetic. clpfd would do the same far more slowly.
finite_domain(Constraint, Body) :-
    comparison(Constraint, Test, Left, Right),
    (   integral(Left), integral(Right) -> Body = Test
    ;   Test = (_ =:= _), var(Left) -> integral(Right), Body = (Left is Right)
    ;   Test = (_ =:= _), var(Right), integral(Left), Body = (Right is Left)
    ).
finite_domain(sum(List, Relation, Total), (abl_library:total(List, 0, Sum), clpfd:Constraint)) :-
    integers(List), atom(Relation), Constraint =.. [Relation, Sum, Total], comparison(Constraint, _, _, _).
finite_domain(scalar_product(Factors, List, Relation, Total),
              (apply:maplist(abl_library:times, Factors, List, Terms), clpfd:sum(Terms, Relation, Total))) :-
    integers(Factors), integers(List), same_length(Factors, List).
finite_domain(all_different(List), abl_library:apart(List)) :- integers(List).
finite_domain(all_distinct(List), abl_library:apart(List)) :- integers(List).
finite_domain(ins(List, Domain), apply:maplist(abl_library:within(Domain), List)) :-
    integers(List), List \== [].
finite_domain(label(List), true) :- integers(List).
finite_domain(labeling(Options, List), clpfd:labeling(Options, [])) :-
    integers(List), List \== [], symbols_in(Options, []).
finite_domain(chain(List, Relation), apply:maplist(clpfd:Relation, Lefts, Rights)) :-
    integers(List), atom(Relation), memberchk(Relation, [#=, #<, #>, #=<, #>=]), List = [_|Rights],
    append(Lefts, [_], List).
finite_domain(element(At, List, Item), lists:nth1(At, List, Item)) :-
    integers([At|List]), ( var(Item) ; integers([Item]) ),
    \+ ( value_of(At, Value), Value < 0 ).
finite_domain(transpose(Rows, Columns), ('$blind'([], clpfd:transpose(Rows, Own)), Own = Columns)) :-
    is_list(Rows), maplist(is_list, Rows).

comparison(#=(A, B), A =:= B, A, B).
comparison(#\=(A, B), A =\= B, A, B).
comparison(#<(A, B), A < B, A, B).
comparison(#>(A, B), A > B, A, B).
comparison(#=<(A, B), A =< B, A, B).
comparison(#>=(A, B), A >= B, A, B).

integers(List) :- is_list(List), maplist(is_integer, List).

is_integer(Term) :- is_symbol(Term), is_sum(Term, _, _), !.
is_integer(Term) :- forall(value_of(Term, Value), integer(Value)).

value_of(Term, Value) :- ( is_symbol(Term) -> table_of(Term, Rows), member(_-Value, Rows) ; Value = Term ).

integral(Term) :-
    (   compound(Term), Term =.. [Name|Parts], length(Parts, Arity),
        memberchk(Name/Arity, [(+)/2, (-)/2, (*)/2, (-)/1, abs/1, min/2, max/2])
    ->  maplist(integral, Parts)
    ;   compound(Term), Term =.. [Name, Part, Divisor], memberchk(Name, [//, div, mod, rem])
    ->  integer(Divisor), Divisor > 0, integral(Part)
    ;   is_integer(Term)
    ).

total([], Sum, Sum).
total([Number|Numbers], Before, Sum) :- After is Before + Number, total(Numbers, After, Sum).

times(A, B, Product) :- Product is A * B.

apart([]).
apart([Number|Numbers]) :- maplist(=\=(Number), Numbers), apart(Numbers).

within(Domain, Number) :- clpfd:in(Number, Domain).
