% A filled Sudoku board, read row by row. The size is 4 or 9 (or 16).
% An example may set clues, such as clue(0, 2, 7): row 0, column 2 holds a 7.
#const size = 9.

concept(digit, 1..size).
inputs(size * size).

index(0..size - 1).
side(S) :- S = 1..size, S * S = size.
cell(I, I / size, I \ size) :- input(I).

unit(I, row(R)) :- cell(I, R, _).
unit(I, column(C)) :- cell(I, _, C).
unit(I, box(R / S, C / S)) :- cell(I, R, C), side(S).

% Every row, column and box holds every digit once.
:- unit(_, U), concept(digit, D), #count { I : unit(I, U), digit(I, D) } != 1.

#external clue(R, C, D) : index(R), index(C), concept(digit, D).
:- clue(R, C, D), cell(I, R, C), not digit(I, D).
