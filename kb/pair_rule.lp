% Two handwritten digits give a result, by a rule that is to be learned with them.
concept(digit, 0..9).
inputs(2).

even(N) :- concept(digit, N), N \ 2 = 0.

modeh(result(out(number))).
modeb(digit(const(place), out(number))).
modeb(even(in(number))).
modeb(less(in(number), in(number))).
modeb(plus(in(number), in(number), out(number))).
modeb(minus(in(number), in(number), out(number))).
modeb(times(in(number), in(number), out(number))).
modeb(1, plus(in(number), const(number), out(number))).
constant(place, 0..1).
constant(number, 1..9).
