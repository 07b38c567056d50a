% The order of `size` digits. The result lists their places, from that of the smallest to that of the largest.
#const size = 8.

concept(digit, 0..9).
inputs(size).

% Equal digits keep their order.
before(J, I) :- digit(J, B), digit(I, A), (B, J) < (A, I), J != I.

result(Rank, I) :- input(I), Rank = #count { J : before(J, I) }.
