% A path between two nodes of a square grid. Label E says whether the path uses edge E.
% Each example sets its two ends and the edges that are gone, such as end(1), end(13) and removed(6).
#const size = 4.

concept(used, 0..1).
inputs(2 * size * (size - 1)).

% Nodes are numbered row by row. Edges are numbered along each row, then down each column.
node(0..size * size - 1).
step(0..size - 1, 0..size - 2).
edge(R * (size - 1) + C, R * size + C, R * size + C + 1) :- step(R, C).
edge((size + C) * (size - 1) + R, R * size + C, (R + 1) * size + C) :- step(C, R).
touches(E, (A; B)) :- edge(E, A, B).

#external end(N) : node(N).
#external removed(E) : input(E).
:- 3 { end(N) }.

:- used(E, 1), removed(E).

% The path meets each end once, and leaves every other node that it enters.
degree(N, D) :- node(N), D = #count { E : used(E, 1), touches(E, N) }.
:- end(N), not degree(N, 1).
:- node(N), not end(N), not degree(N, 0), not degree(N, 2).

% It has no separate loop: every edge of it can be reached from an end.
reached(N) :- end(N).
reached(B) :- reached(A), used(E, 1), touches(E, A), touches(E, B).
:- used(E, 1), touches(E, N), not reached(N).
