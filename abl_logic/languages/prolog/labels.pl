% The variables of one structure, and how their values reach the program.
:- module(abl_labels, [declare/1, domains/1, labelling/2, first_labelling/2]).
:- use_module(declare).
:- use_module(values).

:- dynamic domains/1, template/3.

%!  domains(-Domains) is semidet.
%   For each variable, its values in the order of its columns.

%!  declare(+Variables) is det.
%   Each is as `Variable` in service.py. The unknowns come last, and are not among them.
declare(Variables) :-
    maplist(variable, Variables, Own, Items, Placed), keysort(Placed, Sorted),
    group_pairs_by_key(Sorted, Inputs),
    maplist(label, Inputs, Labels), choices(Choices, Learned), maplist(unknown, Choices, Others, Picks, Open),
    append(Own, Others, Domains), append(Items, Picks, Values), append(Open, Learned, Chosen),
    retractall(domains(_)), retractall(template(_, _, _)),
    assertz(domains(Domains)), assertz(template(Values, Labels, Chosen)).

variable([Input, _, Place], [0, 1], Value, Input-(Place-Value)) :- integer(Place), !.
variable([Input, Name, Places], Domain, Value, Input-(whole-Value)) :-
    values(Concept, Values), ( text_of(Concept, Text) -> atom_string(Name, Text) ; Concept == Name ), !,
    findall(Its, ( member(Place, Places), At is Place + 1, arg(At, Values, Its) ), Domain).

label(_-Parts, Label) :-
    ( Parts = [whole-Label] -> true ; keysort(Parts, Sorted), pairs_values(Sorted, Label) ).

unknown(choice(Name, _, Values), Values, Value, Name-Value).

%!  labelling(+Values, -Labels) is det.
%   From a value for each variable, what logic_forward gets. chosen/2 then gives the others.
labelling(Values, Labels) :-
    template(Values, Labels, Chosen), b_setval(abl_labels, Labels), b_setval(abl_chosen, Chosen).

%!  first_labelling(+Partial, -Labels) is semidet.
%   With its first value for each variable that Partial leaves open.
first_labelling(Partial, Labels) :-
    copy_term(Partial, Labels), labelling(Values, Labels), domains(Domains), maplist(fill, Values, Domains).

fill(Value, [First|_]) :- ignore(Value = First).
