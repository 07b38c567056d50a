% Running a goal in plain Prolog, once for each value of the symbols that it looks at.
:- module(abl_native, [natively/6, by_cells/6, estimate/2, few_cells/2, spend/1, spending/3]).
:- use_module('../chosen').
:- use_module(guards).
:- use_module(merge).
:- use_module(symbols).
:- set_prolog_flag(optimise, true).

most(cells, 200 000).
most(outcomes, 20 000).  % Each gets a mask with a bit for every other.
most(solutions, 20 000).
most(inferences, 10 000 000).

%!  spend(+Count) is det.
%   A cell counts once, since it becomes about one rule. The deadline is the most that may have been spent.
spend(Count) :-
    flag(abl_spent, Spent, Spent + Count), b_getval(abl_deadline, Deadline),
    ( Spent + Count =< Deadline -> true ; throw(abl_slow(Deadline)) ).

%!  spending(+Most, :Goal, -Trouble) is semidet.
%   Trouble is `none`, `slow` if Goal would spend more, or what opaque/1 threw.
:- meta_predicate spending(+, 0, -).
spending(Most, Goal, Trouble) :-
    b_getval(abl_deadline, Outer), get_flag(abl_spent, Spent),
    ( Most \== inf, Spent + Most < Outer -> Own is Spent + Most ; Own = Outer ),
    catch(( b_setval(abl_deadline, Own), Goal, b_setval(abl_deadline, Outer) ), Thrown, true),
    (   var(Thrown) -> Trouble = none
    ;   Thrown = abl_opaque(_) -> Trouble = Thrown
    ;   Thrown == abl_slow(Own), Own < Outer -> Trouble = slow
    ;   throw(Thrown)
    ).

%!  estimate(+Symbols, -Cells) is semidet.
%   Cheap and rough. It fails if they are too many.
estimate(Symbols, Cells) :- most(cells, Most), estimate(Symbols, Most, 1, Cells).

estimate([], _, Cells, Cells).
estimate(['$v'(_, _, Size)|Symbols], Most, Before, Cells) :-
    After is Before * Size, After =< Most, estimate(Symbols, Most, After, Cells).

%!  few_cells(+Symbols, +Known) is semidet.
few_cells(Symbols, Known) :- axes(Symbols, Known, Axes), ways(Axes, Ways), most(cells, Most), Ways =< Most.

%!  natively(+Module:Goal, +Symbols:ordset, +Out, +Order, +Known, -Paths) is det.
%   An unknown that it turns out to read joins the symbols.
natively(Goal, Symbols, Out, Order, Known, Paths) :-
    catch(by_cells(Goal, Symbols, Out, Order, Known, Paths), abl_reads(Unknown), true),
    (   var(Unknown) -> true
    ;   ord_add_element(Symbols, Unknown, More), b_getval(abl_chosen, Chosen),
        (   Goal = (b_setval(abl_chosen, _), _) -> Reading = Goal
        ;   Reading = (b_setval(abl_chosen, Chosen), Goal)
        ),
        natively(Reading, More, Out, Order, Known, Paths)
    ).

by_cells(Goal, Symbols, Out, Order, Known, Paths) :-
    axes(Symbols, Known, Axes), ways(Axes, Ways), at_most(cells, Ways, Goal), spend(Ways),
    holes(Symbols, Goal, Plain, Holes), most(inferences, Spare), Inferences is Spare + 2000 * Ways,
    most(solutions, Most), forget_reading, statistics(inferences, Start),
    call_with_inference_limit(
        findall(Outcomes, ( cell(Axes, Holes), outcomes(Plain, Out, Most, Outcomes) ), Cells), Inferences, _),
    !,
    % The program may have caught what was thrown.
    check_reading, statistics(inferences, End), ( End - Start < Inferences -> true ; opaque(endless(Goal)) ),
    numbered(Cells, 0, Numbered), layers(Numbered, Axes, Ways, Known, Goal, Layers), append(Layers, All),
    ( Order == set, Layers = [_, _|_] -> merged(set, All, Known, Paths) ; Paths = All ).

at_most(What, Count, Goal) :- most(What, Most), ( Count =< Most -> true ; opaque(many(What, Goal)) ).

