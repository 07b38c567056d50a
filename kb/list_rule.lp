% A list of handwritten digits gives a result, by a recursive rule that is to be learned with them.
#const longest = 5.
concept(digit, 0..9).
inputs(2..longest).

next(I, I + 1) :- input(I), input(I + 1).
last(N - 1) :- length(N).
% from(I, N): the digits from place I onwards give N.
result(N) :- from(0, N).

modeh(from(in(place), out(number))).
modeb(digit(in(place), out(number))).
modeb(last(in(place))).
modeb(next(in(place), out(place))).
modeb(from(in(place), out(number))).
modeb(plus(in(number), in(number), out(number))).
modeb(minus(in(number), in(number), out(number))).
modeb(times(in(number), in(number), out(number))).
modeb(max(in(number), in(number), out(number))).
modeb(min(in(number), in(number), out(number))).
