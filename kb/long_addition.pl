% Two numbers of `digits` digits each, added column by column.
% The inputs are the first number and then the second, most significant digit first.
% The result is the list of the sum's digits + 1 digits, most significant first.
digits(4).

concept(digit, D) :- between(0, 9, D).
inputs(N) :- digits(Digits), N is 2 * Digits.

logic_forward(Labels, [Carry|Sum]) :-
    digits(Digits),
    length(First, Digits),
    append(First, Second, Labels),
    add(First, Second, Sum, Carry).

% The columns to the right are added first, and hand on their carry.
add([], [], [], 0).
add([A|As], [B|Bs], [Digit|Digits], Carry) :-
    add(As, Bs, Digits, CarryIn),
    Total is A + B + CarryIn,
    divmod(Total, 10, Carry, Digit).
