% Two handwritten digits and their sum, which is sometimes recorded wrongly.
concept(digit, 0..9).
inputs(2).

% The record is off by an unknown error, counted round the 19 possible sums, so that each error leads to
% one record. How often each error occurs is learned; at first, nine records in ten are taken to be right.
unknown(error, 0..18).
prior(error, 0, 162).
prior(error, 1..18, 1).

result((A + B + E) \ 19) :- digit(0, A), digit(1, B), chosen(error, E).
