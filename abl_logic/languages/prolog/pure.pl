% The calls that are known to leave nothing behind, and to depend on their arguments and the clauses alone.
%
% Backtracking into a label neither undoes a side effect nor repeats the ones before it. So one call that is
% not listed here makes the search bind every label before it starts the program.
:- module(abl_pure, [impure_call/1]).
:- use_module(reach).

%!  impure_call(-Text) is semidet.
impure_call(Text) :-
    reached(Call, _, _), \+ pure(Call), !,
    (   Call = _:Goal -> functor(Goal, Name, Arity, _), format(string(Text), "~q/~w", [Name, Arity])
    ;   Text = "a goal that is built while running"
    ).

pure(Call) :- Call = _:_, by_clauses(Call), !.
pure(Module:Goal) :-
    functor(Goal, Name, _, _),
    (   library(Module) -> true
    ;   module_property(Module, class(system)), built_in(Names), memberchk(Name, Names) -> true
    ;   Module == backward_compatibility -> memberchk(Name, [concat_atom, sumlist])
    ;   printing(Goal)
    ),
    \+ ( sub_term(Part, Goal), callable(Part), functor(Part, Function, Arity, _),
         memberchk(Function/Arity, [random/1, random_float/0, cputime/0, realtime/0]) ).

library(Module) :-
    memberchk(Module, [abl_chosen, aggregate, apply, assoc, clpb, clpfd, dcg_basics, dcg_high_order, dif,
                       error, heaps, lists, occurs, ordsets, pairs, rbtrees, solution_sequences, sort,
                       ugraphs, wfs, yall]).

printing(Goal) :- ( Goal = format(Text, _) ; Goal = format(_, Text, _) ; Goal = format(Text) ), !,
    catch(text_to_string(Text, String), _, fail), \+ sub_string(String, _, _, _, "@").
printing(Goal) :-
    memberchk(Goal, [nl, write(_), writeln(_), writeq(_), tab(_), flush_output, debug(_, _, _)]).

built_in([!, $, true, fail, false, otherwise, \+, not, call, once, ignore, catch, throw, forall, findall,
          bagof, setof, phrase, tnot, not_exists, undefined]).
built_in([=, \=, ==, \==, @<, @>, @=<, @>=, =@=, \=@=, compare, unify_with_occurs_check, subsumes_term]).
built_in([is, <, >, =<, >=, =:=, =\=, between, succ, plus, divmod, nth_integer_root_and_remainder]).
built_in([var, nonvar, atom, number, atomic, compound, callable, is_list, string, integer, float, rational,
          ground]).
built_in([functor, arg, =.., compound_name_arity, compound_name_arguments, copy_term, term_variables,
          get_dict, put_dict, dict_pairs, length, memberchk, sort, msort, keysort]).
built_in([atom_codes, atom_chars, char_code, atom_length, atom_number, number_codes, number_chars,
          atom_string, number_string, term_to_atom, term_string, upcase_atom, downcase_atom, atom_concat,
          atomic_list_concat, sub_atom, char_type, code_type, name, string_concat, string_length,
          string_chars, string_codes, string_code, string_lower, string_upper, sub_string, split_string,
          text_concat, text_to_string]).
built_in([nb_getval, b_getval, current_op, current_predicate, clause]).  % Nothing here alters these.
built_in([first, last, min, max, sum]).  % The modes of a table.
