% Can one walk from a source to a target on a square grid? Label E says whether edge E is there.
% Each example sets its two ends, such as source(0) and target(35).
#const size = 6.

concept(present, 0..1).
inputs(2 * size * (size - 1)).

% Nodes are numbered row by row. Edges are numbered along each row, then down each column.
node(0..size * size - 1).
step(0..size - 1, 0..size - 2).
edge(R * (size - 1) + C, R * size + C, R * size + C + 1) :- step(R, C).
edge((size + C) * (size - 1) + R, R * size + C, (R + 1) * size + C) :- step(C, R).

#external source(N) : node(N).
#external target(N) : node(N).

link(A, B) :- edge(E, A, B), present(E, 1).
link(B, A) :- edge(E, A, B), present(E, 1).

reached(N) :- source(N).
reached(B) :- reached(A), link(A, B).

connected :- target(N), reached(N).
result(true) :- connected.
result(false) :- not connected.
