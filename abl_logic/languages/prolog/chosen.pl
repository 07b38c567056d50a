% How a program reads its unknowns and hypotheses.
:- module(abl_chosen, [chosen/2, forget_reading/0, check_reading/0]).
:- set_module(class(library)).

%!  chosen(?Name, ?Value) is nondet.
%   While grounding a value may still be a symbol, and the goal must then be run again.
chosen(Name, Value) :-
    ( nb_current(abl_chosen, Pairs) -> true ; throw(error(existence_error(labelling, chosen/2), _)) ),
    member(Name-Its, Pairs),
    ( Its = '$v'(_, _, _) -> nb_setval(abl_read, Its), check_reading ; Value = Its ).

forget_reading :- nb_setval(abl_read, none).

%!  check_reading is det.
%   The program may have caught the exception.
check_reading :- nb_getval(abl_read, Symbol), ( Symbol == none -> true ; throw(abl_reads(Symbol)) ).
