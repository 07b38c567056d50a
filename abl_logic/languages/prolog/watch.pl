% Deadlines, endless loops, and where in the user's files something went wrong.
:- module(abl_watch, [within/3, fault/2, place/2, clause_place/2, explained/2]).
:- use_module(library(time)).
:- use_module(rewrite).

%!  within(+Seconds, :Goal, -Finished) is det.
%   Run Goal once. Binding no label and loading no line for a long time is an error, not a lack of time.
:- meta_predicate within(+, 0, -).
within(Seconds, Goal, Finished) :-
    get_time(Now), Deadline is Now + Seconds,
    nb_setval(abl_stopped, false), nb_setval(abl_progress, start),
    catch(setup_call_cleanup(wake(Deadline), ignore(Goal), rest), abl_stop, true),
    % The flag counts, not the exception, which the program may have caught.
    nb_getval(abl_stopped, Stopped),
    (   Stopped == false -> Finished = true ; Stopped == late -> Finished = false ; throw(Stopped) ).

wake(Deadline) :-
    get_time(Now), nb_getval(abl_patience, Patience),
    Delay is max(0.001, min(Deadline - Now, Patience / 4)),
    alarm(Delay, awake(Deadline), Alarm, [remove(false)]),
    nb_setval(abl_alarm, Alarm).

rest :- nb_getval(abl_alarm, Alarm), remove_alarm(Alarm).

awake(Deadline) :-
    get_time(Now), labels(Labels), statistics(cputime, Used), nb_getval(abl_patience, Patience),
    (   source_location(_, Line) -> true ; Line = 0 ),
    (   nb_getval(abl_progress, Before-Since), Before =@= Labels-Line -> true ; Since = Used ),
    nb_setval(abl_progress, Labels-Line-Since),
    (   \+ nb_getval(abl_stopped, false) -> true
    ;   Used - Since >= Patience / 3
    ->  prolog_current_frame(Frame), frame_place(Frame, Place),
        format(string(Text), "this ran for ~1f s with no end in sight; is there an endless loop?",
               [Used - Since]),
        nb_setval(abl_stopped, abl_fault(Place, Text, Labels))
    ;   Now >= Deadline -> nb_setval(abl_stopped, late)
    ;   true
    ),
    rest,
    (   nb_getval(abl_stopped, false) -> wake(Deadline) ; Soon is Now + 0.01, wake(Soon), throw(abl_stop) ).

% Loading replaces the calls to halt that it can see; these catch a goal that is built while running.
:- forall(member(Halt, [halt, halt(_)]),
          ( redefine_system_predicate(kb:Halt), assertz((kb:Halt :- throw(abl_halt))) )).

labels(Labels) :- ( nb_current(abl_labels, Current) -> copy_term_nat(Current, Labels) ; Labels = [] ).

fault(Place, Format-Arguments) :-
    format(string(Text), Format, Arguments), labels(Labels), throw(abl_fault(Place, Text, Labels)).

%!  place(+Module:Head, -File:Line) is det.
place(Predicate, Place) :-
    ( nth_clause(Predicate, 1, Clause), clause_place(Clause, Place) -> true ; Place = '':0 ).

clause_place(top, _) :- !, fail.
clause_place(Clause, Place) :- original(Clause, Written), !, clause_place(Written, Place).
clause_place(Clause, File:Line) :-
    clause_property(Clause, predicate(Module:Name/Arity)), functor(Head, Name, Arity), own(Module:Head),
    clause_property(Clause, file(File)), clause_property(Clause, line_count(Line)).

frame_place(Frame, Place) :- prolog_frame_attribute(Frame, clause, Clause), clause_place(Clause, Place), !.
frame_place(Frame, Place) :-
    prolog_frame_attribute(Frame, goal, Goal), own_goal(Goal, Own), !, place(Own, Place).
frame_place(Frame, Place) :- prolog_frame_attribute(Frame, parent, Parent), !, frame_place(Parent, Place).
frame_place(_, Place) :- ( source_location(File, Line) -> Place = File:Line ; Place = '':0 ).

own_goal(Qualified, Module:Head) :-
    strip_module(Qualified, Caller, Goal), callable(Goal), functor(Goal, Called, Arity),
    (   Caller == abl_copy -> atomic_list_concat([Module, Name], :, Called)
    ;   Module = Caller, Name = Called ),
    functor(Head, Name, Arity), own(Module:Head).

% By the time an exception is caught, its frames and labels are gone. The hook's name changed in version 9.2.
:- multifile user:prolog_exception_hook/4, prolog:prolog_exception_hook/5.
:- dynamic user:prolog_exception_hook/4, prolog:prolog_exception_hook/5.
user:prolog_exception_hook(_, _, Frame, Catcher) :- note(Frame, Catcher).
prolog:prolog_exception_hook(_, _, Frame, Catcher, _) :- note(Frame, Catcher).

% The grounder throws often and from far down, and reports no error itself.
note(Frame, _) :-
    \+ nb_current(abl_grounding, true), frame_place(Frame, Place), labels(Labels),
    nb_setval(abl_thrown, Place-Labels), fail.

%!  explained(+Exception, -Fault) is det.
explained(abl_fault(Place, Text, Labels), abl_fault(Place, Text, Labels)) :- !.
explained(error(resource_error(_), Overflow), abl_fault(Place, Text, [])) :- !,
    Text = "stack overflow; is there an endless recursion?",
    (   is_dict(Overflow), get_dict(_, Overflow, Frames), is_list(Frames), member(frame(_, Goal, _), Frames),
        own_goal(Goal, Own)
    ->  place(Own, Place)
    ;   Place = '':0
    ).
explained(Exception, abl_fault(Place, Text, Labels)) :-
    (   nb_current(abl_thrown, Place-Labels) -> true ; Place = '':0, Labels = [] ),
    (   Exception = error(_, _) -> message_to_string(Exception, Text)
    ;   Exception == abl_halt -> Text = "a knowledge base must not call halt"
    ;   format(string(Text), "uncaught exception ~q", [Exception])
    ).
