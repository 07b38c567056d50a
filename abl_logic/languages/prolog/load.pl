% Loading a knowledge base so that no mistake in it passes.
:- module(abl_load, [load_kb/6, entry/3, defined/2, own_file/1, complaint/3, made_later/1, reads_chosen/0]).
:- use_module(asking).
:- use_module(chosen, []).
:- use_module(facts).
:- use_module(reach).
:- use_module(rewrite).
:- use_module(undefined).
:- use_module(watch).

:- dynamic loading/0, constant/2, replaced/1, complaint/3, entry/3, reads_chosen/0.

%!  entry(?Labels, ?Result, -Goal) is semidet.

%!  load_kb(+File, +Text, +Constants, +NeedsEntry, +Asked, +Seconds) is det.
load_kb(File, Text, Constants, NeedsEntry, Asked, Seconds) :-
    % The grounder reads clauses, and must find them as they were written.
    create_prolog_flag(clpfd_goal_expansion, false, []), set_prolog_flag(optimise_unify, false),
    % With no `modified`, a file that has since been deleted would not count as source.
    nb_setval(abl_file, File),
    forall(member([Name, Value], Constants), assertz(constant(Name, Value))),
    setup_call_cleanup(
        ( open_text(Text, Stream), set_stream(Stream, file_name(File)), assertz(loading) ),
        within(Seconds, load_files(kb:File, [stream(Stream), modified(1)]), Finished),
        ( retractall(loading), close(Stream) )),
    forall(complaint(error, Place, Complaint), fault(Place, "~w"-[Complaint])),
    (   Finished == true -> true ; fault('':0, "loading took over ~w s"-[Seconds]) ),
    forall(( constant(Name, _), \+ replaced(Name) ),
           fault('':0, "there is no constant ~q; declare it with a fact such as ~q(1)."-[Name, Name])),
    forall(( own_file(Source), source_file(Module:Head, Source), written(Module:Head) ),
           assertz(own(Module:Head))),
    offer_chosen,
    forall(( own(Module:Head), clause(Module:Head, Body, Clause) ), check_calls(Body, Module, Clause)),
    (   defined(logic_forward(Labels, Result), Goal) -> true
    ;   defined(logic_forward(Labels), Goal) -> Result = '$none'
    ;   NeedsEntry == false -> Goal = kb:logic_forward(Labels, Result)
    ;   fault('':0,
              "it must define logic_forward(Labels, Result), or logic_forward(Labels) for constraints only"-[])
    ),
    (   Asked == [] -> assertz(entry(Labels, Result, Goal))
    ;   asking(Asked, entry(Labels, Result, Goal)), assertz(own(kb:'asked goals'(_, _))),
        assertz(entry(Labels, Result1, kb:'asked goals'(Labels, Result1)))
    ),
    find_takers, entry(_, _, Entry), trace_calls(Entry),
    watch_undefined.

offer_chosen :-
    (   \+ defined(chosen(_, _), _), ( defined(unknown(_, _), _) ; defined(hypothesis(_, _), _) ),
        own(Head), clause(Head, Body), sub_term(Part, Body), callable(Part), functor(Part, chosen, Arity, _),
        Arity =< 2
    ->  assertz(reads_chosen), forall(distinct(Module, own(Module:_)), Module:import(abl_chosen:chosen/2))
    ;   true
    ).

% Unlike a string's stream, this one lets the text name its encoding.
open_text(Text, Stream) :-
    new_memory_file(Memory), insert_memory_file(Memory, 0, Text),
    open_memory_file(Memory, read, Stream, [encoding(utf8), free_on_close(true)]).

own_file(File) :-
    current_prolog_flag(home, Home), module_property(abl_load, file(Ours)),
    file_directory_name(Ours, Adapter),
    ( source_file(File) ; source_file_property(_, includes(File, _)) ),
    \+ sub_atom(File, 0, _, _, Home), \+ is_within(Adapter, File),
    \+ ( source_file_property(File, module(Module)), module_property(Module, class(library)) ).

