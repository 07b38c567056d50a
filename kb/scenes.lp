% Questions about a scene. An input is one object, and each example brings its question and its layout:
%   step(S, Operation)   step S of the question, as in step(1, filter(color, red, 0)); the last one answers
%   lies(Way, I, J)      object J lies that way from object I
#defined step/2.  #defined lies/3.

concept(color, (gray; red; blue; green; brown; purple; cyan; yellow)).
concept(shape, (cube; sphere; cylinder)).
concept(size, (small; large)).
concept(material, (rubber; metal)).
inputs(1..10).

has(I, color, V) :- color(I, V).    has(I, shape, V) :- shape(I, V).
has(I, size, V) :- size(I, V).      has(I, material, V) :- material(I, V).

% in(S, I): object I is among those that step S picks. T and U are earlier steps.
in(S, I) :- step(S, scene), input(I).
in(S, I) :- step(S, filter(C, V, T)), in(T, I), has(I, C, V).
in(S, I) :- step(S, unique(T)), in(T, I).
in(S, J) :- step(S, relate(Way, T)), in(T, I), lies(Way, I, J).
in(S, J) :- step(S, same(C, T)), shared(S, V), has(J, C, V), not in(T, J).
in(S, I) :- step(S, union(T, _)), in(T, I).
in(S, I) :- step(S, union(_, U)), in(U, I).
in(S, I) :- step(S, intersect(T, U)), in(T, I), in(U, I).

% Sums over labellings must count the objects of every colour until the one meant turns up, which for nine
% objects is too much. With guess=1 the value is chosen first: good for training, but `deduce` then needs it.
#const guess = 0.
shared(S, V) :- guess = 0, step(S, same(C, T)), in(T, I), has(I, C, V).
shared(S, V) :- chosen(value(S), V).
unknown(value(S), V) :- guess = 1, step(S, same(C, _)), concept(C, V).
:- step(S, same(C, T)), in(T, I), chosen(value(S), V), not has(I, C, V).

% Whoever asks about "the red cube" also tells that there is exactly one.
:- step(_, unique(T)), #count { I : in(T, I) } != 1.

gives(S, N) :- step(S, count(T)), N = #count { I : in(T, I) }.
gives(S, V) :- step(S, query(C, T)), in(T, I), has(I, C, V).
gives(S, true) :- step(S, exist(T)), in(T, _).
gives(S, true) :- step(S, less_than(T, U)), gives(T, M), gives(U, N), M < N.
gives(S, true) :- step(S, greater_than(T, U)), gives(T, M), gives(U, N), M > N.
yes_or_no(S) :- step(S, (exist(_); less_than(_, _); greater_than(_, _))).

last(S) :- step(S, _), not step(S + 1, _).
result(V) :- last(S), gives(S, V).
result(false) :- last(S), yes_or_no(S), not gives(S, true).