outcomes(Goal, Out, Most, Outcomes) :-
    Count = count(0),
    findall(Outcome,
            catch(( Goal, solution(Goal, Count, Most), Outcome = ok(Out) ), Thrown,
                  thrown(Thrown, Goal, Outcome)),
            Outcomes).

solution(Goal, Count, Most) :-
    ( term_attvars(Goal, []) -> true ; opaque(constrained(Goal)) ),
    arg(1, Count, Before), After is Before + 1, nb_setarg(1, Count, After),
    ( After =< Most -> true ; opaque(many(solutions, Goal)) ).

thrown(error(resource_error(_), _), Goal, _) :- !, opaque(endless(Goal)).
thrown(Ours, _, _) :-
    memberchk(Ours, [time_limit_exceeded, abl_opaque(_), abl_reads(_), inference_limit_exceeded]), !,
    throw(Ours).
thrown(_, _, error([])).

numbered([], _, []).
numbered([Outcomes|Cells], Cell, Numbered) :-
    ( Outcomes == [] -> Numbered = Rest ; Numbered = [Cell-Outcomes|Rest] ), Next is Cell + 1,
    numbered(Cells, Next, Rest).

% The first solutions of all cells exclude each other, and so do the second ones.
layers([], _, _, _, _, []) :- !.
layers(Cells, Axes, Ways, Known, Goal, [Paths|Layers]) :-
    firsts(Cells, Firsts, Later), by_outcome(Firsts, Cases), length(Cases, Count),
    at_most(outcomes, Count, Goal),
    pairs_keys_values(Cases, Groups, Outcomes), guards(Axes, Ways, Groups, Outcomes, Known, Guards),
    pairs_keys_values(Apart, Guards, Outcomes), joined(Apart, Known, Paths),
    ( Later == [] -> true ; length(Later, More), spend(More) ),
    layers(Later, Axes, Ways, Known, Goal, Layers).

firsts([], [], []).
firsts([Cell-[Outcome|Outcomes]|Cells], [Cell-Outcome|Firsts], Later) :-
    ( Outcomes == [] -> Later = Rest ; Later = [Cell-Outcomes|Rest] ), firsts(Cells, Firsts, Rest).

% A guard for each group of cells. Tests of the same symbols share a base, and so are seen to be opposites.
guards(_, Ways, [Group], _, _, [[]]) :- length(Group, Ways), !.
guards(Axes, _, Groups, _, Known, Guards) :-
    include(varies, Axes, [Base-Rows]), !,
    pairs_keys(Rows, Masks), Table =.. [masks|Masks], maplist(on_axis(Base, Table, Known), Groups, Guards).
guards(Axes, Ways, Groups, Outcomes, _, Guards) :-
    maplist(axis_masks, Axes, Masks),
    (   Outcomes \= [_, _, _|_]
    ->  new_base(cells(Masks), Ways, Base), maplist(cells_mask, Groups, Own)
    ;   append(Groups, Cells), length(Cells, Covered), length(Groups, Count),
        (   Covered =:= Ways -> new_base(groups(Masks, Groups), Count, Base)
        ;   Last is Ways - 1, numlist(0, Last, All), sort(Cells, Sorted), ord_subtract(All, Sorted, Failing),
            append(Groups, [Failing], Every), More is Count + 1, new_base(groups(Masks, Every), More, Base)
        ),
        bits(Groups, 1, Own)
    ),
    findall([Base-Mask], member(Mask, Own), Guards).

varies(_-[_, _|_]).

axis_masks(Base-Rows, [Base, Masks]) :- pairs_keys(Rows, Masks).

on_axis(Base, Table, Known, Cells, Guard) :-
    findall(Mask, ( member(Cell, Cells), At is Cell + 1, arg(At, Table, Mask) ), Masks),
    union_of(Masks, Union), narrowed(Base, Union, Known, Guard).

% By halves, as one bit at a time would copy the mask for each.
cells_mask(Cells, Mask) :-
    Cells = [Low|_], length(Cells, Count), cells_mask(Count, Cells, [], Own), Mask is Own << Low.

cells_mask(1, [_|Rest], Rest, 1) :- !.
cells_mask(Count, Cells, Rest, Mask) :-
    Half is Count // 2, Other is Count - Half, cells_mask(Half, Cells, Later, Lower),
    cells_mask(Other, Later, Rest, Upper), Cells = [Low|_], Later = [Middle|_],
    Mask is Lower \/ Upper << (Middle - Low).