is_within(Folder, File) :- atom_concat(Folder, /, Start), sub_atom(File, 0, _, _, Start).

written(Module:Head) :- Module \== system, functor(Head, Name, _), \+ sub_atom(Name, 0, _, _, $).

defined(Head, Module:Head) :- ( Module = kb ; true ), own(Module:Head), !.

:- multifile user:message_hook/3, user:term_expansion/2, user:goal_expansion/2.

user:message_hook(Message, Kind, _) :-
    loading, memberchk(Kind, [error, warning]),
    (   Message = error(syntax_error(Why), file(File, Line, _, _))
    ->  Place = File:Line, Problem = error(syntax_error(Why), _)
    ;   Message = initialization_error(_, Problem, Place) -> true
    ;   Message = initialization_failure(_, Place) -> Problem = Message
    ;   source_location(File, Line) -> Place = File:Line, Problem = Message
    ;   Place = '':0, Problem = Message
    ),
    (   Problem = unhandled_exception(Thrown) -> true ; Thrown = Problem ),
    (   Thrown = abl_fault(Where, Text, _) -> assertz(complaint(error, Where, Text))
    ;   message_to_string(Problem, Text),
        (   Kind == warning, functor(Message, Name, _),
            \+ memberchk(Name, [goal_failed, error, initialization_failure])
        ->  assertz(complaint(warning, Place, Text))
        ;   assertz(complaint(error, Place, Text))
        )
    ).

user:term_expansion(Fact, Replacement) :-
    loading, compound(Fact), compound_name_arity(Fact, Name, 1), constant(Name, Value), in_own_module,
    (   replaced(Name) -> Replacement = [] ; assertz(replaced(Name)), Replacement =.. [Name, Value] ).

user:goal_expansion(Halt, throw(abl_fault(File:Line, "a knowledge base must not call halt", []))) :-
    loading, ( Halt == halt ; subsumes_term(halt(_), Halt) ), in_own_module, source_location(File, Line).

in_own_module :- prolog_load_context(module, Module), module_property(Module, class(user)).

% A misspelt predicate may lie on a branch that only some labelling takes.
check_calls(Goal, _, _) :- var(Goal), !.
check_calls(Module:Goal, _, Clause) :- !, ( atom(Module) -> check_calls(Goal, Module, Clause) ; true ).
check_calls(_^Goal, Module, Clause) :- !, check_calls(Goal, Module, Clause).
check_calls(Goal, Module, Clause) :-
    (   predicate_property(Module:Goal, visible)
    ->  forall(( predicate_property(Module:Goal, meta_predicate(Kinds)), arg(At, Kinds, Kind),
                 arg(At, Goal, Closure), called(Kind, Closure, Called) ),
               check_calls(Called, Module, Clause))
    ;   made_later(Goal) -> true
    ;   functor(Goal, Name, Arity), clause_property(Clause, file(File)),
        clause_property(Clause, line_count(Line))
    ->  fault(File:Line, "~q/~w is not defined"-[Name, Arity])
    ;   true
    ).

called(Kind, Goal, Goal) :- memberchk(Kind, [0, ^]), !.
called(Extra, Closure, Goal) :-
    integer(Extra), callable(Closure), Closure \= _:_, Closure \= (_>>_),
    Closure =.. Start, length(More, Extra), append(Start, More, Whole), Goal =.. Whole.

made_later(Goal) :-
    functor(Goal, Name, Arity), own(Head), clause(Head, Body), sub_term(Update, Body), compound(Update),
    Update =.. [Verb, Made], memberchk(Verb, [assert, asserta, assertz, retractall]), callable(Made),
    ( Made = (Made1 :- _) -> true ; Made1 = Made ), nonvar(Made1), functor(Made1, Name, Arity).
